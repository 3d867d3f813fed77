package policy

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	globs "github.com/reckon/reckon/internal/glob"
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
	// readingTools show the model what is in a file.
	readingTools = []string{"read_file", "grep", "edit_file", "multi_edit", "edit_file_hashed"}
	pathTools    = append([]string{"write_file", "list_dir", "glob"}, readingTools...)
)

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

func (a namedArguments) matchesByName(pattern string) bool {
	parts := namedPattern.FindStringSubmatch(pattern)
	if parts == nil {
		return false
	}
	value, ok := a.value(parts[1])
	return ok && wildcardMatch(parts[2], value)
}

func (a namedArguments) countMatches(pattern string) int {
	n := 0
	for name := range a { //workflowcheck:ignore a count does not depend on the order
		if value, _ := a.value(name); wildcardMatch(pattern, value) {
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

// caughtBy ignores letter case, as some file systems do, and finds a bare name at any depth.
func (p pathSubject) caughtBy(pattern string) certainty {
	glob := strings.ToLower(pattern)
	if !strings.Contains(strings.TrimSuffix(glob, "/"), "/") {
		glob = "**/" + glob
	}
	if underGlob(glob, strings.ToLower(p.path)) || p.args.matchesByName(pattern) {
		return certainly
	}
	return notAtAll
}

func (p pathSubject) coveredBy(pattern string) bool {
	// The argument as written says nothing of where it leads.
	return underGlob(pattern, p.path) || !strings.HasPrefix(pattern, "path=") && p.args.matchesByName(pattern)
}

func (p pathSubject) credential() string {
	reads := slices.Contains(readingTools, p.tool) || strings.HasPrefix(p.tool, "mcp__")
	if reads && IsCredential(p.path) {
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
