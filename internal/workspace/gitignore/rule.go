package gitignore

import (
	"strings"

	"github.com/reckon/reckon/internal/parse/glob"
)

// special holds the characters that do not stand for themselves.
const special = `*?[\`

// matchKind is how a rule is matched. Most need only a comparison of strings.
type matchKind int

const (
	byEquality matchKind = iota
	bySuffix
	byGlob
)

// A rule is one line of a file.
type rule struct {
	pattern  string
	kind     matchKind
	negated  bool
	dirsOnly bool
	// anchored means that it is matched against the path below its file, and not the last name.
	anchored bool

	glob *glob.Pattern
	// literal is text that every match of the glob contains, which rules out most names cheaply.
	literal string
}

// parseRule returns false for a comment or a blank line.
func parseRule(line string) (rule, bool) {
	line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
	pattern := trimSpaces(line)
	if pattern == "" || pattern[0] == '#' {
		return rule{}, false
	}
	var r rule
	pattern, r.negated = strings.CutPrefix(pattern, "!")
	pattern, r.dirsOnly = strings.CutSuffix(pattern, "/")
	r.anchored = strings.Contains(pattern, "/")
	r.pattern = strings.TrimPrefix(pattern, "/")
	switch {
	case !strings.ContainsAny(r.pattern, special):
		r.kind = byEquality
	case !r.anchored && r.pattern[0] == '*' && !strings.ContainsAny(r.pattern[1:], special):
		r.kind = bySuffix
	default:
		r.kind = byGlob
	}
	return r, true
}

// trimSpaces drops the spaces at the end, except one that a backslash protects.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

// compile returns false for a pattern that can match nothing, such as one with an open [.
func (r *rule) compile() bool {
	if r.kind != byGlob {
		return true
	}
	r.literal = strings.TrimLeft(r.pattern, "*?/")
	if end := strings.IndexAny(r.literal, special+"/"); end >= 0 {
		r.literal = r.literal[:end]
	}
	translated, ok := toGlob(r.pattern)
	if !ok {
		return false
	}
	var err error
	r.glob, err = glob.Compile(translated)
	return err == nil
}

func (r *rule) matches(subject string) bool {
	switch r.kind {
	case byEquality:
		return subject == r.pattern
	case bySuffix:
		return strings.HasSuffix(subject, r.pattern[1:])
	default:
		return strings.Contains(subject, r.literal) && r.glob.Match(bytesAsRunes(subject))
	}
}
