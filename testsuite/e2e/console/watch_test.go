package console

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func outline(events []agent.Event) (lines []string) {
	for _, e := range events {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(e.Type, " ", e.Data.Turn, " ", e.Data.Role, e.Data.Tool)), " "))
	}
	return lines
}

func cursors(events []agent.Event) (list []string) {
	for _, e := range events {
		list = append(list, e.Cursor)
	}
	return list
}

func TestWatchResumesFromEveryCursorWithNoGapOrRepeat(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {write("a", "1")}})
	run := h.Start(in(h, "", "go"))
	events := all(t, run.Watch(t.Context(), ""))
	expect.Equal(t, "events", outline(events), []string{
		"message 1 user", "usage 1", "tool_started 1 write_file", "tool_finished 1 write_file", "message 2 assistant", "usage 2", "done 0",
	})
	expect.Equal(t, "result", *events[len(events)-1].Data.Result, rig.Result(t, run, agent.Succeeded))
	for i, event := range events {
		expect.Equal(t, "after "+event.Cursor, cursors(all(t, run.Watch(t.Context(), event.Cursor))), cursors(events[i+1:]))
	}
	refused(t, failure(run.Watch(t.Context(), "7")), agent.CodeMalformed)
	refused(t, failure(h.Client.Get("nobody").Watch(t.Context(), "")), agent.CodeNotFound)
}

func TestWatchFollowsContinueAsNewThroughOneWorkflow(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {question, testsuite.Use("todo_read", nil)}})
	run := h.Start(agent.Request{Prompt: "go"})
	var events []agent.Event
	for event, err := range run.Watch(t.Context(), "") {
		expect.NoError(t, err)
		if events = append(events, event); event.Type == agent.EventPending {
			for range 5 { // a history this large makes the server suggest a new one
				expect.NoError(t, h.Temporal.SignalWorkflow(t.Context(), run.ID(), "", wire.SignalWake, strings.Repeat("x", 1<<20)))
			}
			expect.NoError(t, run.Answer(t.Context(), agent.Answer{ID: event.Data.Pending.ID, Text: "yes"}))
		}
		if event.Type != agent.EventDone && !strings.HasSuffix(event.Cursor, fmt.Sprint(":", len(events))) {
			t.Fatalf("event %d has the cursor %s", len(events), event.Cursor)
		}
	}
	expect.Contains(t, strings.Join(outline(events), ","), "tool_finished 1 ask_user", "tool_finished 2 todo_read,message 3 assistant,usage 3,done")
	if rig.History(t, h.Temporal, run.ID())[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId() == "" {
		t.Error("the run never continued as new")
	}
	query := fmt.Sprintf("WorkflowType = 'Console' AND TaskQueue = '%s'", h.Options.Config.TaskQueue)
	rig.Eventually(t, "the watcher's workflow has completed", func() bool {
		listed, err := h.Temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query})
		expect.NoError(t, err)
		if len(listed.Executions) > 1 {
			t.Fatalf("one watch started %d workflows", len(listed.Executions))
		}
		return len(listed.Executions) > 0 && listed.Executions[0].CloseTime != nil
	})
}

func TestWatchOfAnEndedRunGivesEveryPage(t *testing.T) {
	t.Parallel()
	var replies []testsuite.Reply
	for range 5 { // with JSON's escapes, more than a page holds
		replies = append(replies, testsuite.Reply{Text: strings.Repeat("<", 16<<10)}.And("mail", args{"to": fmt.Sprint(len(replies))}))
	}
	h := harness(t, plays{"go": replies})
	events := all(t, succeed(t, h, agent.Request{Prompt: "go"}).Watch(t.Context(), ""))
	expect.Equal(t, "events", len(events), 1+4*len(replies)+3)
}

func TestWatchEndsForARunThatStoredNoEnd(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"ask": {question}})
	events := all(t, h.Start(agent.Request{Prompt: "go", Model: "missing"}).Watch(t.Context(), ""))
	expect.Equal(t, "events of a failed preflight", outline(events), []string{"done 0"})
	expect.Equal(t, "its error", events[0].Data.Result.Error.Code, agent.CodeInvalidRequest)

	run := h.Start(agent.Request{Prompt: "ask"})
	var last agent.Event
	for event, err := range run.Watch(t.Context(), "") {
		expect.NoError(t, err)
		if last = event; event.Type == agent.EventPending {
			expect.NoError(t, h.Temporal.TerminateWorkflow(t.Context(), run.ID(), "", "test"))
		}
	}
	expect.Equal(t, "the end of a terminated run", last.Data.Result.Outcome, agent.Unknown)
}

func TestWatchWaitsForAWorkerAndOutlivesIt(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	f := rig.NewFleet(t, rig.Shared(t), plays{"ask": {question}}.respond)
	run := f.Start(agent.Request{Prompt: "ask"})
	watched := make(chan agent.Event, 100)
	go func() {
		defer close(watched)
		for event, err := range run.Watch(t.Context(), "") {
			if watched <- event; err != nil {
				t.Error(err)
			}
		}
	}()
	first := f.Worker()
	var events []agent.Event
	for event := range watched {
		if events = append(events, event); event.Type == agent.EventPending {
			first.Kill()
			f.Worker()
			expect.NoError(t, run.Answer(t.Context(), agent.Answer{ID: event.Data.Pending.ID, Text: "yes"}))
		}
	}
	expect.Contains(t, strings.Join(outline(events), ","), "pending", "decided", "done")
	expect.Equal(t, "events", cursors(events), cursors(all(t, run.Watch(t.Context(), ""))))
}

