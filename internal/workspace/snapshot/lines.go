package snapshot

import (
	"math"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// A hunk replaces the lines from start up to end.
type hunk struct {
	start, end int
	text       string
}

// A clash is a place that the two sides have edited differently.
type clash struct {
	// line is where it begins in ours, from 1.
	line               int
	base, ours, theirs string
}

// mergeLines makes both sides' edits to base. As in git, edits that overlap or touch clash unless
// they are the same. There the result has the lines of the side that prevails, or else ours.
func mergeLines(base, ours, theirs string, prevails Side) (merged string, clashes []clash) {
	lines := slices.Collect(strings.Lines(base))
	left := hunks(lines, ours)
	right := hunks(lines, theirs)
	var out strings.Builder
	next := 0
	line := 1
	for len(left)+len(right) > 0 {
		at := firstPlace(left, right)
		out.WriteString(strings.Join(lines[next:at.start], ""))
		line += at.start - next
		c := clash{
			line:   line,
			base:   at.edited(lines, nil),
			ours:   at.edited(lines, left[:at.left]),
			theirs: at.edited(lines, right[:at.right]),
		}
		taken, agreed := pick(c.base, c.ours, c.theirs)
		if !agreed {
			clashes = append(clashes, c)
		}
		if !agreed && prevails == Theirs {
			taken = c.theirs
		}
		out.WriteString(taken)
		line += strings.Count(c.ours, "\n")
		next = at.end
		left = left[at.left:]
		right = right[at.right:]
	}
	return out.String() + strings.Join(lines[next:], ""), clashes
}

// A place is the lines from start up to end, which the first so many hunks of each side cover.
type place struct {
	start, end  int
	left, right int
}

// firstPlace takes the first hunk, and all that are joined to it by overlapping or touching.
func firstPlace(left, right []hunk) place {
	start := math.MaxInt
	for _, side := range [][]hunk{left, right} {
		if len(side) > 0 {
			start = min(start, side[0].start)
		}
	}
	at := place{start: start, end: start}
	for {
		switch {
		case at.left < len(left) && left[at.left].start <= at.end:
			at.end = max(at.end, left[at.left].end)
			at.left++
		case at.right < len(right) && right[at.right].start <= at.end:
			at.end = max(at.end, right[at.right].end)
			at.right++
		default:
			return at
		}
	}
}

// edited returns the place's lines with one side's hunks applied.
func (at place) edited(lines []string, edits []hunk) string {
	var out strings.Builder
	next := at.start
	for _, h := range edits {
		out.WriteString(strings.Join(lines[next:h.start], "") + h.text)
		next = h.end
	}
	return out.String() + strings.Join(lines[next:at.end], "")
}

// hunks returns the edits that turn base into edited, no two of which touch.
func hunks(base []string, edited string) []hunk {
	lines := slices.Collect(strings.Lines(edited))
	var hs []hunk
	for _, d := range lcs.DiffLines(base, lines) {
		h := hunk{d.Start, d.End, strings.Join(lines[d.ReplStart:d.ReplEnd], "")}
		if last := len(hs) - 1; last >= 0 && hs[last].end == h.start {
			hs[last].end = h.end
			hs[last].text = hs[last].text + h.text
		} else {
			hs = append(hs, h)
		}
	}
	return hs
}
