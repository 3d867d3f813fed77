package snapshot

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// A hunk replaces the lines from start up to end.
type hunk struct {
	start, end int
	text       string
}

// mergeLines makes both sides' edits to base. As in git, edits that overlap or touch conflict
// unless they are the same.
func mergeLines(base, ours, theirs string) (merged string, ok bool) {
	lines := slices.Collect(strings.Lines(base))
	all := append(hunks(lines, ours), hunks(lines, theirs)...)
	slices.SortFunc(all, func(a, b hunk) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	next := 0
	for i, h := range slices.Compact(all) {
		if i > 0 && h.start <= next {
			return "", false
		}
		out.WriteString(strings.Join(lines[next:h.start], "") + h.text)
		next = h.end
	}
	return out.String() + strings.Join(lines[next:], ""), true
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
