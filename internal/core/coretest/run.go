package coretest

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// Run stands in for a run's workflow. It does one thing at a time: calls go in order, and a child
// works only while its parent waits for it.
type Run struct {
	ID  string
	Key string
	// Opened is preflight's answer.
	Opened wire.PreflightOutput
	// Pending is what the run waits for, or nil.
	Pending *agent.Pending
	// Result is nil until the run has ended.
	Result *agent.Result
	// Overdue says that the time for any wait for a tool is up.
	Overdue bool
	// Inbox holds the messages for the model's next turn.
	Inbox []agent.Steer

	worker    *Worker
	execution string
	marks     []string
	closed    atomic.Bool
	isChild   bool
	children  []*Run
	step      int
	// agenda is what is left to do of the current step.
	agenda []func() error
}

// errParked stops [Run.Advance], and leaves the thing that returned it on the agenda.
var errParked = errors.New("the run waits")

// Start takes a request through preflight. A run that is refused has its result.
func (w *Worker) Start(request agent.Request) *Run {
	w.t.Helper()
	r := w.newRun("run-"+strings.ToLower(rand.Text()[:8]), rand.Text())
	r.open(wire.PreflightInput{Key: r.Key, Request: plainjson.Must(request)})
	return r
}

// Run takes a request to its end, which must have the given outcome.
func (w *Worker) Run(request agent.Request, want agent.Outcome) agent.Result {
	w.t.Helper()
	return w.Start(request).End(want)
}

func (w *Worker) newRun(id, key string) *Run {
	r := &Run{ID: id, Key: key, worker: w, execution: key}
	w.Cluster.add(r)
	return r
}

func (r *Run) open(in wire.PreflightInput) {
	opened, err := Do(r, r.worker.Engine.Planner.Preflight, in)
	if err != nil {
		r.close(policy.Judge(agent.Result{RunID: r.ID, SideEffects: agent.EffectsNone, Error: r.reasonFor(err)}))
		return
	}
	r.Opened = opened
	for _, id := range opened.Inherited {
		r.agenda = append(r.agenda, func() error {
			_, err := r.settle(id, 0)
			return err
		})
	}
	r.agenda = append(r.agenda, r.dispatches(opened.Calls)...)
}

// Do serves one activity of a run, with the marks that its workflow would have.
func Do[In, Out any](r *Run, serve func(context.Context, task.Task, In) (Out, error), in In) (Out, error) {
	position := store.NewPosition(r.marks)
	served := task.Task{WorkflowID: r.ID, Execution: r.execution, Token: rand.Text(), Attempt: 1, Position: position}
	out, err := serve(r.worker.t.Context(), served, in)
	r.marks = position.Marks()
	return out, err
}

// Name is how a client names the run to package admin.
func (r *Run) Name() wire.RunName { return wire.RunName{ID: r.ID} }

// Advance goes on until the run has ended, or waits for a person or a tool.
func (r *Run) Advance() *Run {
	r.worker.t.Helper()
	r.Pending = nil
	for r.Result == nil {
		if len(r.agenda) == 0 {
			r.agenda = append(r.agenda, r.takeTurn)
		}
		next := r.agenda[0]
		r.agenda = r.agenda[1:]
		err := next()
		if errors.Is(err, errParked) {
			r.doFirst(next)
			break
		}
		if err != nil {
			r.Stop(r.reasonFor(err))
		}
	}
	return r
}

func (r *Run) doFirst(things ...func() error) { r.agenda = slices.Concat(things, r.agenda) }

// End advances a run that must now end, with the given outcome.
func (r *Run) End(want agent.Outcome) agent.Result {
	t := r.worker.t
	t.Helper()
	if r.Advance().Result == nil {
		t.Fatalf("the run waits for %+v", *r.Pending)
	}
	if r.Result.Outcome != want {
		t.Fatalf("the run ended %s (%v), want %s; it said %q", r.Result.Outcome, r.Result.Error, want, r.Result.Text)
	}
	return *r.Result
}

// Await advances a run that must now wait, on a thing of the given kind.
func (r *Run) Await(want agent.PendingKind) agent.Pending {
	t := r.worker.t
	t.Helper()
	if r.Advance().Result != nil {
		t.Fatalf("the run ended %s (%v), and did not wait", r.Result.Outcome, r.Result.Error)
	}
	if r.Pending.Kind != want {
		t.Fatalf("the run waits for %+v, want %s", *r.Pending, want)
	}
	return *r.Pending
}

// Decide sends a person's decision to a run, under the name of its signal.
func Decide[T any](r *Run, signal string, decision T) agent.Ack {
	r.worker.t.Helper()
	in := wire.DecideInput{Ref: r.Opened.Ref, Signal: signal, Payload: plainjson.Must(decision)}
	out, err := Do(r, r.worker.Engine.Desk.Decide, in)
	r.worker.Check(err)
	return out.Ack
}

// Terminate closes the run's workflow without a word to the engine.
func (r *Run) Terminate() { r.closed.Store(true) }

// Stop ends the run for a reason, as a cancel or a failure does. With none, it has its answer.
func (r *Run) Stop(reason *agent.Error) {
	w := r.worker
	w.t.Helper()
	if reason != nil {
		for _, child := range r.children {
			if child.Result == nil {
				child.Stop(agent.Errorf(agent.CodeCanceled, "the run was canceled"))
			}
		}
		// The workflow goes on to Finish whatever Halt says.
		_, _ = Do(r, w.Engine.Dispatcher.Halt, wire.HaltInput{Ref: r.Opened.Ref})
	}
	result, err := Do(r, w.Engine.Runs.Finish, wire.FinishInput{Ref: r.Opened.Ref, Scope: r.Opened.Scope, Error: reason, Inbox: r.Inbox})
	w.Check(err)
	r.close(result)
}

func (r *Run) close(result agent.Result) {
	r.Result = &result
	r.Pending = nil
	if r.isChild {
		_, err := Do(r, r.worker.Engine.Runs.Report, wire.ReportInput{Ref: wire.Ref{Key: r.Key}, Result: result})
		r.worker.Check(err)
	}
	r.closed.Store(true)
}

// reasonFor ends the test at an error that the workflow would have had tried again.
func (r *Run) reasonFor(err error) *agent.Error {
	r.worker.t.Helper()
	reason, fatal := errors.AsType[*agent.Error](err)
	if !fatal {
		r.worker.t.Fatalf("an activity of %s failed: %v", r.ID, err)
	}
	return reason
}
