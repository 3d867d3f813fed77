package worktree

import (
	"regexp"
	"slices"
	"strings"
)

// The sizes of an object's id.
const (
	sha1Size   = 20
	sha256Size = 32
)

// settings is the part of a repository's configuration that a walk depends on.
type settings struct {
	ignoreCase bool
	hashSize   int
	// perWorktree is set if each worktree has a config.worktree, which comes after the common file.
	perWorktree bool
	// excludesFile is nil unless the repository sets it. An empty one names no file.
	excludesFile *string
}

// apply takes over what a file of git's configuration sets. It follows no include.
func (s *settings) apply(config string) {
	section := ""
	for line := range strings.Lines(continuation.ReplaceAllString(config, "$1")) {
		if header, isHeader := strings.CutPrefix(strings.TrimSpace(line), "["); isHeader {
			section, line, _ = strings.Cut(header, "]")
		}
		key, value, hasValue := strings.Cut(withoutComment(line), "=")
		value = unquote.Replace(strings.TrimSpace(value))
		isTrue := !hasValue || slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
		switch strings.ToLower(section + "." + strings.TrimSpace(key)) {
		case "core.ignorecase":
			s.ignoreCase = isTrue
		case "core.excludesfile":
			s.excludesFile = &value
		case "extensions.worktreeconfig":
			s.perWorktree = isTrue
		case "extensions.objectformat":
			if value == "sha256" {
				s.hashSize = sha256Size
			}
		}
	}
}

// uncommented is a part of a line that begins no comment: a character, an escape or a quotation.
const uncommented = `(?:[^#;"\\\n]|\\[^\r\n]|"(?:[^"\\\n]|\\[^\r\n])*"?)`

var (
	beforeComment = regexp.MustCompile(`^` + uncommented + `*`)
	// continuation is a line that goes on in the next.
	continuation = regexp.MustCompile(`(?m)^(` + uncommented + `*)\\\r?\n`)
	unquote      = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\t`, "\t", `\n`, "\n", `"`, "")
)

func withoutComment(line string) string { return beforeComment.FindString(line) }
