package loop

import (
	"slices"
	"strings"

	"github.com/reckon/reckon/testsuite"
)

// remark is text that trimming cannot remove, so that only a summary makes room.
var remark = strings.Repeat("I ponder. ", 400)

func (w *world) summaries() []testsuite.ModelRequest {
	return slices.DeleteFunc(w.Model.Requests(), func(r testsuite.ModelRequest) bool { return !asksForSummary(r) })
}
