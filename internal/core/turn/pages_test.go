package turn_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
)

type page struct {
	N    int `json:"n"`
	Size int `json:"size"`
}

func (p page) text() string {
	return fmt.Sprintf("page %d %s end %d", p.N, strings.Repeat("word ", p.Size/5), p.N)
}

// pages is the read "page", whose result is as long as the model asks.
func pages() agent.Tool {
	return agent.NewTool("page", "", func(_ context.Context, _ agent.Call, p page) (string, error) { return p.text(), nil }, agent.WithClass(agent.ClassRead))
}

// reader reads pages up to the last, with a remark on each, and then answers. It finds its place
// by the latest call that it can see, and so works on after a compaction.
func reader(last, size int, remark string) responder {
	return func(r testsuite.ModelRequest) testsuite.Reply {
		if asksForSummary(r) {
			return testsuite.Say("SUMMARY: pages were read.")
		}
		var latest page
		for _, message := range r.Messages {
			for _, call := range message.Calls {
				_ = json.Unmarshal([]byte(call.Arguments), &latest)
			}
		}
		if latest.N >= last {
			return testsuite.Say("done")
		}
		return testsuite.Reply{Text: remark}.And("page", page{latest.N + 1, size})
	}
}

func asksForSummary(r testsuite.ModelRequest) bool { return strings.HasPrefix(r.System, "Summarize") }

// remark is text that trimming cannot remove, so that only a summary makes room.
var remark = strings.Repeat("I ponder. ", 400)

func (w *world) summaries() []testsuite.ModelRequest {
	return slices.DeleteFunc(w.Model.Requests(), func(r testsuite.ModelRequest) bool { return !asksForSummary(r) })
}

type order struct {
	ID string `json:"id"`
}

// refunds is the effect "refund", whose result is the given one.
func refunds(result string) agent.Tool {
	return agent.NewTool("refund", "", func(context.Context, agent.Call, order) (string, error) { return result, nil })
}
