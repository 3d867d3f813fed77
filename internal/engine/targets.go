package engine

import (
	"context"
	"errors"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/files"
	"github.com/reckon/reckon/internal/workspace/remote"
)

// fillTarget is the tool for one of a reasoning run's targets. Each target has a call, so that
// rules and people judge each by its own path. Only the last call writes, and it writes them all,
// so a target that is refused ends the run before any is written.
func (r *run) fillTarget(index int) tools.Tool {
	targets := r.plan.Request.Targets
	if index == len(targets)-1 {
		return files.Fill(targets[:index]...)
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

// thenCheckTargets makes the chore that fills a workspace refuse the targets that its files rule
// out. Preflight could not see those files.
func (r *run) thenCheckTargets(tool tools.Tool) tools.Tool {
	prepare := tool.Prepare
	tool.Prepare = func(ctx context.Context, call tools.Call) (tools.Action, error) {
		action, err := prepare(ctx, call)
		fill := action.Do
		action.Do = func(ctx context.Context) (tools.Result, error) {
			result, err := fill(ctx)
			if err != nil || len(r.plan.Request.Targets) == 0 {
				return result, err
			}
			// A clone replaces the directory that the call has open.
			return result, r.atSite(ctx, func(at site) error { return r.checkTargets(ctx, at) })
		}
		return action, err
	}
	return tool
}

func (r *run) checkTargets(ctx context.Context, at site) error {
	_, err := files.Targets(ctx, at.files, r.plan.Request.Targets)
	if err == nil || ctx.Err() != nil || errors.Is(err, remote.ErrUnreachable) || errors.Is(err, agent.ErrSandboxNotFound) {
		return err
	}
	return invalid("%v", err)
}
