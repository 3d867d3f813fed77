package run

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
)

// CallSummary names a call by its tool and its most telling argument.
func (r *Run) CallSummary(tool, arguments string) string {
	if slices.Contains([]string{"", "{}"}, strings.TrimSpace(arguments)) {
		return tool
	}
	var in struct{ Command, Pattern, Path, Task, Question, Code string }
	_ = json.Unmarshal([]byte(arguments), &in) // what does not fit is shown as it is
	telling := cmp.Or(in.Command, in.Pattern, in.Path, in.Task, in.Question, in.Code, string(plainjson.Unescape([]byte(arguments))))
	return text.Line(r.Redact(tool+": "+text.Head(telling, 4<<10)), 160)
}
