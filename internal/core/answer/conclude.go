// Package answer takes a model's answer through all that stands between it and the run's success: the
// output schema, stop hooks, targets, checks and the push. It gives the tools and chores for those.
package answer

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/wire"
)

// Reviewer reviews the answers of one worker's runs.
type Reviewer struct {
	Runs         *run.Keeper
	Catalog      *catalog.Catalog
	Hooks        *hook.Set
	Repositories *site.Repositories
	Secrets      *config.Secrets
	Log          *zap.Logger
}

// Chores returns the calls that a run makes about its answer.
func (rv *Reviewer) Chores() []catalog.Chore {
	return []catalog.Chore{targetChore(), checkChore(), pushChore(rv.Repositories)}
}

// The reasons for which an answer is sent back, each counted by itself. The third is [plan.HookObjection].
const (
	outputObjection = "output"
	checksObjection = "checks"
)

// objection sends an answer back to the model. Once that has been done often enough, the run
// fails with code instead, or goes on if there is none.
type objection struct {
	kind    string
	message string
	code    agent.Code
	// remark is empty unless the objection is to the answer's form.
	remark chat.Remark
}

func (o *objection) Error() string { return o.message }

// review is one answer on its way through the stages.
type review struct {
	reviewer *Reviewer
	run      *run.Run
	step     int
	record   store.Run
	// site is nil if the run has no workspace.
	site site.Site
	// published is set if the answer has been pushed already.
	published bool
	// checked is the files on which every check has passed, once that is known.
	checked *fingerprint
}

// stage is one step of a review.
type stage struct {
	// do returns the calls that must be made before the review goes on.
	do func(*review, context.Context) ([]wire.Call, error)
	// again is set if the review then comes back to this stage, and not to the next.
	again bool
}

// stages are in order. Histories hold their places, so those stay as they are, and 5 is empty.
var stages = []stage{
	0: {do: (*review).checkOutput},
	1: {do: (*review).askStopHooks},
	2: {do: (*review).heedStopHooks},
	3: {do: (*review).fillTargets},
	4: {do: (*review).runChecks},
	6: {do: (*review).judgeChecks, again: true},
	7: {do: (*review).publish},
	8: {do: (*review).recordPush},
}

// Conclude takes an answer through its stages, from the one given, until one needs calls made.
func (rv *Reviewer) Conclude(ctx context.Context, t task.Task, in wire.ConcludeInput) (wire.ConcludeOutput, error) {
	r, err := rv.Runs.Enter(ctx, t, in.Ref)
	if err != nil {
		return wire.ConcludeOutput{}, err
	}
	v := &review{reviewer: rv, run: r, step: in.Step}
	var overtaken bool
	err = r.Store.Read(ctx, func(tx *store.Tx) error {
		v.record = tx.Run(r.Key)
		v.published = tx.Call(v.pushID()).Result != nil
		overtaken = v.record.Step > in.Step || len(tx.Untold(r.Key)) > 0 && !v.published
		return nil
	})
	if err != nil || overtaken {
		return wire.ConcludeOutput{Resume: overtaken}, err
	}
	if r.Plan.Replay != nil {
		return v.concludeReplay(ctx)
	}
	if r.Plan.HasWorkspace() {
		if v.site, err = r.OpenSite(ctx); err != nil {
			return wire.ConcludeOutput{}, err
		}
		defer v.site.Close()
	}
	return v.goOnFrom(ctx, in.Stage)
}

func (v *review) goOnFrom(ctx context.Context, first int) (wire.ConcludeOutput, error) {
	for place := first; place < len(stages); place++ {
		current := stages[place]
		if current.do == nil {
			continue
		}
		calls, err := current.do(v, ctx)
		var sentBack bool
		if o, objected := errors.AsType[*objection](err); objected {
			sentBack, err = v.object(ctx, o)
		}
		switch {
		case err != nil || sentBack:
			return wire.ConcludeOutput{Resume: sentBack}, err
		case len(calls) > 0 && current.again:
			return wire.ConcludeOutput{Calls: calls, Stage: place}, nil
		case len(calls) > 0:
			publishes := calls[0].Kind == wire.KindPush || calls[0].Kind == wire.KindTarget
			return wire.ConcludeOutput{Calls: calls, Stage: place + 1, Last: publishes}, nil
		}
	}
	return wire.ConcludeOutput{}, nil
}

func (v *review) object(ctx context.Context, o *objection) (sentBack bool, err error) {
	// An answer that has been written into the targets can no longer be changed.
	written := o.kind == checksObjection && v.run.Plan.FillsTargets()
	err = v.run.Update(ctx, func(s *run.State) {
		sentBack = !written && s.Run.Patience.Object(o.kind)
		if sentBack {
			s.Remark(fmt.Sprint(o.kind, v.step), o.remark, v.run.Redact(o.message))
		}
	})
	switch {
	case err != nil:
		return false, err
	case !sentBack && o.code != "":
		return false, agent.Errorf(o.code, "%s", text.Ends(o.message, 2<<10))
	}
	return sentBack, nil
}

func (v *review) choreCall(kind wire.Kind, index int, about string) wire.Call {
	return v.reviewer.Catalog.ChoreCall(v.run, v.step, kind, index, about)
}

func (v *review) stopHookCalls() []wire.Call {
	event := agent.HookStop
	if v.run.Plan.Parent != "" {
		event = agent.HookSubagentStop
	}
	return v.run.Plan.HookCalls(v.reviewer.Hooks, v.step, event)
}

func (v *review) askStopHooks(context.Context) ([]wire.Call, error) { return v.stopHookCalls(), nil }

func (v *review) heedStopHooks(ctx context.Context) ([]wire.Call, error) {
	calls := v.stopHookCalls()
	if len(calls) == 0 {
		return nil, nil
	}
	said, err := store.Get(ctx, v.run.Store, func(tx *store.Tx) *tools.Result { return tx.Call(calls[0].ID(v.run.Key)).Result })
	if err == nil && said != nil && said.Failed {
		return nil, &objection{kind: plan.HookObjection, message: "A hook does not let you stop yet: " + said.Text}
	}
	return nil, err
}

// publish describes the targets, records the final state and asks for the push.
func (v *review) publish(ctx context.Context) ([]wire.Call, error) {
	if v.site == nil {
		return nil, nil
	}
	if err := v.describeTargets(ctx); err != nil {
		return nil, err
	}
	err := v.run.RecordFinalState(ctx, v.site)
	pushing := pushes(v.run.Plan, v.record)
	switch {
	case errors.Is(err, store.ErrUnavailable):
		return nil, err
	case err != nil && pushing:
		return nil, agent.Errorf(agent.CodePushFailed, "the changes cannot be collected: %v", err)
	case err != nil:
		v.reviewer.Log.Warn("the workspace's final state was not recorded, so there is no diff", zap.String("run", v.record.ID), v.reviewer.Secrets.LogField(err))
	}
	if err := v.confirmChecked(ctx); err != nil || !pushing {
		return nil, err
	}
	return []wire.Call{v.choreCall(wire.KindPush, 0, v.run.Plan.PushBranch())}, nil
}
