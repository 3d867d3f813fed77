package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/files"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
)

// The reasons for which an answer is sent back, each counted by itself.
const (
	objectionOutput = "output"
	objectionHook   = "hook"
	objectionChecks = "checks"
)

// objection sends an answer back to the model. Once that has been done often enough, the run
// fails with code instead, or goes on if there is none.
type objection struct {
	kind, message string
	code          agent.Code
}

func (o *objection) Error() string { return o.message }

// review is an answer on its way through the stages of [Engine.Conclude].
type review struct {
	*run
	step   int
	record store.Run
	site   site
	// published is set if the answer has been pushed already.
	published bool
	// checked is the files on which every check has passed, once that is known.
	checked *fingerprint
}

// stage is one step of a review. It returns the calls that must be made before the review goes on.
type stage func(context.Context) ([]wire.Call, error)

// judgingStage is the place of [review.judgeChecks] among the stages. The review comes back to it
// after each rerun of a check.
const judgingStage = 6

// Conclude takes an answer through its stages, from the one given, until one needs calls made.
func (e *Engine) Conclude(ctx context.Context, task Task, in wire.ConcludeInput) (wire.ConcludeOutput, error) {
	r, err := e.enter(ctx, task, in.Ref)
	if err != nil {
		return wire.ConcludeOutput{}, err
	}
	v := &review{run: r, step: in.Step}
	var more bool
	err = e.Store.Read(ctx, func(tx *store.Tx) error {
		v.record, _ = tx.Run(r.key)
		v.published = tx.Call(wire.Call{Step: in.Step, Kind: wire.KindPush}.ID(r.key)).Result != nil
		more = v.record.Step > in.Step || len(tx.Untold(r.key)) > 0 && !v.published
		return nil
	})
	if err != nil || more {
		return wire.ConcludeOutput{Resume: more}, err
	}
	if r.plan.hasWorkspace() {
		if v.site, err = r.openSite(ctx); err != nil {
			return wire.ConcludeOutput{}, err
		}
		defer v.site.close()
	}
	// Histories hold the stages' places, so those stay as they are, and one is empty.
	stages := []stage{
		v.checkOutput, v.askStopHooks, v.heedStopHooks, v.fillTargets, v.runChecks,
		judgingStage: v.judgeChecks, v.publish, v.recordPush,
	}
	for place := in.Stage; place < len(stages); place++ {
		if stages[place] == nil {
			continue
		}
		calls, err := stages[place](ctx)
		if o, objected := errors.AsType[*objection](err); objected {
			if more, err = v.object(ctx, o); more {
				return wire.ConcludeOutput{Resume: true}, err
			}
		}
		if err != nil {
			return wire.ConcludeOutput{}, err
		}
		if len(calls) > 0 && place == judgingStage {
			return wire.ConcludeOutput{Calls: calls, Stage: place}, nil
		}
		if len(calls) > 0 {
			last := calls[0].Kind == wire.KindPush || calls[0].Kind == wire.KindTarget
			return wire.ConcludeOutput{Calls: calls, Stage: place + 1, Last: last}, nil
		}
	}
	return wire.ConcludeOutput{}, nil
}

func (v *review) object(ctx context.Context, o *objection) (again bool, err error) {
	err = v.change(ctx, func(s *state) error {
		// An answer that has been written into the targets can no longer be changed.
		written := o.kind == objectionChecks && v.plan.fillsTargets()
		if again = !written && s.run.Patience.Object(o.kind); again {
			s.tell(fmt.Sprint(o.kind, v.step), v.Redact(o.message))
		}
		return nil
	})
	if err == nil && !again && o.code != "" {
		err = agent.Errorf(o.code, "%s", text.Ends(o.message, 2<<10))
	}
	return again && err == nil, err
}

// results returns what the calls came to. One that was never made has the zero result.
func (v *review) results(ctx context.Context, calls []wire.Call) ([]*tools.Result, error) {
	return store.Get(ctx, v.Store, func(tx *store.Tx) (results []*tools.Result) {
		for _, call := range calls {
			results = append(results, tx.Call(call.ID(v.key)).Result)
		}
		return results
	})
}

func (v *review) checkOutput(ctx context.Context) ([]wire.Call, error) {
	if len(v.plan.Request.OutputSchema) == 0 || v.record.Result.Output != nil {
		return nil, nil
	}
	err := v.acceptOutput(ctx, v.site.files, unfenced(v.record.Result.Text))
	if err == nil || errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrEnded) {
		return nil, err
	}
	message := fmt.Sprintf("Your answer was not accepted: %v. Answer again with only the JSON.", err)
	if _, offered := v.plan.spec(submitResult); offered {
		message = "No valid result has been submitted. Call submit_result with arguments that match its schema."
	}
	return nil, &objection{objectionOutput, message, agent.CodeOutputInvalid}
}

