// Package gitignore says which paths .gitignore files exclude, by git's rules.
//
// A model can write these files, and every name in a workspace is held to them. So the rules in
// force in one directory, its own and those from above, have limits that bound the work for a name.
package gitignore

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// FileName is the name of a file with rules.
const FileName = ".gitignore"

const (
	// MaxFileBytes is the size of the largest file.
	MaxFileBytes = 256 << 10
	// maxRules is how many rules can be in force in a directory.
	maxRules = 10_000
	// maxGlobBytes is the length of those among them that need a glob, which costs its length times
	// the path's. A plain name or path needs none, and neither does *.SUFFIX.
	maxGlobBytes = 8 << 10
)

// ErrTooLarge means that rules are over a limit. No part of them is used instead, since the rule
// that is left out could be the one that keeps a secret out of a patch.
var ErrTooLarge = errors.New("the ignore rules are over a limit")

// Rules are those in force in one directory. Nil holds none. They are safe for concurrent use.
type Rules struct {
	above *Rules
	// dir is where own were read: empty, or ending in a slash.
	dir string
	own []rule
	// count and globBytes include the rules from above.
	count     int
	globBytes int
}

// With returns the rules extended by the file in dir, which is empty or ends in a slash.
func (r *Rules) With(dir, content string) (*Rules, error) {
	if content == "" {
		return r, nil
	}
	if len(content) > MaxFileBytes {
		return nil, fmt.Errorf("%w: %s has more than %d KiB", ErrTooLarge, dir+FileName, MaxFileBytes>>10)
	}
	extended := &Rules{above: r, dir: dir}
	if r != nil {
		extended.count = r.count
		extended.globBytes = r.globBytes
	}
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		parsed, ok := parseRule(line)
		if !ok {
			continue
		}
		extended.count++
		if parsed.kind == byGlob {
			extended.globBytes += len(parsed.pattern)
		}
		if extended.count > maxRules || extended.globBytes > maxGlobBytes {
			return nil, fmt.Errorf("%w: with %s there are more than %d, or more than %d KiB of those with wildcards",
				ErrTooLarge, dir+FileName, maxRules, maxGlobBytes>>10)
		}
		if parsed.compile() {
			extended.own = append(extended.own, parsed)
		}
	}
	return extended, nil
}

// Lists reports whether the last rule that matches a path excludes it. The path starts at the root,
// and lies below the rules' directory. The directories above it are not looked at.
func (r *Rules) Lists(path string, isDir bool) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for level := r; level != nil; level = level.above {
		for _, candidate := range slices.Backward(level.own) {
			subject := name
			if candidate.anchored {
				subject = path[len(level.dir):]
			}
			if (isDir || !candidate.dirsOnly) && candidate.matches(subject) {
				return !candidate.negated
			}
		}
	}
	return false
}
