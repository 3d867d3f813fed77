package policy

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// CommandPlace is the arguments that say where a command runs. Rules judge them as the shell that they
// stand for, and that same text is what runs.
type CommandPlace struct {
	Cwd string            `json:"cwd,omitempty"`
	Env map[string]string `json:"env,omitempty"`
}

var isVariableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`).MatchString

// Script returns a command with its place. They share a line, so that the shell's messages count the command's own.
func (p CommandPlace) Script(command string) (string, error) {
	var b strings.Builder
	if dir := path.Clean(p.Cwd); dir != "." {
		if strings.HasPrefix(dir, "-") {
			dir = "./" + dir
		}
		fmt.Fprintf(&b, "cd %s || exit; ", ShellQuote(dir))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		if !isVariableName(name) {
			return "", fmt.Errorf("env: %.80q cannot be the name of a variable", name)
		}
		fmt.Fprintf(&b, "export %s=%s; ", name, ShellQuote(p.Env[name]))
	}
	return b.String() + command, nil
}

// ShellQuote makes one word of any text.
func ShellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
