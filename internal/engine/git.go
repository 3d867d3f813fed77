package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/internal/workspace/remote"
)

func (p *plan) git() *agent.Git {
	if p.Request.Workspace == nil {
		return nil
	}
	return p.Request.Workspace.Git
}

// checkRepository also refuses a local repository that a run could write to, since git would run
// its hooks as the worker.
func (e *Engine) checkRepository(git agent.Git) error {
	if err := gitrepo.Check(e.Config.Git, git); err != nil {
		return err
	}
	location, err := url.Parse(git.URL)
	if err != nil || location.Scheme != "file" {
		return err
	}
	dir, err := filepath.EvalSymlinks(location.Path)
	writable := slices.Concat(e.Config.WorkspaceRoots, e.Config.Commands.Write, []string{e.Config.DataDir})
	if err == nil && slices.ContainsFunc(writable, func(top string) bool { return within(dir, top) || within(top, dir) }) {
		err = fmt.Errorf("the repository %s lies where runs can write; serve it over HTTP, or keep it elsewhere", dir)
	}
	return err
}

// repository opens the worker's copy of the run's repository, with the credential of the moment.
func (r *run) repository(ctx context.Context) (*gitrepo.Repo, error) {
	git := *r.plan.git()
	if err := r.checkRepository(git); err != nil {
		return nil, err
	}
	secret, err := r.credential(ctx, agent.Credential{Scope: r.plan.Request.Scope, Kind: agent.CredentialGit, Name: git.URL})
	// A copy holds what one tenant's credential could fetch.
	dir := r.dir("repositories", text.Digest(r.plan.Request.Scope.Tenant)[:16])
	return gitrepo.Open(dir, r.Config.Git, git.URL, cmp.Or(secret, os.Getenv(r.Config.Git.TokenEnv))), err
}

// clone fills the session's workspace, the first time.
func (r *run) clone() tools.Tool {
	return repeatable("clone", func(ctx context.Context, call tools.Call) (tools.Result, error) {
		sandbox, isRemote := call.Files.(*remote.Workspace)
		if r.plan.git() == nil {
			return tools.Result{Text: "The workspace is ready."}, sandbox.Baseline(ctx)
		}
		repo, err := r.repository(ctx)
		if err != nil {
			return tools.Result{}, err
		}
		base, err := r.pinBase(ctx, repo, call.Files)
		if err != nil {
			return tools.Result{}, err
		}
		if !isRemote {
			return tools.Result{Text: base}, repo.Checkout(ctx, base, r.plan.Root)
		}
		bundle, writer := io.Pipe()
		defer bundle.Close()
		go func() { writer.CloseWithError(repo.Bundle(ctx, base, writer)) }()
		if err := sandbox.Seed(ctx, bundle, base); err != nil {
			return tools.Result{}, err
		}
		return tools.Result{Text: base}, sandbox.Baseline(ctx)
	})
}

// pinBase returns the commit that the session works from. Its first clone chooses that, and a
// workspace that replaces a lost one starts from what the session last pushed.
func (r *run) pinBase(ctx context.Context, repo *gitrepo.Repo, files workspace.Files) (string, error) {
	git := r.plan.git()
	_, session, err := r.record(ctx)
	if err != nil {
		return "", err
	}
	if session.Origin != "" && session.Origin != git.URL {
		return "", invalid("the session's workspace is a clone of %s; use another session for %s", session.Origin, git.URL)
	}
	present, err := files.List(ctx, ".")
	if err != nil {
		return "", err
	}
	var pushed string
	if len(present) == 0 {
		if pushed, err = r.lastPushed(ctx, ""); err != nil {
			return "", err
		}
	} else if session.Origin == "" {
		return "", invalid("the session's workspace has files already; use another session for a clone of %s", git.URL)
	}
	base, err := repo.Fetch(ctx, cmp.Or(pushed, session.Base, git.Ref))
	if err != nil {
		return "", err
	}
	err = r.change(ctx, func(s *state) error {
		base = cmp.Or(pushed, s.session.Base, base)
		s.session.Origin, s.session.Base, s.run.Result.Git = git.URL, base, &agent.GitResult{Base: base}
		return nil
	})
	return base, err
}

// lastPushed returns the commit that the session last pushed to a branch, or with "" to any.
func (r *run) lastPushed(ctx context.Context, branch string) (commit string, err error) {
	pushes, err := store.Get(ctx, r.Store, func(tx *store.Tx) []store.Effect { return tx.Pushes(r.plan.Session) })
	for _, push := range pushes {
		var to agent.Git
		if json.Unmarshal(push.Arguments, &to) == nil && (branch == "" || to.Push == branch) {
			err = json.Unmarshal(push.Intent, &commit)
			break
		}
	}
	return commit, err
}

// patch returns the changes to a cloned or remote workspace.
func (r *run) patch(ctx context.Context, at site, base string) ([]byte, error) {
	// git would wait for ever on a FIFO that a model has named .gitignore.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if at.remote != nil {
		return at.remote.Patch(ctx)
	}
	repo, err := r.repository(ctx)
	if err != nil {
		return nil, err
	}
	return repo.Patch(ctx, base, r.plan.Root)
}
