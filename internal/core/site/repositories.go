package site

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
)

// Repositories is the worker's own copies of the git repositories that runs clone and push to.
type Repositories struct {
	Config  *config.Config
	Secrets *config.Secrets
}

// Check refuses a repository that the configuration does not allow. It also refuses a local one
// that a run could write to, since git would run its hooks as the worker.
func (r *Repositories) Check(git agent.Git) error {
	if err := gitrepo.Check(r.Config.Git, git); err != nil {
		return err
	}
	location, err := url.Parse(git.URL)
	if err != nil || location.Scheme != "file" {
		return err
	}
	dir, err := filepath.EvalSymlinks(location.Path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(r.Config.WrittenByRuns(), func(top string) bool { return workspace.Overlap(dir, top) }) {
		return fmt.Errorf("the repository %s lies where runs can write; serve it over HTTP, or keep it elsewhere", dir)
	}
	return nil
}

// Open opens the copy of a run's repository, with the credential of the moment.
func (r *Repositories) Open(ctx context.Context, p *plan.Plan) (*gitrepo.Repo, error) {
	git := *p.Git()
	if err := r.Check(git); err != nil {
		return nil, err
	}
	secret, err := r.Secrets.Credential(ctx, agent.Credential{Scope: p.Request.Scope, Kind: agent.CredentialGit, Name: git.URL})
	if err != nil {
		return nil, err
	}
	dir := r.Config.RepositoryDir(p.Request.Scope.Tenant)
	return gitrepo.Open(dir, r.Config.Git, git.URL, cmp.Or(secret, os.Getenv(r.Config.Git.TokenEnv))), nil
}
