package testsuite

import (
	"context"
	"fmt"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/wire"
)

// Run is a run in an [Env]. A decision that is refused fails the test; to test a refusal, send it
// through Env.Client.
type Run struct {
	env    *Env
	handle *client.Run
}

// ID returns the run's id.
func (r *Run) ID() string { return r.handle.ID() }

// do makes one call of the client's, while everything else waits.
func (r *Run) do(what string, call func(context.Context) error) {
	e := r.env
	e.t.Helper()
	e.Settle()
	ctx, cancel := context.WithTimeout(e.t.Context(), patience)
	defer cancel()
	e.must(what, call(ctx))
	e.Settle()
}

// Status returns what the run is doing.
func (r *Run) Status() agent.Status {
	r.env.t.Helper()
	var status agent.Status
	r.do("read the status", func(ctx context.Context) (err error) {
		status, err = r.handle.Status(ctx)
		return err
	})
	return status
}

// Pending returns the one thing that the run or its children wait for. Where there may be none or
// several, use [Run.Status].
func (r *Run) Pending() agent.Pending {
	r.env.t.Helper()
	return r.only("thing", func(agent.Pending) bool { return true })
}

// only returns the one pending thing that fits.
func (r *Run) only(what string, fits func(agent.Pending) bool) agent.Pending {
	r.env.t.Helper()
	status := r.Status()
	pending := status.Pending
	if status.Result != nil {
		pending = status.Result.Unresolved
	}
	var found []agent.Pending
	for _, p := range pending {
		if fits(p) {
			found = append(found, p)
		}
	}
	if len(found) != 1 {
		r.env.t.Fatalf("one pending %s was expected, and there are %d: %s", what, len(found), r.describe(status))
	}
	return found[0]
}

// idOr returns id or, if that is empty, the id of the one pending thing of a kind.
func (r *Run) idOr(id string, kind agent.PendingKind) string {
	r.env.t.Helper()
	if id != "" {
		return id
	}
	return r.only(string(kind), func(p agent.Pending) bool { return p.Kind == kind }).ID
}

func (r *Run) describe(status agent.Status) string {
	result := status.Result
	if result != nil && result.Error != nil {
		return fmt.Sprintf("run %s has ended as %s, with %q", r.ID(), result.Outcome, result.Error.Error())
	}
	if result != nil {
		return fmt.Sprintf("run %s has succeeded, with the answer %q", r.ID(), result.Text)
	}
	lines := []string{fmt.Sprintf("run %s is in the state %s", r.ID(), status.State)}
	for _, p := range status.Pending {
		lines = append(lines, fmt.Sprintf("%s %s on %s %q: %q", p.Kind, p.ID, p.Tool, p.Arguments, p.Reason))
	}
	if status.Outage != nil {
		lines = append(lines, fmt.Sprintf("no model answers: %q", status.Outage.Reason))
	}
	return strings.Join(append(lines, r.env.server.Obstacles()...), "\n  ")
}

// Approve allows or denies a call. An empty ID means the one approval that is pending.
func (r *Run) Approve(decision agent.Approval) {
	r.env.t.Helper()
	decision.ID = r.idOr(decision.ID, agent.PendingApproval)
	r.do("approve", func(ctx context.Context) error { return r.handle.Approve(ctx, decision) })
}

// Answer replies to a question. An empty ID means the one question that is pending.
func (r *Run) Answer(answer agent.Answer) {
	r.env.t.Helper()
	answer.ID = r.idOr(answer.ID, agent.PendingQuestion)
	r.do("answer", func(ctx context.Context) error { return r.handle.Answer(ctx, answer) })
}

// Reconcile decides an unknown outcome, also one that the run left open when it ended. An empty ID
// means the only one, and an empty Digest that of the record as it is now.
func (r *Run) Reconcile(decision agent.Reconciliation) {
	r.env.t.Helper()
	if decision.Digest == "" {
		meant := r.only("unknown outcome", func(p agent.Pending) bool {
			return p.ID == decision.ID || decision.ID == "" && (p.Kind == agent.PendingEffect || p.Kind == agent.PendingSandbox)
		})
		decision.ID = meant.ID
		decision.Digest = meant.Digest
	}
	r.do("reconcile", func(ctx context.Context) error { return r.handle.Reconcile(ctx, decision) })
}

// Complete gives its result to a call that waits for its tool. An empty ID means the only such call.
func (r *Run) Complete(completion agent.Completion) {
	r.env.t.Helper()
	completion.ID = r.idOr(completion.ID, agent.PendingTool)
	r.do("complete", func(ctx context.Context) error { return r.handle.Complete(ctx, completion) })
}

// Steer sends the model a message.
func (r *Run) Steer(message agent.Steer) {
	r.env.t.Helper()
	r.do("steer", func(ctx context.Context) error { return r.handle.Steer(ctx, message) })
}

// Cancel stops the run.
func (r *Run) Cancel() {
	r.env.t.Helper()
	r.do("cancel", r.handle.Cancel)
}

// Result returns the run's result, whatever the outcome. If the run still waits, the test fails
// and says for what.
func (r *Run) Result() agent.Result {
	r.env.t.Helper()
	status := r.Status()
	if status.Result == nil {
		r.env.t.Fatalf("the run has not ended; decide what it waits for, or skip time: %s", r.describe(status))
		return agent.Result{}
	}
	return *status.Result
}

// Transcript returns the session's conversation, up to where the run has got.
func (r *Run) Transcript() []agent.Message {
	r.env.t.Helper()
	var messages []agent.Message
	r.do("read the transcript", func(ctx context.Context) error {
		for message, err := range r.handle.Transcript(ctx) {
			if err != nil {
				return err
			}
			messages = append(messages, message)
		}
		return nil
	})
	return messages
}

// Events returns the run's stored events so far, without cursors.
func (r *Run) Events() []agent.Event {
	r.env.t.Helper()
	var events []agent.Event
	r.do("read the events", func(ctx context.Context) error {
		// A watch cannot tell that it has caught up with a live run, so this asks the store.
		reader := r.env.liveProcess().engine.Admin
		over, stop := context.WithCancel(ctx)
		stop() // so that a read does not wait for more
		for {
			input := wire.WatchInput{Run: wire.RunName{ID: r.ID()}, After: len(events)}
			page, err := reader.ReadEvents(over, admin.Caller{}, input)
			if err != nil || len(page.Events) == 0 {
				return err
			}
			events = append(events, page.Events...)
		}
	})
	for i, event := range events {
		events[i].Cursor = ""
		if event.Type == agent.EventDone {
			events[i].Data.Result = r.Status().Result
		}
	}
	return events
}
