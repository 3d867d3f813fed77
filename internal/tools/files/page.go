package files

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/reckon/reckon/internal/tools"
)

const (
	// maxPage leaves room for notes within the 64 KiB of a result.
	maxPage      = 56 << 10
	defaultLimit = 2000
)

// window is the arguments that choose a part of a long result.
type window struct {
	Offset int `json:"offset,omitempty"`
	Limit  int `json:"limit,omitempty"`
}

// page renders the window's part of items, one to a line, and says how to get the next part.
// It stops drawing on items once it is full. render is given an item's number, from 1.
func page[T any](w window, items iter.Seq[T], empty string, render func(int, T) string) (tools.Result, error) {
	if w.Offset < 0 || w.Limit < 0 {
		return tools.Result{}, errors.New("offset and limit cannot be negative; leave them out to start from the top")
	}
	first := max(w.Offset, 1)
	limit := cmp.Or(w.Limit, defaultLimit)
	var out strings.Builder
	n := 0
	for item := range items {
		n++
		if n < first {
			continue
		}
		line := strings.ToValidUTF8(render(n, item), "\uFFFD")
		if n-first >= limit || out.Len()+len(line) > maxPage {
			fmt.Fprintf(&out, "[There is more. Go on with offset %d.]\n", n)
			break
		}
		out.WriteString(line + "\n")
	}
	switch {
	case n == 0:
		return tools.Result{Text: empty}, nil
	case n < first:
		return tools.Result{}, fmt.Errorf("offset %d is past the last line, %d; leave it out to start from the top", first, n)
	}
	return tools.Result{Text: out.String()}, nil
}
