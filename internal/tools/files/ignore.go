package files

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// gitignore is the rules of one .gitignore at the workspace's root.
type gitignore []ignoreRule

type ignoreRule struct {
	pattern  string
	anchored bool // matched against the whole path, not its last part
	dirOnly  bool
	negated  bool
}

// Braces are plain characters to git. What is escaped already stays as it is: a second backslash
// would make a group of it, and the matcher's time is exponential in the number of groups.
var escapeBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `{`, `\{`, `}`, `\}`)

func parseGitignore(content []byte) gitignore {
	var rules gitignore
	for line := range parse(string(content)).lines() {
		if line = strings.TrimRight(line, " "); line == "" || line[0] == '#' || len(line) > maxPattern {
			continue
		}
		var rule ignoreRule
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirOnly = strings.CutSuffix(line, "/")
		rule.anchored = strings.Contains(line, "/")
		if strings.HasSuffix(line, "/**") {
			line += "/*" // to git, what is inside a directory and not the directory itself
		}
		rule.pattern = escapeBraces.Replace(strings.TrimPrefix(line, "/"))
		if doublestar.ValidatePattern(rule.pattern) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// lists reports whether the last rule that matches name excludes it. It gives up once ctx ends.
func (g gitignore) lists(ctx context.Context, name string, isDir bool) bool {
	base := path.Base(name)
	for _, rule := range slices.Backward(g) {
		if ctx.Err() != nil {
			return false
		}
		subject := name
		if !rule.anchored {
			subject = base
		}
		if (isDir || !rule.dirOnly) && doublestar.MatchUnvalidated(rule.pattern, subject) {
			return !rule.negated
		}
	}
	return false
}

// below returns a test for the files under top, which itself counts as not ignored.
func (g gitignore) below(ctx context.Context, top string) func(file string) bool {
	dirs := map[string]bool{top: false, ".": false}
	var ignoredDir func(string) bool
	ignoredDir = func(dir string) bool {
		ignored, known := dirs[dir]
		if !known {
			ignored = ignoredDir(path.Dir(dir)) || g.lists(ctx, dir, true)
			dirs[dir] = ignored
		}
		return ignored
	}
	return func(file string) bool { return ignoredDir(path.Dir(file)) || g.lists(ctx, file, false) }
}
