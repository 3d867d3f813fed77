package snapshot

import (
	"context"
	"fmt"
	"strings"

	"github.com/reckon/reckon/internal/text"
)

// maxShown bounds what is kept to show one conflict.
const maxShown = 256 << 10

// Side is the one that prevails where the changes to a file conflict.
type Side int

// With Neither, a conflict prevents the merge.
const (
	Neither Side = iota
	Ours
	Theirs
)

// conflict is why a path cannot be merged. Its text shows both sides.
type conflict string

func (c conflict) Error() string { return string(c) }

// lineConflict shows clashes in the manner of diff3.
func lineConflict(clashes []clash) conflict {
	var shown strings.Builder
	for _, c := range clashes {
		fmt.Fprintf(&shown, "<<<<<<< the workspace, at line %d\n%s||||||| before\n%s=======\n%s>>>>>>> the copy\n",
			c.line, ended(c.ours), ended(c.base), ended(c.theirs))
	}
	return conflict(text.Ends(shown.String(), maxShown))
}

func ended(lines string) string {
	if lines == "" || strings.HasSuffix(lines, "\n") {
		return lines
	}
	return lines + "\n"
}

// wholeConflict shows two sides that cannot be merged by lines. content is that of ours.
func (p planner) wholeConflict(ctx context.Context, ours entry, content []byte, theirs entry) error {
	var edited []byte
	if theirs.kind != skipped && !p.isLarge(theirs) {
		var err error
		if edited, err = p.content(ctx, theirs); err != nil {
			return err
		}
	}
	return conflict("The workspace has " + describe(ours, content) + "The copy has " + describe(theirs, edited))
}

// describe takes nil for the content of a file that is too large to hold.
func describe(e entry, content []byte) string {
	switch {
	case e.kind == absent:
		return "no such file.\n"
	case e.kind == skipped:
		return "something that cannot be read.\n"
	case e.kind == link:
		return fmt.Sprintf("a link to %q.\n", content)
	case content == nil:
		return fmt.Sprintf("a file of over %d MiB, with mode %o.\n", MaxFileBytes>>20, e.perm)
	case isBinary(content):
		return fmt.Sprintf("a binary file of %d bytes, with mode %o.\n", len(content), e.perm)
	}
	return fmt.Sprintf("this, with mode %o:\n%s", e.perm, ended(text.Ends(string(content), maxShown/2)))
}