func (v *review) askStopHooks(context.Context) ([]wire.Call, error) {
	if v.plan.Parent != "" {
		return v.hookCalls(v.step, agent.HookSubagentStop), nil
	}
	return v.hookCalls(v.step, agent.HookStop), nil
}

func (v *review) heedStopHooks(ctx context.Context) ([]wire.Call, error) {
	calls, _ := v.askStopHooks(ctx)
	if len(calls) == 0 {
		return nil, nil
	}
	results, err := v.results(ctx, calls)
	if err == nil && results[0] != nil && results[0].Failed {
		err = &objection{kind: objectionHook, message: "A hook does not let you stop yet: " + results[0].Text}
	}
	return nil, err
}

func (p *plan) fillsTargets() bool {
	return p.Request.Tools.Profile == agent.ProfileReasoning && len(p.Request.Targets) > 0
}

// fillTargets stops the background jobs, so that all that follows sees the final state, and
// writes the answer of a run without tools into its targets.
func (v *review) fillTargets(ctx context.Context) (calls []wire.Call, err error) {
	if !v.plan.hasWorkspace() {
		return nil, nil
	}
	if v.plan.fillsTargets() {
		for i, target := range v.plan.Request.Targets {
			calls = append(calls, v.choreCall(v.step, wire.KindTarget, i, target))
		}
	}
	inDoubt, err := v.stopJobs(ctx, v.site)
	return append(inDoubt, calls...), err
}

// publish describes the targets, records the final state and asks for the push.
func (v *review) publish(ctx context.Context) ([]wire.Call, error) {
	if !v.plan.hasWorkspace() {
		return nil, nil
	}
	var described []agent.File
	for _, target := range v.plan.Request.Targets {
		file, err := files.Describe(ctx, v.site.files, target)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, agent.Errorf(agent.CodeTargetMissing, "the run ended without writing the target %s", target)
		} else if err != nil {
			return nil, agent.Errorf(agent.CodeTargetMissing, "target %s: %v", target, err)
		}
		described = append(described, file)
	}
	if len(described) > 0 {
		if err := v.change(ctx, func(s *state) error { s.run.Result.Files = described; return nil }); err != nil {
			return nil, err
		}
	}
	err := v.recordFinalState(ctx, v.site)
	pushes := v.plan.pushes(v.record)
	switch {
	case errors.Is(err, store.ErrUnavailable):
		return nil, err
	case err != nil && pushes:
		return nil, agent.Errorf(agent.CodePushFailed, "the changes cannot be collected: %v", err)
	case err != nil:
		v.Log.Warn("the workspace's final state was not recorded, so there is no diff", zap.String("run", v.record.ID), zap.String("error", v.Redact(err.Error())))
	}
	if err := v.confirmChecked(ctx); err != nil || !pushes {
		return nil, err
	}
	return []wire.Call{v.choreCall(v.step, wire.KindPush, 0, v.plan.git().Push)}, nil
}

// pushes reports whether a run's changes are to be pushed.
func (p *plan) pushes(record store.Run) bool {
	return p.git() != nil && p.git().Push != "" && !record.Planning
}

func (v *review) recordPush(ctx context.Context) ([]wire.Call, error) {
	if git := v.plan.git(); git == nil || git.Push == "" {
		return nil, nil
	}
	return nil, v.change(ctx, func(s *state) error {
		if push, made := s.Effect(wire.Call{Step: v.step, Kind: wire.KindPush}.ID(v.key)); made {
			s.run.Result.Git.Branch = v.plan.git().Push
			return json.Unmarshal(push.Intent, &s.run.Result.Git.Head)
		}
		return nil
	})
}

// recordFinalState keeps what diff, get and rewind need once the run is over.
func (r *run) recordFinalState(ctx context.Context, at site) error {
	record, session, err := r.record(ctx)
	if err != nil {
		return err
	}
	last, patch, kept := "", "", map[string]string{}
	if record.First != "" {
		if last, err = r.checkpoint(ctx); err != nil {
			return err
		}
	}
	if r.plan.Parent == "" && (at.remote != nil || record.Result.Git != nil) {
		changes, err := r.patch(ctx, at, session.Base)
		if err != nil {
			return err
		}
		if patch, err = r.keep(ctx, changes); err != nil {
			return err
		}
	}
	for _, target := range r.plan.Request.Targets {
		if at.remote == nil {
			break
		}
		if content, unread := workspace.ReadFile(ctx, at.files, target, store.MaxArtifactBytes); unread == nil {
			if kept[target], err = r.keep(ctx, content); err != nil {
				return err
			}
		}
	}
	if last == "" && patch == "" {
		return nil
	}
	return r.change(ctx, func(s *state) error {
		s.run.Last, s.run.Patch, s.run.Kept = last, patch, kept
		return nil
	})
}
