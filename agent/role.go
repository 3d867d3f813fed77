package agent

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Role describes a child agent. Its JSON keys may also be written in camelCase.
type Role struct {
	Name string `json:"name"`
	// Description tells the parent's model when to delegate to the role.
	Description  string `json:"description,omitempty"`
	Instructions string `json:"instructions,omitempty"`
	// Tools is a subset of the parent's. Nil means all of them, and empty none. Any other list
	// also brings read_artifact and load_skill.
	Tools []string `json:"tools,omitzero"`
	// Model names a profile. Empty means the parent's.
	Model string `json:"model,omitempty"`
	// These limits are cut down to what the parent has left. Nil means a share of that.
	Timeout        *Duration `json:"timeout,omitempty"`
	MaxTurns       *int      `json:"max_turns,omitempty"`
	MaxToolCalls   *int      `json:"max_tool_calls,omitempty"`
	MaxTotalTokens *int      `json:"max_total_tokens,omitempty"`
	// ConcurrentSafe makes the role read-only, so that several may run in one reply.
	ConcurrentSafe bool            `json:"concurrent_safe,omitempty"`
	OutputSchema   json.RawMessage `json:"output_schema,omitempty"`
	// Checks must pass in the child's copy of the workspace before it can be merged.
	Checks []Check `json:"checks,omitempty"`
	// InheritSkills is true when nil.
	InheritSkills *bool `json:"inherit_skills,omitempty"`
	InheritMCP    bool  `json:"inherit_mcp,omitempty"`
	// MaxRetries applies only to a child that failed with no side effects.
	MaxRetries int `json:"max_retries,omitempty"`
}

// UnmarshalJSON accepts snake_case and camelCase keys, and refuses unknown or doubled ones.
func (r *Role) UnmarshalJSON(data []byte) error {
	var written map[string]json.RawMessage
	if err := json.Unmarshal(data, &written); err != nil {
		return fmt.Errorf("a role must be an object: %w", err)
	}
	fields := make(map[string]json.RawMessage, len(written))
	for _, key := range slices.Sorted(maps.Keys(written)) {
		name := snakeCase(key)
		if _, doubled := fields[name]; doubled {
			return fmt.Errorf("a role sets %q twice", name)
		}
		fields[name] = written[key]
	}
	canonical, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	type plain Role
	return decodeStrict(canonical, (*plain)(r))
}

func snakeCase(key string) string {
	var name strings.Builder
	var previous rune
	for _, r := range key {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			name.WriteByte('_')
		}
		name.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return name.String()
}
