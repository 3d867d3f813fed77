package production

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestRepliesThatEndDuringAnOutageOfTemporalAreNotBoughtAgain(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	gate, open := newGate()
	f := rig.NewFleet(t, rig.NewServer(t), testsuite.Script(held(done, gate)))
	f.Config.HeartbeatTimeout = agent.Duration(3 * time.Second)
	w := f.Worker()
	var runs []*client.Run
	for range 5 {
		runs = append(runs, f.Start(agent.Request{Prompt: "go"}))
	}
	rig.Eventually(t, "the model is asked", func() bool { return len(f.Model.Requests()) == len(runs) })
	f.Server.Kill()
	w.Await(t, "RecordActivityHeartbeat with error")
	f.Server.Restart(t)
	rig.Eventually(t, "Temporal has given up on an activity", func() bool {
		described, _ := f.Temporal.DescribeWorkflowExecution(t.Context(), runs[0].ID(), "")
		return slices.ContainsFunc(described.GetPendingActivities(), func(a *workflowpb.PendingActivityInfo) bool { return a.GetAttempt() > 1 })
	})
	open()
	for _, run := range runs {
		rig.Result(t, run, agent.Succeeded)
	}
	if asked := len(f.Model.Requests()); asked != len(runs) {
		t.Errorf("%d runs made %d model calls", len(runs), asked)
	}
}

func TestDeadWorkersRunGoesOnWithoutAHeartbeatTimeout(t *testing.T) {
	t.Parallel()
	gate, open := newGate()
	f := rig.NewFleet(t, rig.Shared(t), testsuite.Script(held(done, gate)))
	f.Config.HeartbeatTimeout = agent.Duration(24 * time.Hour)
	victim := f.Worker()
	run := f.Start(agent.Request{Prompt: "go"})
	rig.Eventually(t, "the model is asked", func() bool { return len(f.Model.Requests()) == 1 })
	f.Worker()
	victim.Kill()
	open()
	if usage := rig.Result(t, run, agent.Succeeded).Usage; usage.UnknownCalls != 1 {
		t.Errorf("the run used %+v", usage)
	}
}

func TestWebhookHearsOfAnEndAfterAnOutageAndOfATerminatedRun(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	var refused sync.Map
	ends := make(chan agent.Event, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event agent.Event
		if json.NewDecoder(r.Body).Decode(&event) != nil || event.Type != agent.EventDone {
			return
		}
		first, again := refused.LoadOrStore(r.Header.Get("webhook-id"), time.Now())
		if !again {
			w.Header().Set("Retry-After", "3")
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if after := time.Since(first.(time.Time)); after < 3*time.Second {
			t.Errorf("the next try came after %v", after)
		}
		ends <- event
	}))
	defer receiver.Close()
	f := rig.NewFleet(t, rig.Shared(t), byPrompt(map[string][]testsuite.Reply{"end": {done}, "ask": {question}}))
	f.Env = []string{"HOOK_SECRET=a-made-up-secret"}
	f.Config.Webhook = worker.Webhook{URL: receiver.URL, SecretEnv: "HOOK_SECRET"}
	f.Worker()
	parked := f.Start(asking("ask"))
	rig.State(t, parked, agent.StateNeedsApproval)
	expect.NoError(t, f.Temporal.TerminateWorkflow(t.Context(), parked.ID(), "", "by an operator"))
	ended := f.Start(agent.Request{Prompt: "end"})

	want := map[string]agent.Outcome{parked.ID(): agent.Unknown, ended.ID(): agent.Succeeded}
	for range len(want) {
		event := <-ends
		if event.Data.Result.Outcome != want[event.RunID] {
			t.Errorf("the webhook heard that %s ended %s", event.RunID, event.Data.Result.Outcome)
		}
		delete(want, event.RunID)
	}
}

func TestCallsPastTheLimitQueue(t *testing.T) {
	t.Parallel()
	var atOnce, most atomic.Int32
	busy := agent.NewTool("busy", "Take a while.", func(context.Context, agent.Call, struct{}) (string, error) {
		most.Store(max(most.Load(), atOnce.Add(1)))
		defer atOnce.Add(-1)
		time.Sleep(50 * time.Millisecond)
		return "done", nil
	}, agent.WithClass(agent.ClassRead))
	calls := testsuite.Use("busy", "{}")
	calls.Calls = slices.Repeat(calls.Calls, 8)
	h := rig.InProcess(t, testsuite.Script(calls, done), worker.Options{Tools: []agent.Tool{busy}, Config: worker.Config{MaxConcurrentTools: 2}})
	if result := rig.Result(t, h.Start(agent.Request{Prompt: "go"}), agent.Succeeded); most.Load() > 2 || result.Usage.ToolCalls != 8 {
		t.Errorf("%d calls ran at once, of %d", most.Load(), result.Usage.ToolCalls)
	}
}

func TestReplyIsStreamedWholeHoweverRarelyItsWatcherAsks(t *testing.T) {
	t.Parallel()
	gate, open := newGate()
	pieces := slices.Repeat([]string{"a few words "}, 20)
	h := rig.InProcess(t, testsuite.Script(testsuite.Reply{Chunks: pieces, Pause: 10 * time.Millisecond, Hold: gate}), worker.Options{})
	rarely := client.New(h.Temporal, client.WithTaskQueue(h.Options.Config.TaskQueue), client.WithLivePause(time.Hour))
	streamed := ""
	for event, err := range rarely.Get(h.Start(agent.Request{Prompt: "go", Stream: true}).ID()).Watch(t.Context(), "") {
		expect.NoError(t, err)
		if event.Type == agent.EventText {
			streamed += event.Data.Text
			open()
		}
	}
	if streamed != strings.Join(pieces, "") {
		t.Errorf("the watcher got %q", streamed)
	}
}
