package coretest

import (
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/wire"
)

// takeTurn gets the next reply, and puts on the agenda what that asks for.
func (r *Run) takeTurn() error { return r.ask(0) }

func (r *Run) ask(compactions int) error {
	in := wire.AskModelInput{Ref: r.Opened.Ref, Step: r.step + 1, Inbox: r.Inbox, Compactions: compactions, CanPause: true}
	in.Lending = slices.ContainsFunc(r.children, func(child *Run) bool { return child.Result == nil })
	askAgain := func() error { return r.ask(compactions) }
	reply, err := Do(r, r.worker.Engine.Asker.AskModel, in)
	if later, postponed := errors.AsType[*task.Later](err); postponed {
		reply.Pause = &wire.Pause{For: later.Pause}
	} else if err != nil {
		return err
	}
	r.Inbox = nil
	switch {
	case reply.Pause != nil:
		time.Sleep(reply.Pause.For)
		r.doFirst(askAgain)
	case reply.AwaitsBudget:
		r.doFirst(r.awaitChildren, askAgain)
	case reply.Full:
		in.Forced = reply.Forced
		r.doFirst(r.compaction(in)...)
	default:
		r.step++
		things := r.dispatches(reply.Calls)
		if len(reply.Calls) > 0 {
			things = append(things, r.dispatches(wire.AtStep(r.Opened.AfterBatch, r.step))...)
		}
		if reply.Final {
			things = append(things, r.awaitChildren, func() error { return r.conclude(0) })
		}
		r.doFirst(things...)
	}
	return nil
}

func (r *Run) compaction(in wire.AskModelInput) []func() error {
	hooks := func(calls []wire.Call) []func() error {
		calls = slices.Clone(calls)
		for i := range calls {
			calls[i].Step = in.Step
			calls[i].Index += in.Compactions
		}
		return r.dispatches(calls)
	}
	compact := func() error {
		for {
			reply, err := Do(r, r.worker.Engine.Asker.Compact, in)
			if err != nil || reply.Pause == nil {
				return err
			}
			time.Sleep(reply.Pause.For)
		}
	}
	askAgain := func() error { return r.ask(in.Compactions + 1) }
	return slices.Concat(hooks(r.Opened.BeforeCompact), []func() error{compact}, hooks(r.Opened.AfterCompact), []func() error{askAgain})
}

func (r *Run) conclude(stage int) error {
	next, err := Do(r, r.worker.Engine.Reviewer.Conclude, wire.ConcludeInput{Ref: r.Opened.Ref, Step: r.step, Stage: stage})
	switch {
	case err != nil || next.Resume:
		return err
	case len(next.Calls) == 0:
		r.Stop(nil)
	default:
		r.doFirst(append(r.dispatches(next.Calls), func() error { return r.conclude(next.Stage) })...)
	}
	return nil
}

func (r *Run) dispatches(calls []wire.Call) []func() error {
	var things []func() error
	for _, call := range calls {
		in := wire.CallToolInput{Ref: r.Opened.Ref, Call: call, Attempt: 1}
		things = append(things, func() error { return r.dispatch(&in) })
	}
	return things
}

func (r *Run) dispatch(in *wire.CallToolInput) error {
	for {
		out, err := Do(r, r.worker.Engine.Dispatcher.CallTool, *in)
		switch {
		case out.Stale:
			continue
		case out.Lost || errors.Is(err, effect.ErrLost):
			if in.Attempt, err = r.settle(in.Call.ID(r.Key), in.Attempt); err != nil {
				return err
			}
			continue
		case err != nil:
			return err
		case out.Pending != nil:
			r.Pending = out.Pending
			return errParked
		case out.Wait != nil && out.Wait.Start != nil:
			r.worker.Cluster.start(*out.Wait.Start)
			in.Started = true
			continue
		case out.Wait != nil && out.Wait.Left > 0 && r.Overdue:
			in.Overdue = out.Wait.Pending.Digest
			continue
		case out.Wait != nil:
			r.Pending = &out.Wait.Pending
			return errParked
		}
		if out.Async != nil {
			r.doFirst(r.dispatches([]wire.Call{*out.Async})...)
		}
		if out.Follow != nil {
			r.doFirst(r.dispatches([]wire.Call{*out.Follow})...)
		}
		if out.Order != nil {
			r.obey(*out.Order)
		}
		return nil
	}
}

// settle returns the number of a call's next attempt, once nothing of it is in doubt.
func (r *Run) settle(callID string, attempt int) (int, error) {
	found, err := Do(r, r.worker.Engine.Dispatcher.Inspect, wire.InspectInput{Ref: r.Opened.Ref, CallID: callID, Attempt: attempt})
	switch {
	case err != nil:
		return attempt, err
	case found.Abandoned, found.Pending != nil && r.Opened.OnUnknown == agent.Stop:
		return attempt, agent.Errorf(agent.CodeEffectUnknown, "the outcome of %s is unknown", callID)
	case found.Pending != nil:
		r.Pending = found.Pending
		return attempt, errParked
	}
	return found.Next, nil
}

func (r *Run) obey(order wire.TeamOrder) {
	child := r.worker.Cluster.Find(order.ID)
	if child == nil {
		child = r.worker.newRun(order.ID, order.Start)
		child.isChild = true
		r.children = append(r.children, child)
		child.open(wire.PreflightInput{Key: order.Start, Delegated: true})
	}
	if order.Steer != nil {
		child.Inbox = append(child.Inbox, *order.Steer)
	}
	if order.Cancel && child.Result == nil {
		child.Stop(agent.Errorf(agent.CodeCanceled, "the run was canceled"))
	}
	if order.Await {
		r.doFirst(func() error { return r.awaitChild(child) })
	}
}

// Children returns the runs that this one has started.
func (r *Run) Children() []*Run { return r.children }

func (r *Run) awaitChild(child *Run) error {
	if child.closed.Load() || child.Advance().Result != nil {
		return nil
	}
	r.Pending = child.Pending
	return errParked
}

func (r *Run) awaitChildren() error {
	for _, child := range r.children {
		if err := r.awaitChild(child); err != nil {
			return err
		}
	}
	return nil
}
