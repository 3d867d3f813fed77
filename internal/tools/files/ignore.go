package files

import (
	"path"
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

// Braces are plain characters to git.
var escapeBraces = strings.NewReplacer("{", `\{`, "}", `\}`)

func parseGitignore(content []byte) gitignore {
	var rules gitignore
	for line := range parse(string(content)).lines() {
		if line = strings.TrimRight(line, " "); line == "" || line[0] == '#' {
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

// lists reports whether the last rule that matches name excludes it.
func (g gitignore) lists(name string, isDir bool) (listed bool) {
	for _, rule := range g {
		subject := name
		if !rule.anchored {
			subject = path.Base(name)
		}
		if (isDir || !rule.dirOnly) && doublestar.MatchUnvalidated(rule.pattern, subject) {
			listed = !rule.negated
		}
	}
	return listed
}

// below returns a test for the files under top, which itself counts as not ignored.
func (g gitignore) below(top string) func(file string) bool {
	dirs := map[string]bool{top: false, ".": false}
	var ignoredDir func(string) bool
	ignoredDir = func(dir string) bool {
		ignored, known := dirs[dir]
		if !known {
			ignored = ignoredDir(path.Dir(dir)) || g.lists(dir, true)
			dirs[dir] = ignored
		}
		return ignored
	}
	return func(file string) bool { return ignoredDir(path.Dir(file)) || g.lists(file, false) }
}
