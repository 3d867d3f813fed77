package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// call is one dispatch, with what the store held when it began.
type call struct {
	*run
	wire.CallToolInput
	id        string
	arguments json.RawMessage
	stored    store.Call
	effects   []store.Effect
	record    store.Run
	session   store.Session
	step      store.Step
	site      site
	// context is what hooks have added for the model.
	context []string
	// brokeOff is set if the call is answered with an error, and not with what its tool found.
	brokeOff bool
}

// waiting means that a call cannot go on until a person decides.
type waiting struct{ pending agent.Pending }

func (w *waiting) Error() string { return "waiting for a decision on " + w.pending.ID }

// CallTool takes a call as far as it can go. Whatever an earlier dispatch did of it is read
// from the journal, and never done again.
func (e *Engine) CallTool(ctx context.Context, task Task, d wire.CallToolInput) (wire.CallToolOutput, error) {
	r, err := e.enter(ctx, task, d.Ref)
	if err != nil {
		return wire.CallToolOutput{}, err
	}
	c := &call{run: r, CallToolInput: d, id: d.Call.ID(r.key), site: site{close: func() {}}}
	defer func() { c.site.close() }()
	outcome, err := c.carryOut(ctx)
	if wait, ok := errors.AsType[*waiting](err); ok {
		return wire.CallToolOutput{Pending: &wait.pending}, nil
	}
	if errors.Is(err, effect.ErrStale) {
		return wire.CallToolOutput{Lost: true, Stale: true}, r.leaveMark(ctx)
	}
	if _, again := errors.AsType[*effect.Unclear](err); !again && errors.Is(err, effect.ErrLost) && !errors.Is(err, store.ErrUnavailable) {
		return wire.CallToolOutput{Lost: true}, nil
	}
	return outcome, err
}

func (c *call) carryOut(ctx context.Context) (wire.CallToolOutput, error) {
	if c.task.Attempt > 1 && c.Call.MayAct() {
		// Temporal has tried this attempt before, and the workflow has not heard how that went.
		earlier := wire.SilentCall{Call: c.Call, Attempt: c.Attempt, Marks: c.task.Position.Given()}
		if _, err := c.accountFor(ctx, earlier, true); err != nil {
			return wire.CallToolOutput{}, err
		}
	}
	if err := c.load(ctx); err != nil {
		return wire.CallToolOutput{}, err
	}
	for _, e := range c.effects {
		reclaimable := c.Call.Class == agent.ClassIdempotent && e.Tool == c.Call.Tool && e.State == store.Claimed && e.Attempt == c.Attempt
		abandoned := e.Decision != nil && e.Decision.Verdict == agent.VerdictAbandon
		if e.Open() && !reclaimable || abandoned {
			return wire.CallToolOutput{}, effect.ErrLost
		}
	}
	result, err := c.result(ctx)
	if err == nil && !c.stored.Reviewed {
		result, err = c.review(ctx, result)
	}
	if err == nil && c.site.files != nil {
		err = c.lookAround(ctx, result)
	}
	if err != nil {
		return wire.CallToolOutput{}, err
	}
	if fatal := cmp.Or(result.Fatal, choreFailure(c.Call, result)); fatal != nil {
		return wire.CallToolOutput{}, fatal
	}
	return c.followUp(ctx, result)
}

func (c *call) load(ctx context.Context) error {
	return c.Store.Read(ctx, func(tx *store.Tx) error {
		if host, _ := tx.Host(c.Host); host.Lost != nil && c.plan.Host != c.Host {
			return fmt.Errorf("%w: host %s has been retired", ErrHandBack, c.Host)
		}
		c.record, _ = tx.Run(c.key)
		c.session, _ = tx.Session(c.plan.Session)
		c.step, _ = tx.Step(c.key, c.Call.Step)
		c.stored, c.effects = tx.Call(c.id), tx.CallEffects(c.id)
		if c.Call.Kind == wire.KindTool && c.Call.Index < len(c.step.Calls) {
			c.arguments = json.RawMessage(cmp.Or(strings.TrimSpace(c.step.Calls[c.Call.Index].Arguments), "{}"))
		} else if c.Call.Kind == wire.KindFollow {
			c.arguments = followArguments(tx, c.key, c.Call)
		}
		return nil
	})
}

func (c *call) result(ctx context.Context) (tools.Result, error) {
	switch {
	case c.stored.Result != nil:
		if e, acted := c.closedEffect(c.id); acted && c.Call.Kind == wire.KindTool && !bytes.Equal(e.Arguments, mustJSON(c.arguments)) {
			c.rewrite(e.Arguments) // a hook did, in a dispatch that was lost
		}
		return *c.stored.Result, nil
	case c.GiveUp != "":
		return c.refuse(ctx, errors.New(c.GiveUp))
	case c.Call.Kind == wire.KindHook:
		return c.fireEvent(ctx)
	}
	return c.perform(ctx)
}

// refuse answers a call that is not going to act. An error that is about the worker and not
// the call is passed on instead.
func (c *call) refuse(ctx context.Context, cause error) (tools.Result, error) {
	_, parked := errors.AsType[*waiting](cause)
	if parked || ctx.Err() != nil || slices.ContainsFunc([]error{ErrHandBack, effect.ErrLost, store.ErrUnavailable, store.ErrEnded, store.ErrBehind}, func(target error) bool { return errors.Is(cause, target) }) {
		return tools.Result{}, cause
	}
	if slices.ContainsFunc(c.effects, func(e store.Effect) bool { return e.State == store.Void && e.Partial }) {
		return tools.Result{}, c.leaveHalfDone(ctx, cause)
	}
	c.stored.Reviewed = true
	c.brokeOff = true
	return c.answer(ctx, effect.Failure(cause, proof.NeverClaimed), false)
}

