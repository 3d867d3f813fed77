package policy

import (
	"slices"
	"strings"

	globs "github.com/reckon/reckon/internal/parse/glob"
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

// pathRules are rules that are ready to be matched against many paths.
type pathRules []pathRule

type pathRule struct {
	rule    rule
	pattern pathPattern
}

func (l ruleList) compilePaths() pathRules {
	compiled := make(pathRules, len(l))
	for i, r := range l {
		compiled[i] = pathRule{rule: r, pattern: compilePath(r.pattern)}
	}
	return compiled
}

// catch returns the first rule that catches a path in the workspace.
func (l pathRules) catch(file string) (rule, bool) {
	for _, r := range l {
		if r.pattern.catches(file) {
			return r.rule, true
		}
	}
	return rule{}, false
}

// Screen says which files a tool must pass over when it comes upon files that its call does
// not name, as a search does. The zero value hides none.
type Screen struct{ rules pathRules }

// NewScreen returns the screen of a tool. named are the paths of its call, which has been
// authorized: a rule that asks about one of those has had its answer.
func NewScreen(rules Rules, tool string, named []string) Screen {
	answered := func(r pathRule) bool { return slices.ContainsFunc(named, r.pattern.catches) }
	asks := slices.DeleteFunc(bindingRules(tool, rules.Ask).onPaths().compilePaths(), answered)
	denies := bindingRules(tool, rules.Deny).onPaths().compilePaths()
	return Screen{append(denies, asks...)}
}

// Empty reports whether the screen hides nothing.
func (s Screen) Empty() bool { return len(s.rules) == 0 }

// Hides reports whether a rule catches a clean path in the workspace.
func (s Screen) Hides(file string) bool {
	_, caught := s.rules.catch(file)
	return caught
}

// pathPattern is the broad reading of a pattern. It ignores letter case, as some file systems
// do, and finds a bare name at any depth.
type pathPattern struct {
	// wildcard is the text after "path=", if named is set.
	wildcard string
	named    bool
	glob     treeGlob
}

func compilePath(pattern string) pathPattern {
	pattern = strings.ToLower(pattern)
	text, named := strings.CutPrefix(pattern, pathArgument)
	if pattern != "**" && !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
		pattern = "**/" + pattern
	}
	return pathPattern{wildcard: strings.TrimPrefix(text, "./"), named: named, glob: compileTreeGlob(pattern)}
}

func (p pathPattern) catches(file string) bool {
	file = strings.ToLower(file)
	return p.named && wildcardMatch(p.wildcard, file) || p.glob.covers(file)
}

// treeGlob is a glob that also stands for everything below what it matches.
type treeGlob struct {
	text string
	// compiled is nil if the text is no valid glob.
	compiled *globs.Pattern
}

func compileTreeGlob(glob string) treeGlob {
	text := strings.TrimSuffix(strings.TrimPrefix(glob, "./"), "/")
	compiled, _ := globs.Compile(text) // a rule for several tools need not be a glob
	return treeGlob{text: text, compiled: compiled}
}

func (g treeGlob) covers(file string) bool {
	if g.text == file && file == "." {
		return true
	}
	if file == "." || file == "/" || file == "" {
		return g.text == "**"
	}
	return g.compiled != nil && g.compiled.Covers(file)
}

func isGlob(pattern string) bool {
	_, err := globs.Compile(pattern)
	return err == nil
}
