package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

type (
	responder = func(testsuite.ModelRequest) testsuite.Reply
	args      = map[string]any
)

func command(line string) testsuite.Reply { return testsuite.Use("run_command", args{"command": line}) }

func write(path, content string) testsuite.Reply {
	return testsuite.Use("write_file", args{"path": path, "content": content})
}

func asksForSummary(r testsuite.ModelRequest) bool { return strings.HasPrefix(r.System, "Summarize") }

// gate holds up tools or replies until the test opens it.
type gate struct {
	opened  chan struct{}
	open    func()
	arrived atomic.Int32
}

func newGate() *gate {
	opened := make(chan struct{})
	return &gate{opened: opened, open: sync.OnceFunc(func() { close(opened) })}
}

// tool is the read "wait".
func (g *gate) tool() agent.Tool {
	return agent.NewTool("wait", "", func(ctx context.Context, _ agent.Call, _ struct{}) (string, error) {
		g.arrived.Add(1)
		select {
		case <-g.opened:
		case <-ctx.Done():
		}
		return "waited", ctx.Err()
	}, agent.WithClass(agent.ClassRead))
}

func (g *gate) await(t *testing.T, calls int32) {
	t.Helper()
	rig.Eventually(t, "the calls are under way", func() bool { return g.arrived.Load() >= calls })
}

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
