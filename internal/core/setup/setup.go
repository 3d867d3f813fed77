// Package setup readies a workspace before the model's first turn: it gives the chores that fill it
// from a repository and that run the request's setup commands.
package setup

import (
	"context"
	"encoding/json"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/skills"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/commands"
	"github.com/reckon/reckon/internal/wire"
)

// Setup readies workspaces.
type Setup struct {
	Catalog      *catalog.Catalog
	Repositories *site.Repositories
	Skills       skills.Finder
}

// Chores returns the clone and the setup command.
func (s *Setup) Chores() []catalog.Chore {
	return []catalog.Chore{{
		Kind:      wire.KindClone,
		Tool:      s.clone,
		Arguments: catalog.GitArguments,
		Failure:   agent.CodeSetupFailed,
	}, {
		Kind:   wire.KindSetup,
		Traits: tools.Traits{Command: true},
		Tool:   func(*run.Run, wire.Call) tools.Tool { return commands.Script(true) },
		Arguments: func(p *plan.Plan, call wire.Call, _ store.Run) json.RawMessage {
			return catalog.CommandArguments(p.Request.Workspace.Setup[call.Index])
		},
		RuledAs:        catalog.RuledLike("run_command"),
		BeforePlanning: true,
		Failure:        agent.CodeSetupFailed,
	}}
}

// Calls returns the calls that make a run's workspace ready. A run that is tried again asks anew for
// a sandbox and a clone, since the last answer was a refusal, or may no longer hold.
func (s *Setup) Calls(ctx context.Context, r *run.Run) ([]wire.Call, error) {
	asked := r.Plan.Request.Workspace
	if asked == nil {
		return nil, nil
	}
	var calls []wire.Call
	var round int
	var source string
	if r.Plan.Sandbox != "" {
		var err error
		if round, err = sandboxesAsked(ctx, r); err != nil {
			return nil, err
		}
		calls = append(calls, s.Catalog.ChoreCall(r, 0, wire.KindSandbox, round, asked.Sandbox))
		source = "an empty workspace"
	}
	if asked.Git != nil {
		source = asked.Git.URL
	}
	if source != "" {
		calls = append(calls, s.Catalog.ChoreCall(r, 0, wire.KindClone, round, source))
	}
	for i, command := range asked.Setup {
		calls = append(calls, s.Catalog.ChoreCall(r, 0, wire.KindSetup, i, command))
	}
	return calls, nil
}

func sandboxesAsked(ctx context.Context, r *run.Run) (int, error) {
	return store.Get(ctx, r.Store, func(tx *store.Tx) (answered int) {
		for tx.Call(wire.Call{Kind: wire.KindSandbox, Index: answered}.ID(r.Key)).Result != nil {
			answered++
		}
		return answered
	})
}
