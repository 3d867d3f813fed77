package worktree

import (
	"slices"
	"strings"
)

// The sizes of an object's id.
const (
	sha1Size   = 20
	sha256Size = 32
)

// settings is the part of a repository's configuration that `git init` writes and a walk depends on.
type settings struct {
	ignoreCase bool
	hashSize   int
}

func parseSettings(config string) settings {
	found := settings{hashSize: sha1Size}
	section := ""
	for line := range strings.Lines(strings.ToLower(config)) {
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		if header, isHeader := strings.CutPrefix(strings.TrimSpace(line), "["); isHeader {
			section, line, _ = strings.Cut(header, "]")
		}
		key, value, hasValue := strings.Cut(line, "=")
		value = strings.Trim(value, " \t\r\n\"")
		switch section + "." + strings.TrimSpace(key) {
		case "core.ignorecase":
			found.ignoreCase = !hasValue || slices.Contains([]string{"true", "yes", "on", "1"}, value)
		case "extensions.objectformat":
			if value == "sha256" {
				found.hashSize = sha256Size
			}
		}
	}
	return found
}
