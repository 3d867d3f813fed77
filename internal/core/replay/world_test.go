package replay_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/testsuite"
)

func TestMain(m *testing.M) { coretest.Main(m) }

// world is a worker with the read "look" and the effect "refund", and a model whose script can be changed.
type world struct {
	*coretest.Worker
	t *testing.T
	// acts counts the runs of those tools and of hooks.
	acts   atomic.Int64
	script atomic.Pointer[[]testsuite.Reply]
}

type order struct {
	ID     string  `json:"id"`
	Amount float64 `json:"amount,omitempty"`
}

func setUp(t *testing.T, change ...func(*engine.Options)) *world {
	t.Helper()
	t.Parallel()
	w := &world{t: t}
	act := func(_ context.Context, _ agent.Call, in order) (string, error) {
		number := w.acts.Add(1)
		if in.ID == "lost" {
			return "", errors.New("the connection was reset")
		}
		return fmt.Sprintf("act %d on %s", number, in.ID), nil
	}
	options := engine.Options{Tools: []agent.Tool{
		agent.NewTool("look", "Look at an order.", act, agent.WithClass(agent.ClassRead)),
		agent.NewTool("refund", "Pay back.", act),
	}}
	options.Config.Models = map[string]llm.Profile{"other": {Model: "other"}}
	for _, apply := range change {
		apply(&options)
	}
	w.Worker = coretest.NewWorker(t, func(r testsuite.ModelRequest) testsuite.Reply { return testsuite.Script(*w.script.Load()...)(r) }, options)
	return w
}

// says gives the model its replies, each for a conversation that has so many replies already.
func (w *world) says(replies ...testsuite.Reply) { w.script.Store(&replies) }

func (w *world) record(request agent.Request, replies ...testsuite.Reply) *coretest.Run {
	w.t.Helper()
	w.says(replies...)
	run := w.Start(request)
	run.End(agent.Succeeded)
	return run
}

func replayOf(past *coretest.Run, from int) agent.Request {
	return agent.Request{Replay: &agent.Replay{RunID: past.ID, FromTurn: from}}
}

// replay takes a replay to its end, and fails the test if anything has acted.
func (w *world) replay(request agent.Request, want agent.Outcome) agent.Result {
	w.t.Helper()
	before := w.acts.Load()
	result := w.Run(request, want)
	if acted := w.acts.Load() - before; acted != 0 || result.SideEffects != agent.EffectsNone || result.Usage.ToolCalls != 0 {
		w.t.Errorf("the replay acted %d times: %+v", acted, result)
	}
	return result
}

// wantSameTalk replays a run on the same script, and wants the model shown all that it was shown then.
func (w *world) wantSameTalk(past *coretest.Run) agent.Result {
	w.t.Helper()
	then := w.Model.Requests()
	result := w.replay(replayOf(past, 0), agent.Succeeded)
	now := w.Model.Requests()[len(then):]
	if len(now) != len(then) {
		w.t.Fatalf("the replay took %d turns, and the run %d", len(now), len(then))
	}
	for i := range now {
		if talk(now[i]) != talk(then[i]) {
			w.t.Errorf("turn %d of the replay was shown\n%s\nand the run's\n%s", i+1, talk(now[i]), talk(then[i]))
		}
	}
	return result
}

func talk(r testsuite.ModelRequest) string {
	lines := []string{r.System, strings.Join(r.Tools, " ")}
	for _, message := range r.Messages {
		lines = append(lines, fmt.Sprint(message.Role, ": ", message.Text, message.Images))
	}
	return strings.Join(lines, "\n")
}

func wantError(t *testing.T, result agent.Result, code agent.Code, parts ...string) {
	t.Helper()
	if result.Error == nil || result.Error.Code != code {
		t.Fatalf("the error is %v, want %s", result.Error, code)
	}
	for _, part := range parts {
		if !strings.Contains(result.Error.Reason, part) {
			t.Errorf("%q is missing from %q", part, result.Error.Reason)
		}
	}
}

var (
	plain = agent.Request{Prompt: "go"}
	done  = testsuite.Say("done")
)

func look(id string) testsuite.Reply   { return testsuite.Use("look", order{ID: id}) }
func refund(id string) testsuite.Reply { return testsuite.Use("refund", order{ID: id}) }

func together(replies ...testsuite.Reply) (all testsuite.Reply) {
	for _, reply := range replies {
		all.Calls = append(all.Calls, reply.Calls...)
	}
	return all
}
