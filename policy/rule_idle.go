package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/text"
)

// Toolbox is the tools of which a worker's guards can speak.
type Toolbox struct {
	// Schemas holds the schema of each tool's arguments, by the tool's name.
	Schemas map[string]json.RawMessage
	// Unlisted holds the prefixes, such as "mcp__github__", of the servers whose tools are not known.
	Unlisted []string
}

// Names returns the names of the known tools, in order.
func (t Toolbox) Names() []string { return slices.Sorted(maps.Keys(t.Schemas)) }

// MayBeUnlisted reports whether a tool that is not known may have a name that begins with prefix.
func (t Toolbox) MayBeUnlisted(prefix string) bool {
	return slices.ContainsFunc(t.Unlisted, func(server string) bool {
		return strings.HasPrefix(prefix, server) || strings.HasPrefix(server, prefix)
	})
}

// IdleRule is a rule that is well formed, and yet would match no call.
type IdleRule struct {
	Rule string
	// Tool is the name in the rule, if no tool fits it. Otherwise Reason says what is wrong with
	// the pattern.
	Tool, Reason string
}

// IdleRules returns the rules that fit no tool, or whose pattern fits no call of their tools.
func IdleRules(rules Rules, box Toolbox) []IdleRule {
	schemas := map[string]json.RawMessage{PushTool: json.RawMessage(`{"properties": {"branch": {"type": "string"}}}`)}
	maps.Copy(schemas, box.Schemas)
	names := slices.Sorted(maps.Keys(schemas))

	var idle []IdleRule
	for _, written := range slices.Concat(rules.Allow, rules.Ask, rules.Deny) {
		r, err := parseRule(written)
		if err != nil || r.mayNameUnlisted(box) {
			continue
		}
		found := IdleRule{Rule: text.Line(written, 200), Tool: r.tool}
		for _, tool := range names {
			if !r.speaksOf(tool) {
				continue
			}
			found.Tool = ""
			found.Reason = misfit(tool, r.pattern, schemas[tool])
			if found.Reason == "" {
				break
			}
		}
		if found.Tool != "" || found.Reason != "" {
			idle = append(idle, found)
		}
	}
	return idle
}

func (r rule) mayNameUnlisted(box Toolbox) bool {
	if prefix, _, wild := strings.Cut(r.tool, "*"); wild {
		return box.MayBeUnlisted(prefix)
	}
	return slices.ContainsFunc(box.Unlisted, func(server string) bool { return strings.HasPrefix(r.tool+"__", server) })
}

// argumentSchema is the part of a JSON Schema that can show a pattern to be in vain. What is
// missing from it, or has another shape, allows anything.
type argumentSchema struct {
	Type                 json.RawMessage            `json:"type"`
	Enum                 []json.RawMessage          `json:"enum"`
	Properties           map[string]json.RawMessage `json:"properties"`
	AdditionalProperties json.RawMessage            `json:"additionalProperties"`
}

func readSchema(encoded json.RawMessage) argumentSchema {
	var s argumentSchema
	if json.Unmarshal(encoded, &s) != nil {
		return argumentSchema{}
	}
	return s
}

// comparison is an argument's name followed by an operator that rules do not have.
var comparison = regexp.MustCompile(`^(\w+)(?:\s*(?:[<>:]|[!=]=)|\s+=)`)

// misfit returns why a pattern fits no call of a tool, or "".
func misfit(tool, pattern string, encoded json.RawMessage) string {
	if pattern == "" {
		return ""
	}
	schema := readSchema(encoded)
	named := namedPattern.FindStringSubmatch(pattern)
	compared := comparison.FindStringSubmatch(pattern)
	// A schema that lists no arguments, or invites more, says nothing of their names.
	complete := schema.Properties != nil && (schema.AdditionalProperties == nil || string(schema.AdditionalProperties) == "false")
	switch {
	case tool == shellTool && named != nil && schema.Properties[named[1]] != nil:
		return "the pattern of run_command is the command itself, with no " + named[1] + "="
	case tool == shellTool:
		return ""
	case compared != nil && schema.Properties[compared[1]] != nil:
		return "an argument can only be matched, as in " + compared[1] + "=PATTERN"
	case named != nil && schema.Properties[named[1]] != nil:
		return valueMisfit(named[1], named[2], readSchema(schema.Properties[named[1]]))
	case named != nil && complete:
		return fmt.Sprintf("%s has no argument %q", tool, named[1])
	case tool == PushTool && (strings.HasPrefix(pattern, "refs/") || strings.ContainsAny(pattern, " :")):
		return "the pattern of git_push is a branch's short name, such as main"
	case slices.Contains(pathTools, tool):
		return globMisfit(pattern)
	case complete && !schema.anyArgumentFits(pattern):
		return "no argument of " + tool + " can have that value"
	}
	return ""
}

func (s argumentSchema) anyArgumentFits(pattern string) bool {
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if valueMisfit(name, pattern, readSchema(s.Properties[name])) == "" {
			return true
		}
	}
	return false
}

func valueMisfit(name, pattern string, schema argumentSchema) string {
	fits := func(value json.RawMessage) bool { return valueMatch(pattern, value) }
	if len(schema.Enum) > 0 && !slices.ContainsFunc(schema.Enum, fits) {
		return "it fits none of the values that " + name + " may have"
	}
	switch string(schema.Type) {
	case `"integer"`, `"number"`:
		wild := strings.Contains(pattern, "*") && strings.Trim(pattern, "*0123456789.+-eE") == ""
		if !wild && !numberSyntax.MatchString(pattern) {
			return name + " is a number, which a rule can only match with a number or *"
		}
	case `"boolean"`:
		if !wildcardMatch(pattern, "true") && !wildcardMatch(pattern, "false") {
			return name + " is true or false"
		}
	}
	return ""
}

func globMisfit(glob string) string {
	switch {
	case !isGlob(glob):
		return "the pattern is not a valid glob"
	case strings.HasPrefix(glob, "/"), strings.HasPrefix(glob, "~/"), slices.Contains(strings.Split(glob, "/"), ".."):
		return "a path pattern is relative to the workspace, with no leading / or ~, and no .."
	case strings.Contains(glob, "//"), strings.Contains(glob, "/./"):
		return "paths are judged in their clean form, which has no // or /./"
	}
	return ""
}
