package run

import (
	"context"
	"encoding/json"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

// OpenSite opens the run's workspace.
func (r *Run) OpenSite(ctx context.Context) (site.Site, error) {
	return r.keeper.sites.For(r.Plan).Open(ctx, r.Plan)
}

// Versions reaches the checkpoints and the copies of the run's workspace.
func (r *Run) Versions(ctx context.Context) (site.Versions, error) {
	return r.keeper.sites.For(r.Plan).Versions(ctx, r.Plan)
}

// AtSite opens the workspace for the length of one function.
func (r *Run) AtSite(ctx context.Context, do func(site.Site) error) error {
	opened, err := r.OpenSite(ctx)
	if err != nil {
		return err
	}
	defer opened.Close()
	return do(opened)
}

// Confinement says what restricts the run's commands.
func (r *Run) Confinement() site.Confinement { return r.keeper.sites.For(r.Plan).Confinement(r.Plan) }

// InDataDir reports whether the workspace is one that the worker has made on this host.
func (r *Run) InDataDir() bool {
	return r.Plan.Host == r.keeper.host && workspace.Within(r.Plan.Root, r.keeper.config.DataDir)
}

// Readable returns those of the workspace's files that the worker may show the model unasked. A rule
// on a path must also hold where no call names the file: in a guide, a skill and a citation.
func (r *Run) Readable(all workspace.Files) workspace.Files {
	return Screened(all, policy.NewScreen(r.Rules(), "read_file", nil))
}

// Screened returns the files that a screen does not hide.
func Screened(all workspace.Files, screen policy.Screen) workspace.Files {
	if screen.Empty() {
		return all
	}
	return &workspace.Screened{Files: all, Hides: screen.Hides}
}

// RecordFinalState keeps what diff, get, rewind and a parent need once the run is over.
func (r *Run) RecordFinalState(ctx context.Context, at site.Site) error {
	if err := r.compareCopy(ctx); err != nil {
		return err
	}
	record, err := r.Record(ctx)
	if err != nil {
		return err
	}
	var last string
	if record.First != "" {
		if last, err = at.Checkpoint(ctx); err != nil {
			return err
		}
	}
	outputs, err := r.KeepOutputs(ctx, at, record)
	if err != nil || last == "" && outputs.Patch == "" {
		return err
	}
	return r.Update(ctx, func(s *State) {
		s.Run.Last = last
		s.Run.Patch = outputs.Patch
		s.Run.Kept = outputs.Targets
	})
}

// Outputs names the artifacts that outlive a run's workspace.
type Outputs struct {
	Patch string
	// Targets are by path.
	Targets map[string]string
}

// KeepOutputs saves the run's patch and targets as they are now.
func (r *Run) KeepOutputs(ctx context.Context, at site.Site, record store.Run) (outputs Outputs, err error) {
	outputs.Targets, err = r.KeepTargets(ctx, at)
	if err != nil || !r.HasBase(record) {
		return outputs, err
	}
	changes, err := r.Patch(ctx, at)
	if err != nil {
		return outputs, err
	}
	outputs.Patch, err = r.PutArtifact(ctx, changes)
	return outputs, err
}

// HasBase reports whether the run's workspace has been filled, so that its changes make a patch.
// A child's never has: it begins with its parent's changes.
func (r *Run) HasBase(record store.Run) bool {
	return r.Plan.Parent == "" && (r.Plan.Sandbox != "" || record.Result.Git != nil)
}

// Patch returns the changes to a workspace that has a base.
func (r *Run) Patch(ctx context.Context, at site.Site) ([]byte, error) {
	session, err := r.Session(ctx)
	if err != nil {
		return nil, err
	}
	return at.Patch(ctx, session.Base)
}

// KeepTargets saves as artifacts the targets that are on no host, and so go when the workspace does.
func (r *Run) KeepTargets(ctx context.Context, at site.Site) (map[string]string, error) {
	if r.Plan.Host != "" {
		return nil, nil
	}
	kept := map[string]string{}
	for _, target := range r.Plan.Request.Targets {
		content, err := workspace.ReadFile(ctx, at, target, store.MaxArtifactBytes)
		if err != nil {
			continue // the run has not written it, or it is too large to keep
		}
		if kept[target], err = r.PutArtifact(ctx, content); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// LastPushed returns the commit that the session last pushed to a branch, or with "" to any.
func (r *Run) LastPushed(ctx context.Context, branch string) (string, error) {
	pushes, err := store.Get(ctx, r.Store, func(tx *store.Tx) []store.Effect { return tx.Pushes(r.Plan.Session) })
	if err != nil {
		return "", err
	}
	for _, push := range pushes {
		var to agent.Git
		if json.Unmarshal(push.Arguments, &to) == nil && (branch == "" || to.Push == branch) {
			var commit string
			err := json.Unmarshal(push.Intent, &commit)
			return commit, err
		}
	}
	return "", nil
}
