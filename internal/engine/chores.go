package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/commands"
	"github.com/reckon/reckon/internal/wire"
)

// Chores are the calls that a run makes for itself, before its first turn and after its last.

type script struct {
	Command string `json:"command"`
}

type fill struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// chore returns the tool behind a call that no model made.
func (r *run) chore(call wire.Call) (entry, error) {
	var tool tools.Tool
	switch call.Kind {
	case wire.KindSandbox:
		tool = r.createSandbox()
	case wire.KindClone:
		tool = r.thenCheckTargets(r.clone())
	case wire.KindSetup:
		tool = commands.Script(true)
	case wire.KindCheck:
		tool = r.check()
	case wire.KindTarget:
		tool = r.fillTarget(call.Index)
	case wire.KindPush:
		tool = r.push()
	case wire.KindJob:
		tool = endJob()
	case wire.KindFollow:
		if _, ofTeam := runTools[call.Tool]; ofTeam {
			return r.childResult(), nil
		}
		if follow := r.catalog[call.Tool].follow; follow != nil {
			return entry{Tool: *follow}, nil
		}
		fallthrough
	default:
		return entry{}, fmt.Errorf("%w: it has no %s for %s", ErrHandBack, call.Kind, call.Tool)
	}
	return entry{Tool: tool}, nil
}

func (c *call) choreArguments() json.RawMessage {
	request, i := c.plan.Request, c.Call.Index
	switch c.Call.Kind {
	case wire.KindSetup:
		return mustJSON(script{request.Workspace.Setup[i]})
	case wire.KindCheck:
		return mustJSON(script{request.Checks[i%len(request.Checks)].Command})
	case wire.KindTarget:
		return mustJSON(fill{request.Targets[i], c.record.Result.Text})
	case wire.KindClone, wire.KindPush:
		return mustJSON(request.Workspace.Git)
	}
	return json.RawMessage("{}")
}

func (r *run) choreCall(step int, kind wire.Kind, index int, about string) wire.Call {
	call := wire.Call{Step: step, Kind: kind, Index: index, Tool: string(kind), Summary: text.Line(r.Redact(string(kind)+": "+about), 160)}
	tool, _ := r.chore(call)
	call.Class, call.Timeout, call.InWorkspace = tool.Class, tool.Timeout, tool.InWorkspace
	return call
}

// workspaceCalls make the workspace ready for the model. A run that is tried again asks anew for
// a sandbox and a clone, since the last answer was a refusal, or may no longer hold.
func (r *run) workspaceCalls(ctx context.Context) (calls []wire.Call, err error) {
	w := r.plan.Request.Workspace
	if w == nil {
		return nil, nil
	}
	var round int
	if r.plan.Sandbox != "" {
		round, err = store.Get(ctx, r.Store, func(tx *store.Tx) (answered int) {
			for tx.Call(wire.Call{Kind: wire.KindSandbox, Index: answered}.ID(r.key)).Result != nil {
				answered++
			}
			return answered
		})
		calls = append(calls, r.choreCall(0, wire.KindSandbox, round, w.Sandbox))
	}
	if w.Git != nil {
		calls = append(calls, r.choreCall(0, wire.KindClone, round, w.Git.URL))
	} else if r.plan.Sandbox != "" {
		calls = append(calls, r.choreCall(0, wire.KindClone, round, "an empty workspace"))
	}
	for i, command := range w.Setup {
		calls = append(calls, r.choreCall(0, wire.KindSetup, i, command))
	}
	return calls, err
}

// choreFailure returns why a chore's result ends the run, or nil.
func choreFailure(call wire.Call, result tools.Result) *agent.Error {
	code, essential := map[wire.Kind]agent.Code{
		wire.KindSandbox: agent.CodeSandboxFailed, wire.KindClone: agent.CodeSetupFailed, wire.KindSetup: agent.CodeSetupFailed,
		wire.KindTarget: agent.CodeTargetMissing, wire.KindPush: agent.CodePushFailed,
	}[call.Kind]
	if !essential || !result.Failed {
		return nil
	}
	return agent.Errorf(code, "%s: %s", call.Summary, text.Ends(result.Text, 2<<10))
}

// repeatable makes a chore that leaves nothing outside the worker's own directories changed,
// and so needs no journal.
func repeatable(name string, do func(context.Context, tools.Call) (tools.Result, error)) tools.Tool {
	tool := tools.Tool{
		Spec: tools.Spec{Class: agent.ClassRead, Timeout: 30 * time.Minute, InWorkspace: true},
		Prepare: tools.Direct(func(ctx context.Context, call tools.Call, _ json.RawMessage) (tools.Result, error) {
			return do(ctx, call)
		}),
	}
	tool.Name = name
	return tool
}