func TestReusedIDDoesNotMixTwoRuns(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"old": {testsuite.Say("old answer")}})
	run := succeed(t, h, agent.Request{Prompt: "old"})
	old := all(t, run.Watch(t.Context(), ""))
	again := func(request agent.Request) []agent.Event {
		_, err := h.Temporal.ExecuteWorkflow(t.Context(), temporalclient.StartWorkflowOptions{ID: run.ID(), TaskQueue: h.Options.Config.TaskQueue}, agent.WorkflowType, request)
		expect.NoError(t, err)
		return all(t, run.Watch(t.Context(), ""))
	}
	expect.Equal(t, "events of one that was never admitted", outline(again(agent.Request{Prompt: "new", Model: "missing"})), []string{"done 0"})
	expect.Equal(t, "the new run's first event", again(agent.Request{Prompt: "new"})[0].Data.Text, "new")
	rest := all(t, run.Watch(t.Context(), old[0].Cursor))
	expect.Equal(t, "the rest of the old run", cursors(rest), cursors(old[1:]))
	expect.Equal(t, "its answer", rest[len(rest)-1].Data.Result.Text, "old answer")
}

func TestChildCanBeWatchedAndRead(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {testsuite.Use("delegate", args{"role": "aide", "task": "help"})}, "help": {testsuite.Say("helped")}})
	parent := succeed(t, h, agent.Request{Prompt: "go", Roles: []agent.Role{{Name: "aide"}}})
	child := h.Client.Get(childID(t, parent))
	events := all(t, child.Watch(t.Context(), ""))
	expect.Equal(t, "events", outline(events), []string{"message 1 user", "message 1 assistant", "usage 1", "done 0"})
	expect.Equal(t, "transcript", said(all(t, child.Transcript(t.Context()))), []string{"1 user help", "1 assistant helped"})
}

func childID(t *testing.T, parent *client.Run) string {
	t.Helper()
	_, rest, found := strings.Cut(strings.Join(said(all(t, parent.Transcript(t.Context()))), "\n"), "child_id: ")
	if !found {
		t.Fatal("the run has no child")
	}
	return strings.Fields(rest)[0]
}

func TestLiveTextArrivesBeforeTheReplyEndsAndIsResetByARetry(t *testing.T) {
	t.Parallel()
	seen := map[string]chan struct{}{"false start": make(chan struct{}), "true answer": make(chan struct{})}
	var attempts atomic.Int32
	h := rig.InProcess(t, func(testsuite.ModelRequest) testsuite.Reply {
		if attempts.Add(1) == 1 {
			return testsuite.Reply{Chunks: []string{"false ", "start"}, Pause: 100 * time.Millisecond, Hold: seen["false start"], Cut: true}
		}
		return testsuite.Reply{Chunks: []string{"true ", "answer"}, Pause: 100 * time.Millisecond, Hold: seen["true answer"]}
	}, worker.Options{})
	var shown string
	var kinds []agent.EventType
	for event, err := range h.Start(agent.Request{Prompt: "go", Stream: true}).Watch(t.Context(), "") {
		expect.NoError(t, err)
		if kinds = append(kinds, event.Type); event.Type == agent.EventTextReset {
			shown = ""
		} else if event.Type == agent.EventText {
			expect.Equal(t, "offset", event.Data.Offset, len(shown))
			if shown += event.Data.Text; seen[shown] != nil {
				close(seen[shown])
			}
		}
	}
	expect.Equal(t, "events", fmt.Sprint(slices.Compact(kinds)), "[message text text_reset text message usage done]")
}

func TestCommandOutputArrivesWhileTheCommandRuns(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {shell("echo waiting; until [ -e seen ]; do sleep 0.05; done")}})
	request := in(h, "", "go")
	request.Stream = true
	var shown string
	for event, err := range h.Start(request).Watch(t.Context(), "") {
		expect.NoError(t, err)
		if event.Type == agent.EventToolOutput {
			shown += event.Data.Text
			rig.WriteFile(t, filepath.Join(h.Workspace, "seen"), "")
		}
	}
	expect.Equal(t, "output", shown, "waiting\n")
}

// BenchmarkFirstText measures from a provider's first text to a watcher's, for a provider that
// answers at once and a watcher that starts with the run.
func BenchmarkFirstText(b *testing.B) {
	sent, seen := make(chan time.Time, 1), make(chan struct{})
	h := rig.InProcess(b, func(testsuite.ModelRequest) testsuite.Reply {
		sent <- time.Now()
		return testsuite.Reply{Text: "hello", Hold: seen}
	}, worker.Options{})
	var delays []time.Duration
	for b.Loop() {
		for event, err := range h.Start(agent.Request{Prompt: "go", Stream: true}).Watch(b.Context(), "") {
			if expect.NoError(b, err); event.Type == agent.EventText {
				delays = append(delays, time.Since(<-sent))
				seen <- struct{}{}
			}
		}
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(delays[len(delays)-1].Seconds()*1000, "worst-ms")
}
