package hook

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text/suggest"
	"github.com/reckon/reckon/policy"
)

func matchesAll(matcher string) bool { return matcher == "" || matcher == "*" || matcher == ".*" }

// hasSubject reports whether an event has a tool or a role for a matcher to match.
func hasSubject(event agent.HookEvent) bool {
	return slices.Contains(toolEvents, event) || event == agent.HookSubagentStop
}

func compileWhole(expression string) (*regexp.Regexp, error) {
	return regexp.Compile("^(?:" + expression + ")$")
}

// Idle returns a warning for each matcher, or alternative in one, that selects nothing, and for each
// gate that cannot deny. roles are the names of the roles that there are.
func (s *Set) Idle(box policy.Toolbox, roles []string) []string {
	if s == nil {
		return nil
	}
	var warnings []string
	for _, e := range s.entries {
		if e.Async && (e.event == agent.HookPreToolUse || e.event == agent.HookUserPromptSubmit) {
			warnings = append(warnings, fmt.Sprintf("the %s hook %q is async, so it can block nothing, and runs once the call or the prompt has gone ahead", e.event, e.Label))
		}
		for _, fault := range e.faults(box, roles) {
			warning := fmt.Sprintf("the matcher %q of a %s hook %s", e.written, e.event, fault)
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

func (e entry) faults(box policy.Toolbox, roles []string) []string {
	if matchesAll(e.written) {
		return nil
	}
	if !hasSubject(e.event) {
		return []string{"is ignored, since that event has nothing to match; the hook always runs"}
	}
	var faults []string
	for _, alternative := range alternatives(e.written) {
		part := entry{event: e.event, written: alternative}
		var err error
		part.matcher, err = compileWhole(alternative)
		if err != nil {
			continue
		}
		switch {
		case e.event == agent.HookSubagentStop && !slices.ContainsFunc(roles, part.matcher.MatchString):
			faults = append(faults, fmt.Sprintf("never runs for %q, unless a request declares such a role", alternative))
		case e.event != agent.HookSubagentStop && !part.fitsTool(box):
			faults = append(faults, fmt.Sprintf("never runs for %q, which fits no tool%s", alternative, advice(alternative, box)))
		}
	}
	return faults
}

var oneGroup = regexp.MustCompile(`^\^?\((?:\?:)?([^()]*)\)\$?$`)

// alternatives splits a list such as "grep|glob" or "^(grep|glob)$", since a slip in one name
// would hide behind the others. It leaves any harder expression whole.
func alternatives(matcher string) []string {
	if inner := oneGroup.FindStringSubmatch(matcher); inner != nil && !strings.HasPrefix(inner[1], "?") {
		matcher = inner[1]
	}
	if strings.ContainsAny(matcher, `([\`) {
		return []string{matcher}
	}
	return strings.Split(matcher, "|")
}

func (e entry) fitsTool(box policy.Toolbox) bool {
	if slices.ContainsFunc(box.Names(), func(tool string) bool { return e.matcher.MatchString(tool) || e.aliasOf(tool) != "" }) {
		return true
	}
	unanchored, err := regexp.Compile(strings.TrimPrefix(e.written, "^"))
	if err != nil {
		return false
	}
	prefix, whole := unanchored.LiteralPrefix()
	if whole {
		return slices.ContainsFunc(box.Unlisted, func(server string) bool { return strings.HasPrefix(prefix, server) })
	}
	return box.MayBeUnlisted(prefix)
}

func advice(name string, box policy.Toolbox) string {
	for _, alias := range policy.Aliases() {
		if alias.Name == name {
			return "; here it is " + alias.Tools[0] + ", which has other arguments"
		}
	}
	if similar := suggest.Similar(name, box.Names()); len(similar) > 0 {
		return "; " + suggest.Question(similar)
	}
	return ""
}