// leaveHalfDone stands in for a refusal where an earlier attempt has done a part of the work.
func (c *call) leaveHalfDone(ctx context.Context, refusal error) error {
	err := c.change(ctx, func(s *state) error {
		for _, e := range s.CallEffects(c.id) {
			if effect.LeaveHalfDone(s.Tx, &e, "cannot be completed: "+text.Line(c.Redact(refusal.Error()), 500)) {
				s.Emit(s.run, agent.EventPending, agent.EventData{Pending: c.present(e)})
			}
		}
		return nil
	})
	return cmp.Or(err, effect.ErrLost)
}

// answer records a result that no receipt has. Unless it amends one, a result that is there
// already stays, and an attempt that has been fenced records nothing.
func (c *call) answer(ctx context.Context, result tools.Result, amend bool) (tools.Result, error) {
	result = c.journal.Clean(result)
	err := c.Store.Write(ctx, func(tx *store.Tx) error {
		run, _, err := tx.Own(c.owner())
		if err != nil {
			return err
		}
		if record := tx.Call(c.id); record.Result != nil && (!amend || record.Reviewed) {
			result = *record.Result
			return nil
		} else if c.Attempt <= record.Fenced || slices.ContainsFunc(tx.CallEffects(c.id), store.Effect.Open) {
			return effect.ErrLost
		}
		if !amend && c.Call.Class == agent.ClassRead && !c.stored.Reviewed {
			c.emitStart(tx, run)
		}
		if !amend && c.Call.Kind == wire.KindFollow && c.brokeOff {
			result = c.afterBrokenWait(tx, result)
		}
		c.publish(tx, run, result)
		return nil
	})
	return result, err
}

func (c *call) publish(tx *store.Tx, run store.Run, result tools.Result) {
	tx.Answer(run, c.Call, result)
	if c.stored.Reviewed {
		record := tx.Call(c.id)
		record.Reviewed = true
		tx.PutCall(record)
	}
	if c.Call.Kind == wire.KindFollow {
		result.Follow = nil
		result.Order = nil
		if result.Failed {
			result.Follow = c.arguments // the work may still have to be canceled
		}
		tx.Answer(run, followed(c.Call), result)
	}
}

// afterBrokenWait adds a wait's failure to the result of the call that began the work. The failure
// says nothing of the work, so it must not replace that result.
func (c *call) afterBrokenWait(tx *store.Tx, failure tools.Result) tools.Result {
	if begun := tx.Call(followed(c.Call).ID(c.key)).Result; begun != nil {
		failure.Text = begun.Text + "\n\nThe work may still be going on, so do not send it again. Waiting for it failed. " + failure.Text
		failure.Harmless = begun.Harmless
	}
	return failure
}

func (c *call) emitStart(tx *store.Tx, run store.Run) {
	if c.Call.Kind != wire.KindHook && c.Call.Kind != wire.KindFollow {
		tx.Emit(run, agent.EventToolStarted, agent.EventData{Turn: c.Call.Step, ID: c.id, Tool: c.Call.Tool, Text: c.Call.Summary})
	}
}

// lookAround tells the model what a call in the workspace has brought to light: guides to the
// directories that it touched, and jobs that have ended meanwhile.
func (c *call) lookAround(ctx context.Context, result tools.Result) error {
	if c.Call.Kind != wire.KindTool && c.Call.Step > 0 {
		return nil
	}
	touched := append(slices.Sorted(maps.Keys(result.Seen)), result.Changed...)
	if len(touched) > 0 || c.Call.Step == 0 || c.Call.Step == c.record.Compacted[0] {
		if err := c.showGuides(ctx, c.site, c.session, touched); err != nil {
			return err
		}
	}
	if !result.Harmless.Proven() && len(c.plan.Roles) > 0 {
		if err := c.warnOfStaleEvidence(ctx, c.site); err != nil {
			return err
		}
	}
	return c.collectJobs(ctx, c.site, false)
}

func (c *call) followUp(ctx context.Context, result tools.Result) (wire.CallToolOutput, error) {
	var outcome wire.CallToolOutput
	if result.Follow != nil {
		follow := c.Call
		follow.Kind, follow.Class, follow.Concurrent, follow.Summary = wire.KindFollow, agent.ClassRead, false, "wait for "+c.Call.Summary
		if follow.Timeout = time.Minute; c.catalog[follow.Tool].follow != nil {
			follow.Timeout = c.catalog[follow.Tool].follow.Timeout
		}
		outcome.Follow = &follow
	}
	var err error
	if result.Order != nil {
		outcome.Order, err = c.liveOrder(ctx, *result.Order)
	}
	if err == nil && outcome.Follow == nil {
		outcome.Follow, err = c.nextJobInDoubt(ctx, c.Call, result)
	}
	return outcome, err
}

// followed is the model's call whose work a follow waits for.
func followed(follow wire.Call) wire.Call {
	follow.Kind = wire.KindTool
	return follow
}

func followArguments(tx *store.Tx, key string, follow wire.Call) json.RawMessage {
	if result := tx.Call(followed(follow).ID(key)).Result; result != nil {
		return result.Follow
	}
	return nil
}
