// Package site is the seam between a run and its workspace. Each kind of workspace is a [Backend]:
// the directory on this host is here, and the remote sandbox is in package sandbox.
package site

import (
	"context"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/internal/workspace/job"
)

// Site is a run's workspace, opened. Its users cannot tell where it is.
type Site interface {
	workspace.Files
	job.Runner
	// ReadingOnly returns a runner whose commands cannot write, as far as the site can see to that.
	ReadingOnly() job.Runner
	// Checkpoint records the files so that they can be put back. It returns "" where they cannot be.
	Checkpoint(ctx context.Context) (string, error)
	// Digest identifies the content of the files that are not ignored. It is "" if they are too many.
	Digest(ctx context.Context) (string, error)
	// Fill gives an empty workspace the files of a commit. With no repository, it only notes that
	// later patches start from nothing.
	Fill(ctx context.Context, from *gitrepo.Repo, commit string) error
	// Patch returns the changes since the workspace was filled, with the commit base.
	Patch(ctx context.Context, base string) ([]byte, error)
	Close() error
}

// Importer is offered by a [Site] whose commands cannot see the worker's files.
type Importer interface {
	// Import unpacks a tar archive outside the workspace, and returns its directory. It can be repeated.
	Import(ctx context.Context, name string, archive []byte) (string, error)
	// Imports returns the directory that has all of those, for reading.
	Imports() workspace.Files
}

// Backend is one kind of workspace.
type Backend interface {
	// Serves reports whether a request asks for this kind.
	Serves(agent.Workspace) bool
	// Home returns the host on which the run must be planned, or "" if any will do.
	Home(context.Context, *plan.Plan) (string, error)
	// Plan checks the request's workspace, and notes in the plan where it is and what may be written.
	Plan(context.Context, *plan.Plan) error
	// Confinement says what restricts the run's commands.
	Confinement(*plan.Plan) Confinement
	// CheckCommands returns why commands could not start as the plan needs them to, or nil.
	CheckCommands(*plan.Plan) error
	// Open returns [task.ErrHandBack] if only another worker can reach the workspace.
	Open(context.Context, *plan.Plan) (Site, error)
	// Versions reaches the workspace's checkpoints and copies. It fails as Open does.
	Versions(context.Context, *plan.Plan) (Versions, error)
	// Release is called, perhaps more than once, when the run has ended.
	Release(context.Context, *plan.Plan) error
}

// Confinement is what restricts a run's commands. The zero value means that they write only where
// the plan lets them.
type Confinement struct {
	// Lacking says why they do not.
	Lacking string
	// HoldsToWriteSet is set if, for all that, a run that has a write-set is held to it or refused.
	HoldsToWriteSet bool
	// Exposure says how they could harm the worker's host, if its operator has not agreed to that.
	Exposure string
	// Guarantees names those of package confine that hold.
	Guarantees []string
}

// Backends is the worker's kinds of workspace.
type Backends struct{ all []Backend }

// Add offers more kinds. The first that serves a request has it.
func (b *Backends) Add(backends ...Backend) { b.all = append(b.all, backends...) }

// For returns the kind that a run has, or asks for.
func (b *Backends) For(p *plan.Plan) Backend {
	if asked := p.Request.Workspace; asked != nil {
		for _, backend := range b.all {
			if backend.Serves(*asked) {
				return backend
			}
		}
	}
	return none{}
}

// none stands in where a run has no workspace.
type none struct{}

func (none) Serves(agent.Workspace) bool                      { return false }
func (none) Home(context.Context, *plan.Plan) (string, error) { return "", nil }
func (none) Plan(context.Context, *plan.Plan) error           { return nil }
func (none) CheckCommands(*plan.Plan) error                   { return nil }
func (none) Release(context.Context, *plan.Plan) error        { return nil }

func (none) Confinement(*plan.Plan) Confinement {
	return Confinement{Lacking: "the run has no workspace"}
}

func (none) Open(context.Context, *plan.Plan) (Site, error) {
	return nil, errors.New("the run has no workspace")
}

func (none) Versions(context.Context, *plan.Plan) (Versions, error) {
	return nil, errors.New("the run has no workspace")
}

// PatchTimeout bounds [Site.Patch]: git would wait for ever on a FIFO that a model has named .gitignore.
const PatchTimeout = 2 * time.Minute
