package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Rules are permission rules. Each is a tool's name, in which * stands for any text, and
// optionally a pattern for its arguments: "run_command(git push*)", "write_file(docs/**)",
// "refund(currency=EUR)", "mcp__github__*". Deny beats Ask, and Ask beats Allow.
type Rules struct {
	// Allow lifts the built-in asks: for credential files, and for unconfined commands.
	Allow []string `json:"allow,omitempty"`
	// Ask makes a call wait for a person's approval.
	Ask []string `json:"ask,omitempty"`
	// Deny refuses a call.
	Deny []string `json:"deny,omitempty"`
}

// CheckRules names each rule that is malformed.
func CheckRules(rules Rules) error {
	var errs []error
	for _, written := range slices.Concat(rules.Allow, rules.Ask, rules.Deny) {
		if _, err := parseRule(written); err != nil {
			errs = append(errs, fmt.Errorf("permission rule %q: %w", written, err))
		}
	}
	return errors.Join(errs...)
}

type rule struct {
	written, tool string
	// pattern is empty in a rule for the whole tool.
	pattern string
	// pathsOnly keeps the pattern from being matched against other arguments.
	pathsOnly bool
}

// maxPatternBytes bounds a pattern that may be matched against every file of a workspace.
const maxPatternBytes = 16 << 10

var ruleSyntax = regexp.MustCompile(`(?s)^([\w*.-]+)(?:\((.+)\))?$`)

func parseRule(written string) (rule, error) {
	parts := ruleSyntax.FindStringSubmatch(strings.TrimSpace(written))
	if parts == nil {
		return rule{}, errors.New(`write TOOL or TOOL(PATTERN), such as "run_command(git push*)"`)
	}
	r := rule{written: parts[0], tool: parts[1], pattern: strings.TrimSpace(parts[2])}
	switch {
	case r.pattern == "" && parts[2] != "":
		return rule{}, errors.New("the pattern is blank")
	case r.tool != shellTool && !standsFor(r.tool, shellTool) && len(r.pattern) > maxPatternBytes:
		return rule{}, fmt.Errorf("a pattern may have %d bytes", maxPatternBytes)
	case slices.Contains(pathTools, r.tool) && !isGlob(r.pattern):
		return rule{}, errors.New("the pattern is not a valid glob")
	case slices.Contains(pathTools, r.tool) && strings.HasPrefix(r.pattern, "/"):
		return rule{}, errors.New("a path pattern is relative to the workspace, and cannot start with /")
	case r.pattern == "*":
		r.pattern = ""
	}
	r.pattern = nativePattern(r.tool, r.pattern)
	return r, nil
}

func (r rule) speaksOf(tool string) bool {
	wholeServer := strings.HasPrefix(r.tool, mcpPrefix) && strings.HasPrefix(tool, r.tool+"__")
	return wholeServer || wildcardMatch(r.tool, tool) || standsFor(r.tool, tool)
}

// ruleList holds the rules that speak of one tool.
type ruleList []rule

func rulesFor(tool string, written []string) ruleList {
	var list ruleList
	for _, w := range written {
		r, err := parseRule(w)
		if err == nil && r.speaksOf(tool) {
			list = append(list, r)
		}
	}
	return list
}

// certainty is how surely a pattern applies to a subject.
type certainty int

const (
	notAtAll certainty = iota
	possibly
	certainly
)

// catch reads the rules broadly, as ask and deny rules are read.
func (l ruleList) catch(least certainty, subjects ...subject) (rule, bool) {
	for _, r := range l {
		for _, s := range subjects {
			if _, isPath := s.(pathSubject); r.pathsOnly && !isPath {
				continue
			}
			if r.pattern == "" || s.caughtBy(r.pattern) >= least {
				return r, true
			}
		}
	}
	return rule{}, false
}

// cover reads the rules narrowly, as allow rules and grants are read.
func (l ruleList) cover(s subject) bool {
	return slices.ContainsFunc(l, func(r rule) bool { return r.pattern == "" || s.coveredBy(r.pattern) })
}

// wildcardMatch matches s against a pattern in which * is any text, \* a star and \\ a backslash.
func wildcardMatch(pattern, s string) bool {
	pieces := wildcardPieces(pattern)
	s, ok := strings.CutPrefix(s, pieces[0])
	if !ok || len(pieces) == 1 {
		return ok && s == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if _, s, ok = strings.Cut(s, piece); !ok {
			return false
		}
	}
	return strings.HasSuffix(s, pieces[len(pieces)-1])
}

// wildcardPieces returns the literal text between a pattern's stars.
func wildcardPieces(pattern string) []string {
	var pieces []string
	var piece strings.Builder
	for i := 0; i < len(pattern); i++ {
		switch rest := pattern[i:]; {
		case strings.HasPrefix(rest, `\*`), strings.HasPrefix(rest, `\\`):
			i++
			piece.WriteByte(pattern[i])
		case rest[0] == '*':
			pieces = append(pieces, piece.String())
			piece.Reset()
		default:
			piece.WriteByte(rest[0])
		}
	}
	return append(pieces, piece.String())
}

var (
	wildcardEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`)
	globEscaper     = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)
)
