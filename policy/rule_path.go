package policy

import (
	"slices"
	"strings"

	globs "github.com/reckon/reckon/internal/glob"
)

// bindingRules returns the ask or deny rules that bind a tool. A rule on a path protects the
// file, whichever tool comes for it: read_file's bind every tool that shows a file's text, and
// write_file's every tool that edits it. An edit counts as showing, since one that fails tells
// whether the file holds a guess.
func bindingRules(tool string, written []string) ruleList {
	list := rulesFor(tool, written)
	if showsText(tool) {
		list = append(list, rulesFor(readTool, written).onPaths()...)
	}
	if slices.Contains(editingTools, tool) {
		list = append(list, rulesFor(writeTool, written).onPaths()...)
	}
	return list
}

func showsText(tool string) bool {
	return slices.Contains(readingTools, tool) || strings.HasPrefix(tool, mcpPrefix)
}

// onPaths leaves out the rules for a whole tool and those on its other arguments. What is left
// catches nothing but a path.
func (l ruleList) onPaths() ruleList {
	var list ruleList
	for _, r := range l {
		if r.pattern != "" && (!namedPattern.MatchString(r.pattern) || strings.HasPrefix(r.pattern, pathArgument)) {
			r.pathsOnly = true
			list = append(list, r)
		}
	}
	return list
}

// catchPath returns the first rule that catches a path in the workspace.
func (l ruleList) catchPath(file string) (rule, bool) {
	return l.catch(certainly, pathSubject{path: file})
}

// Screen says which files a tool must pass over when it comes upon files that its call does
// not name, as a search does. The zero value hides none.
type Screen struct{ rules ruleList }

// NewScreen returns the screen of a tool. named are the paths of its call, which has been
// authorized: a rule that asks about one of those has had its answer.
func NewScreen(rules Rules, tool string, named []string) Screen {
	answered := func(r rule) bool {
		return slices.ContainsFunc(named, func(file string) bool { return pathCatches(r.pattern, file) })
	}
	asks := slices.DeleteFunc(bindingRules(tool, rules.Ask).onPaths(), answered)
	return Screen{append(bindingRules(tool, rules.Deny).onPaths(), asks...)}
}

// Empty reports whether the screen hides nothing.
func (s Screen) Empty() bool { return len(s.rules) == 0 }

// Hides reports whether a rule catches a clean path in the workspace.
func (s Screen) Hides(file string) bool {
	_, caught := s.rules.catchPath(file)
	return caught
}

// pathCatches is the broad reading of a pattern. It ignores letter case, as some file systems
// do, and finds a bare name at any depth.
func pathCatches(pattern, file string) bool {
	pattern = strings.ToLower(pattern)
	file = strings.ToLower(file)
	if text, named := strings.CutPrefix(pattern, pathArgument); named && wildcardMatch(strings.TrimPrefix(text, "./"), file) {
		return true
	}
	if pattern != "**" && !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
		pattern = "**/" + pattern
	}
	return underGlob(pattern, file)
}

// underGlob reports whether the glob matches file or a directory above it.
func underGlob(glob, file string) bool {
	glob = strings.TrimSuffix(strings.TrimPrefix(glob, "./"), "/")
	if glob == file && file == "." {
		return true
	}
	if file == "." || file == "/" || file == "" {
		return glob == "**"
	}
	compiled, err := globs.Compile(glob)
	return err == nil && compiled.Covers(file)
}

func isGlob(pattern string) bool {
	_, err := globs.Compile(pattern)
	return err == nil
}
