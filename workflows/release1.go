package workflows

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/reckon/reckon/agent"
)

// Release 1 judged input in workflow code, so its histories replay only if the same input gets the
// same verdict. This file holds those rules, with types and limits of its own. Never change them.

type release1Request struct {
	Prompt       string
	Instructions string
	Images       []string
	Agent        string
	Model        string
	Scope        struct{ Tenant, Project, Session string }
	Metadata     map[string]string
	Workspace    *release1Workspace
	Tools        struct {
		Profile         string
		Only, Ask, Deny []string
		Plan            bool
	}
	Hermetic     bool
	Targets      []string
	OutputSchema json.RawMessage `json:"output_schema"`
	Checks       []struct{ Name, Command string }
	Skills       []string
	Roles        []release1Role
	Budget       struct {
		MaxTurns            int `json:"max_turns"`
		MaxToolCalls        int `json:"max_tool_calls"`
		MaxPromptTokens     int `json:"max_prompt_tokens"`
		MaxCompletionTokens int `json:"max_completion_tokens"`
		MaxUnknownCalls     int `json:"max_unknown_calls"`
		Timeout             release1Duration
		Deadline            time.Time
	}
	OnUnknown string `json:"on_unknown"`
	Stream    bool
}

type release1Workspace struct {
	Root, Host, Sandbox string
	Git                 *struct{ URL, Ref, Push string }
	Setup, Writable     []string
	Exact               bool
}

type release1Role struct {
	Name, Description, Instructions, Model string

	Tools          []string
	Timeout        release1Duration
	MaxTurns       int             `json:"max_turns"`
	MaxToolCalls   int             `json:"max_tool_calls"`
	MaxTotalTokens int             `json:"max_total_tokens"`
	ConcurrentSafe bool            `json:"concurrent_safe"`
	OutputSchema   json.RawMessage `json:"output_schema"`
	InheritSkills  bool            `json:"inherit_skills"`
	InheritMCP     bool            `json:"inherit_mcp"`
	MaxRetries     int             `json:"max_retries"`
}

var errRelease1Invalid = errors.New("it is not valid")

// UnmarshalJSON also takes keys in camelCase.
func (r *release1Role) UnmarshalJSON(data []byte) error {
	var written map[string]json.RawMessage
	if err := json.Unmarshal(data, &written); err != nil {
		return err
	}
	fields := map[string]json.RawMessage{}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		var name []rune
		var previous rune
		for _, letter := range key {
			if unicode.IsUpper(letter) && unicode.IsLower(previous) {
				name = append(name, '_')
			}
			name = append(name, unicode.ToLower(letter))
			previous = letter
		}
		fields[string(name)] = written[key]
	}
	canonical, err := json.Marshal(fields)
	if err != nil || len(fields) < len(written) {
		return errRelease1Invalid
	}
	type plain release1Role
	_, err = release1Decode(canonical, (*plain)(r))
	return err
}

type release1Duration time.Duration

func (*release1Duration) UnmarshalText(text []byte) error {
	if parsed, err := time.ParseDuration(string(text)); err != nil || parsed < 0 {
		return errRelease1Invalid
	}
	return nil
}

// release1Decode refuses unknown fields. more reports that something follows the value.
func release1Decode[T any](data []byte, into *T) (more bool, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return false, err
	}
	_, err = decoder.Token()
	return !errors.Is(err, io.EOF), nil
}

// release1Accepts reports whether release 1 passed a request on to preflight.
func release1Accepts(data []byte) bool {
	if len(data) > 1<<20 {
		return false
	}
	var r release1Request
	more, err := release1Decode(data, &r)
	return err == nil && !more && r.validChoices() && r.validSizes() && r.validWorkspace() && r.validNames()
}

