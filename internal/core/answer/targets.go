package answer

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/jobs"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/files"
	"github.com/reckon/reckon/internal/wire"
)

// targetChore writes the answer of a run without tools into its targets.
func targetChore() catalog.Chore {
	return catalog.Chore{
		Kind:   wire.KindTarget,
		Traits: tools.Traits{FilesOnly: true},
		Tool:   fillTarget,
		Arguments: func(p *plan.Plan, call wire.Call, record store.Run) json.RawMessage {
			return plainjson.Must(plan.FileArguments{Path: p.Request.Targets[call.Index], Content: record.Result.Text})
		},
		RuledAs: catalog.RuledLike("write_file"),
		Failure: agent.CodeTargetMissing,
	}
}

// fillTarget is the tool for one target. Each has a call, so that rules and people judge each by its
// own path. Only the last call writes, and it writes them all, so a target that is refused ends the
// run before any is written.
func fillTarget(r *run.Run, call wire.Call) tools.Tool {
	targets := r.Plan.Request.Targets
	if call.Index == len(targets)-1 {
		return files.Fill(targets[:call.Index]...)
	}
	tool := files.Fill()
	tool.Prepare = func(context.Context, tools.Call) (tools.Action, error) {
		return tools.Action{Do: func(context.Context) (tools.Result, error) {
			return tools.Result{
				Text:     "The target is allowed, and is to be written with the last.",
				Harmless: proof.NothingHappened(proof.ReadsOnly),
			}, nil
		}}, nil
	}
	return tool
}

// fillTargets stops the background jobs, so that all that follows sees the final state, and asks for
// the targets to be written.
func (v *review) fillTargets(ctx context.Context) ([]wire.Call, error) {
	if v.site == nil {
		return nil, nil
	}
	if err := jobs.Stop(ctx, v.run, v.site); err != nil {
		return nil, err
	}
	calls, err := jobs.InDoubt(ctx, v.run)
	if err != nil || !v.run.Plan.FillsTargets() {
		return calls, err
	}
	for i, target := range v.run.Plan.Request.Targets {
		calls = append(calls, v.choreCall(wire.KindTarget, i, target))
	}
	return calls, nil
}

// describeTargets puts the targets in the result, and fails the run if one is missing.
func (v *review) describeTargets(ctx context.Context) error {
	var described []agent.File
	for _, target := range v.run.Plan.Request.Targets {
		file, err := files.Describe(ctx, v.site, target)
		if errors.Is(err, fs.ErrNotExist) {
			return agent.Errorf(agent.CodeTargetMissing, "the run ended without writing the target %s", target)
		}
		if err != nil {
			return agent.Errorf(agent.CodeTargetMissing, "target %s: %v", target, err)
		}
		described = append(described, file)
	}
	if len(described) == 0 {
		return nil
	}
	return v.run.Update(ctx, func(s *run.State) { s.Run.Result.Files = described })
}
