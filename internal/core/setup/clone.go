package setup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/files"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/internal/workspace/remote"
)

// clone fills the session's workspace, the first time. It changes nothing outside the worker's own
// directories and sandboxes, and so is a read, which needs no journal.
func (s *Setup) clone(r *run.Run, _ wire.Call) tools.Tool {
	return tools.Tool{
		Spec: tools.Spec{Definition: chat.Definition{Name: "clone"}, Class: agent.ClassRead, Timeout: 30 * time.Minute, InWorkspace: true},
		Prepare: tools.Direct(func(ctx context.Context, _ tools.Call, _ json.RawMessage) (tools.Result, error) {
			var result tools.Result
			err := r.AtSite(ctx, func(at site.Site) (err error) {
				result, err = s.fill(ctx, r, at)
				return err
			})
			if err == nil && r.Plan.AwaitsSkills {
				err = s.findSkills(ctx, r)
			}
			if err != nil || len(r.Plan.Request.Targets) == 0 {
				return result, err
			}
			// A clone replaces the directory that was open.
			return result, r.AtSite(ctx, func(at site.Site) error { return checkTargets(ctx, at, r.Plan.Request.Targets) })
		}),
	}
}

func (s *Setup) fill(ctx context.Context, r *run.Run, at site.Site) (tools.Result, error) {
	if r.Plan.Git() == nil {
		return tools.Result{Text: "The workspace is ready."}, at.Fill(ctx, nil, "")
	}
	repo, err := s.Repositories.Open(ctx, r.Plan)
	if err != nil {
		return tools.Result{}, err
	}
	base, err := pinBase(ctx, r, repo, at)
	if err != nil {
		return tools.Result{}, err
	}
	return tools.Result{Text: base}, at.Fill(ctx, repo, base)
}

func (s *Setup) findSkills(ctx context.Context, r *run.Run) error {
	complete, err := s.Skills.Complete(ctx, r)
	if err != nil {
		return err
	}
	return r.CompletePlan(ctx, complete)
}

// pinBase returns the commit that the session works from. Its first clone chooses that, and a
// workspace that replaces a lost one starts from what the session last pushed.
func pinBase(ctx context.Context, r *run.Run, repo *gitrepo.Repo, at site.Site) (string, error) {
	git := r.Plan.Git()
	session, err := r.Session(ctx)
	if err != nil {
		return "", err
	}
	if session.Origin != "" && session.Origin != git.URL {
		return "", plan.Invalid("the session's workspace is a clone of %s; use another session for %s", session.Origin, git.URL)
	}
	present, err := at.List(ctx, ".")
	if err != nil {
		return "", err
	}
	if len(present) > 0 && session.Origin == "" {
		return "", plan.Invalid("the session's workspace has files already; use another session for a clone of %s", git.URL)
	}
	var pushed string
	if len(present) == 0 {
		if pushed, err = r.LastPushed(ctx, ""); err != nil {
			return "", err
		}
	}
	base, err := repo.Fetch(ctx, cmp.Or(pushed, session.Base, git.Ref))
	if err != nil {
		return "", err
	}
	err = r.Update(ctx, func(s *run.State) {
		base = cmp.Or(pushed, s.Session.Base, base)
		s.Session.Origin = git.URL
		s.Session.Base = base
		s.Run.Result.Git = &agent.GitResult{Base: base}
	})
	return base, err
}

// checkTargets refuses the targets that the workspace's files rule out. Preflight could not see those.
func checkTargets(ctx context.Context, at site.Site, targets []string) error {
	_, err := files.Targets(ctx, at, targets)
	if err == nil || ctx.Err() != nil || errors.Is(err, remote.ErrUnreachable) || errors.Is(err, agent.ErrSandboxNotFound) {
		return err
	}
	return plan.Invalid("%v", err)
}
