package policy

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A subject is one thing that a call does, to which a rule's pattern applies: a command of a
// shell script, a path, or the arguments of any other tool. A call has at least one.
type subject interface {
	caughtBy(pattern string) certainty
	coveredBy(pattern string) bool
	// credential returns the credential file that the subject reads, or "".
	credential() string
	// offers returns the patterns that a person might grant, the most useful first.
	// The empty one stands for the whole tool.
	offers() []string
}

var (
	editingTools = []string{"edit_file", "multi_edit", "edit_file_hashed"}
	// readingTools show the model what is in a file.
	readingTools = append([]string{readTool, "grep"}, editingTools...)
	pathTools    = append([]string{writeTool, "list_dir", "glob"}, readingTools...)
)

// pathArgument begins a pattern for the argument that names a file.
const pathArgument = "path="

// subjectsOf returns an error for a call that no configuration allows.
func subjectsOf(call Call) ([]subject, error) {
	if call.Tool == shellTool {
		return shellSubjects(call)
	}
	// Arguments that do not decode match no pattern here, and fail the tool's schema later.
	var args namedArguments
	_ = json.Unmarshal(call.Arguments, &args)

	paths := call.Paths
	if written, ok := args.value("path"); ok && len(paths) == 0 {
		paths = []string{path.Clean(written)}
	}
	if len(paths) == 0 && slices.Contains(pathTools, call.Tool) {
		paths = []string{"."}
	}
	if len(paths) == 0 {
		return []subject{args}, nil
	}
	subjects := make([]subject, len(paths))
	for i, p := range paths {
		subjects[i] = pathSubject{path: p, all: paths, tool: call.Tool, args: args}
	}
	return subjects, nil
}

// namedArguments is matched by "name=pattern", or by a pattern for any value.
type namedArguments map[string]json.RawMessage

var namedPattern = regexp.MustCompile(`(?s)^(\w+)=(.*)$`)

// value returns a string argument's text, and the JSON of any other.
func (a namedArguments) value(name string) (string, bool) {
	raw, ok := a[name]
	var s string
	if json.Unmarshal(raw, &s) != nil {
		s = string(raw)
	}
	return s, ok
}

// valueMatch matches a string by its text, a number by its value, and anything else by its JSON.
func valueMatch(pattern string, value json.RawMessage) bool {
	var s string
	if json.Unmarshal(value, &s) == nil {
		return wildcardMatch(pattern, s)
	}
	return wildcardMatch(pattern, string(value)) || numberSyntax.Match(value) && numberMatch(pattern, string(value))
}

func (a namedArguments) matchesByName(pattern string) bool {
	parts := namedPattern.FindStringSubmatch(pattern)
	if parts == nil {
		return false
	}
	value, ok := a[parts[1]]
	return ok && valueMatch(parts[2], value)
}

func (a namedArguments) countMatches(pattern string) int {
	n := 0
	for _, value := range a { //workflowcheck:ignore a count does not depend on the order
		if valueMatch(pattern, value) {
			n++
		}
	}
	return n
}

func (a namedArguments) caughtBy(pattern string) certainty {
	if a.matchesByName(pattern) || a.countMatches(pattern) > 0 {
		return certainly
	}
	return notAtAll
}

func (a namedArguments) coveredBy(pattern string) bool {
	return a.matchesByName(pattern) || len(a) > 0 && a.countMatches(pattern) == len(a)
}

func (namedArguments) credential() string { return "" }
func (namedArguments) offers() []string   { return []string{""} }

// pathSubject is one of all the names that a call's path goes by.
type pathSubject struct {
	path, tool string
	all        []string
	args       namedArguments
}

func (p pathSubject) caughtBy(pattern string) certainty {
	if compilePath(pattern).catches(p.path) || p.args.matchesByName(pattern) {
		return certainly
	}
	return notAtAll
}

func (p pathSubject) coveredBy(pattern string) bool {
	// The argument as written says nothing of where it leads.
	return compileTreeGlob(pattern).covers(p.path) || !strings.HasPrefix(pattern, pathArgument) && p.args.matchesByName(pattern)
}

func (p pathSubject) credential() string {
	if showsText(p.tool) && IsCredential(p.path) {
		return p.path
	}
	return ""
}

func (p pathSubject) offers() []string {
	escaped := make([]string, len(p.all))
	for i, name := range p.all {
		escaped[i] = globEscaper.Replace(name)
	}
	return []string{globEscaper.Replace(p.path), "{" + strings.Join(escaped, ",") + "}"}
}
