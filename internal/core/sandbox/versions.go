package sandbox

import (
	"context"
	"errors"

	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace/remote"
	"github.com/reckon/reckon/internal/workspace/snapshot"
)

// Versions implements [site.Backend]. They are in the sandbox, and end with it.
func (m *Manager) Versions(ctx context.Context, p *plan.Plan) (site.Versions, error) {
	opened, err := m.open(ctx, p)
	if err != nil {
		return nil, err
	}
	return versions{&snapshot.Remote{Workspace: opened}}, nil
}

type versions struct{ *snapshot.Remote }

func (versions) CopyFor(key string) string { return remote.CopyPath(text.Digest(key)[:24]) }

// Lend copies no home, since all who work in a sandbox share its user's.
func (versions) Lend(_ context.Context, dir string, child *plan.Plan) error {
	child.Copy = dir
	return nil
}

func (v versions) HasCopy(ctx context.Context, dir string) (bool, error) {
	return v.Workspace.HasCopy(ctx, dir)
}

func (v versions) RemoveCopy(ctx context.Context, dir string) error {
	return v.Workspace.RemoveCopy(ctx, dir)
}

// Checkpoint makes none of a workspace that is over the limits, or for which the disk lacks room.
func (s remoteSite) Checkpoint(ctx context.Context) (string, error) {
	snapshots := snapshot.Remote{Workspace: s.Workspace}
	id, err := snapshots.Take(ctx)
	if errors.Is(err, snapshot.ErrTooLarge) || errors.Is(err, remote.ErrCannotKeep) {
		return "", nil
	}
	return id, err
}
