package skills

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/reckon/reckon/internal/workspace"
)

// maxLinks is how many links one path may pass through, as on Linux.
const maxLinks = 40

func resolve(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// resolveTrusted is [resolve], but refuses to pass through any link that lies in one of untrusted.
func resolveTrusted(name string, untrusted []string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	resolved := "/"
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return "", err
		}
		if info.Mode().Type() != fs.ModeSymlink {
			resolved = next
			continue
		}
		if liesIn(resolved, untrusted) {
			return "", fmt.Errorf("%s is a link in a directory that runs can write to; list its target under skills", next)
		}
		links++
		if links > maxLinks {
			return "", fmt.Errorf("%s: %w", name, syscall.ELOOP)
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", err
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = slices.Concat(strings.Split(target, "/"), rest)
	}
	return resolved, nil
}

// liesIn takes a dir that has no links in it.
func liesIn(dir string, tops []string) bool {
	return slices.ContainsFunc(tops, func(top string) bool {
		top, err := resolve(top)
		return err == nil && workspace.Within(dir, top)
	})
}