func (r release1Request) validChoices() bool {
	badImage := func(url string) bool {
		return !strings.HasPrefix(url, "https://") && !strings.HasPrefix(url, "data:image/")
	}
	return strings.TrimSpace(r.Prompt) != "" &&
		slices.Contains([]string{"", "workspace", "reasoning"}, r.Tools.Profile) &&
		(r.Tools.Profile != "reasoning" || len(r.Tools.Only) == 0) &&
		slices.Contains([]string{"", "park", "stop"}, r.OnUnknown) &&
		!slices.ContainsFunc(r.Images, badImage)
}

func (r release1Request) validSizes() bool {
	metadata, _ := json.Marshal(r.Metadata)
	scope := r.Scope
	budget := r.Budget
	return len(metadata) <= 16<<10 &&
		max(len(scope.Tenant), len(scope.Project), len(scope.Session)) <= 200 &&
		!strings.ContainsRune(scope.Tenant+scope.Project+scope.Session, 0) &&
		len(r.Targets) <= 256 &&
		max(len(r.Checks), len(r.Roles)) <= 32 &&
		min(budget.MaxTurns, budget.MaxToolCalls, budget.MaxPromptTokens, budget.MaxCompletionTokens, budget.MaxUnknownCalls) >= 0
}

func (r release1Request) validWorkspace() bool {
	w := r.Workspace
	if w == nil {
		return r.Agent != "" || len(r.Targets)+len(r.Checks) == 0
	}
	return len(w.Setup) <= 32 &&
		len(w.Writable) <= 256 &&
		(w.Root == "" || path.IsAbs(w.Root)) &&
		(w.Git == nil || w.Root == "" && w.Git.URL != "") &&
		(!w.Exact || (r.Hermetic || r.Agent != "") && len(w.Writable) > 0)
}

var release1RoleName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (r release1Request) validNames() bool {
	checks := map[string]bool{}
	for _, check := range r.Checks {
		if check.Name == "" || strings.TrimSpace(check.Command) == "" || checks[check.Name] {
			return false
		}
		checks[check.Name] = true
	}
	roles := map[string]bool{}
	for _, role := range r.Roles {
		negative := min(role.MaxTurns, role.MaxToolCalls, role.MaxTotalTokens, role.MaxRetries) < 0
		if !release1RoleName.MatchString(role.Name) || roles[role.Name] || role.MaxRetries > 5 || negative {
			return false
		}
		roles[role.Name] = true
	}
	return true
}

func release1CheckDecision(payload []byte) *agent.Error {
	if len(payload) > 64<<10 || !json.Valid(payload) {
		return agent.Errorf(agent.CodeMalformed, "the payload must be a JSON object of at most 64 KiB")
	}
	return nil
}

type release1Steer struct {
	Text string `json:"text"`
	Key  string `json:"key,omitempty"`
}

func release1CheckSteer(payload []byte, inbox []agent.Steer) *agent.Error {
	var message release1Steer
	_, err := release1Decode(payload, &message)
	if len(payload) > 64<<10 || err != nil || message.Text == "" {
		return agent.Errorf(agent.CodeMalformed, "the message must be a JSON object of at most 64 KiB, with text and perhaps a key")
	}
	queue := []release1Steer{message}
	for _, waiting := range inbox {
		queue = append(queue, release1Steer{Text: waiting.Text, Key: waiting.Key})
	}
	if queued, _ := json.Marshal(queue); len(queued) > 512<<10 {
		return agent.Errorf(agent.CodeConflict, "512 KiB of messages already wait for the model")
	}
	return nil
}

func release1CheckLateReconciliation(payload []byte) *agent.Error {
	var input struct {
		ID, Digest, Verdict, Evidence, Result, By string

		RunID          string `json:"run_id"`
		EffectsStopped bool   `json:"effects_stopped"`
		SandboxID      string `json:"sandbox_id"`
	}
	if _, err := release1Decode(payload, &input); err != nil {
		return agent.Errorf(agent.CodeMalformed, "the payload must be a reconciliation with a run_id")
	}
	return nil
}
