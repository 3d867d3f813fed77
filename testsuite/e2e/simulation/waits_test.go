//go:build crashpoints

package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// startChild names the task by which Temporal starts a tool's workflow.
const startChild = "StartChild"

// child is the workflow of a Temporal tool.
type child struct {
	work    wire.Work
	run     string
	outcome wire.WorkOutcome
}

func (c *child) running() bool { return c.outcome.State == wire.WorkRunning }

// ExecuteChildWorkflow always answers that the child had been started before. The run then has no
// word of its end, as after a reset, and must look for itself.
func (o *outbound) ExecuteChildWorkflow(ctx workflow.Context, name string, args ...any) workflow.ChildWorkflowFuture {
	work := wire.Work{ID: workflow.GetChildWorkflowOptions(ctx).WorkflowID, Workflow: name}
	switch input := args[0].(type) {
	case wire.Work:
		work = input
	case json.RawMessage:
		work.Input = input
	}
	return childFuture{o.ExecuteActivity(ctx, startChild, work)}
}

type childFuture struct{ workflow.Future }

func (f childFuture) GetChildWorkflowExecution() workflow.Future { return f.Future }

func (childFuture) SignalChildWorkflow(workflow.Context, string, any) workflow.Future { return nil }

// marker is the value of a side effect, and the length of the history when it was recorded.
type marker struct {
	at    int
	value any
}

// SideEffect gives a replay the values that its history has.
func (o *outbound) SideEffect(ctx workflow.Context, compute func(workflow.Context) any) converter.EncodedValue {
	x := o.x
	if x.markersRead == len(x.markers) {
		x.markers = append(slices.Clip(x.markers), marker{len(x.history), compute(ctx)})
	}
	value := x.markers[x.markersRead].value
	x.markersRead++
	return o.Next.SideEffect(ctx, func(workflow.Context) any { return value })
}

func (s *simulation) startChild(t *task) {
	var work wire.Work
	s.must(payloads.FromPayloads(t.input, &work))
	if work.Workflow != wire.WorkflowWebhook && s.findChild(work.ID) == nil {
		s.tell("Temporal starts a child")
		s.children = append(s.children, &child{work: work, run: t.execution.workflowID, outcome: wire.WorkOutcome{State: wire.WorkRunning}})
	}
	t.execution.apply(event{ended: t.number, err: new(temporal.ChildWorkflowExecutionAlreadyStartedError)})
}

func (s *simulation) findChild(id string) *child {
	if i := slices.IndexFunc(s.children, func(c *child) bool { return c.work.ID == id }); i >= 0 {
		return s.children[i]
	}
	return nil
}

// runChild makes a child's payment, whether or not anyone has asked it to stop.
func (s *simulation) runChild(c *child) {
	var o order
	s.must(json.Unmarshal(c.work.Input, &o))
	err := s.world.transfer(payment{o, c.run, c.work.ID})
	s.tell("the child for try %d ends (error: %v)", o.Try, err)
	s.seen["child ended"] = true
	switch {
	case err == nil:
		c.outcome = wire.WorkOutcome{State: wire.WorkCompleted, Text: "paid"}
	case errors.Is(err, agent.ErrRejected):
		c.outcome = wire.WorkOutcome{State: wire.WorkFailed, Text: err.Error(), ErrorType: agent.RejectedErrorType}
	default:
		c.outcome = wire.WorkOutcome{State: wire.WorkFailed, Text: err.Error(), ErrorType: wire.ErrorUnknown}
	}
}

func (c cluster) Outcome(_ context.Context, id string) (wire.WorkOutcome, error) {
	if found := c.s.findChild(id); found != nil {
		return found.outcome, nil
	}
	return wire.WorkOutcome{}, nil
}

func (cluster) Cancel(context.Context, string) error { return nil }

// movesOutside lists what children, the bank and the sender of the request could do next.
func (s *simulation) movesOutside() (moves []func()) {
	for _, c := range s.children {
		if c.running() {
			moves = append(moves, func() { s.runChild(c) })
		}
	}
	if s.current.closed {
		return moves
	}
	for _, p := range s.world.toConfirm() {
		if s.confirmations[p.key] < 1+p.Try%2 {
			moves = append(moves, func() { s.confirm(p) })
		}
	}
	if !slices.Contains(s.world.tasks, external) {
		return moves
	}
	for _, pending := range s.current.status().Pending {
		if pending.Kind == agent.PendingTool && pending.Tool == external && !s.served[pending.Key] {
			moves = append(moves, func() { s.serveExternal(pending) })
		}
	}
	return moves
}

// confirm sends a completion, which may be early, late or a repeat.
func (s *simulation) confirm(p payment) {
	s.tell("the bank confirms try %d", p.Try)
	s.seen["completed"] = true
	s.confirmations[p.key]++
	s.send(wire.SignalComplete, agent.Completion{ID: p.key, Result: "paid"})
}

// serveExternal plays a sender who acts once for each key, and stays silent about a failure.
func (s *simulation) serveExternal(pending agent.Pending) {
	var o order
	s.must(json.Unmarshal([]byte(pending.Arguments), &o))
	s.served[pending.Key] = true
	s.tell("the sender makes try %d (error: %v)", o.Try, s.world.transfer(payment{o, pending.RunID, pending.Key}))
}

func (w *world) payLater(ctx context.Context, call agent.Call, in order) (string, error) {
	if _, err := w.pay(ctx, call, in); err != nil {
		return "", err
	}
	return "", agent.ErrDeferred
}

// toConfirm returns the payments of which the bank sends word. It forgets some.
func (w *world) toConfirm() []payment {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(w.payments), func(p payment) bool {
		tool := w.tasks[p.Payment]
		return tool != deferred && tool != external || (w.seed+p.Try)%5 == 0
	})
}
