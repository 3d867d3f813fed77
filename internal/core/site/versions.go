package site

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/system/disk"
	"github.com/reckon/reckon/internal/workspace/snapshot"
)

// Versions is the other states of a run's workspace: its checkpoints, and its children's copies.
// [snapshot.Vault] has the contracts of the methods that share a name with its own.
type Versions interface {
	TakeAs(ctx context.Context, like string) (string, error)
	Changed(ctx context.Context, from, to string) ([]string, error)
	Patch(ctx context.Context, from, to string) ([]byte, error)
	// Restore puts back the paths that allows accepts.
	Restore(ctx context.Context, to string, allows func(path string) bool) error

	// CopyFor says where the copy of the child with a key belongs.
	CopyFor(key string) string
	Copy(ctx context.Context, dir string) (base string, err error)
	// Lend makes a copy the workspace of a child. It returns [snapshot.ErrTooLarge] if the child
	// has to do without what its parent has in $HOME.
	Lend(ctx context.Context, dir string, child *plan.Plan) error
	HasCopy(ctx context.Context, dir string) (bool, error)
	// TakeCopy records a copy's files, whatever their size.
	TakeCopy(ctx context.Context, dir string) (string, error)
	CopyDiffers(ctx context.Context, dir, base string) (bool, error)
	RemoveCopy(ctx context.Context, dir string) error

	PlanMerge(ctx context.Context, base, theirs string, options snapshot.MergeOptions) (snapshot.Merge, error)
	LeftOut(ctx context.Context, dir, theirs string) ([]string, error)
	Apply(ctx context.Context, m snapshot.Merge) error
	Progress(ctx context.Context, m snapshot.Merge) (snapshot.Progress, error)
}

// Versions implements [Backend].
func (l *Local) Versions(_ context.Context, p *plan.Plan) (Versions, error) {
	if p.Host != l.Host {
		return nil, fmt.Errorf("%w: its workspace is on host %s", task.ErrHandBack, p.Host)
	}
	return localVersions{config: l.Config, vault: l.Vault, plan: p}, CheckUnmoved(p.Root)
}

// localVersions are in the data directory.
type localVersions struct {
	config *config.Config
	vault  *snapshot.Vault
	plan   *plan.Plan
}

func (v localVersions) TakeAs(ctx context.Context, like string) (string, error) {
	return v.vault.TakeAs(ctx, v.plan.Root, like)
}

func (v localVersions) Changed(_ context.Context, from, to string) ([]string, error) {
	return v.vault.Changed(from, to)
}

func (v localVersions) Patch(_ context.Context, from, to string) ([]byte, error) {
	return v.vault.Patch(from, to)
}

func (v localVersions) Restore(ctx context.Context, to string, allows func(string) bool) error {
	return v.vault.RestoreOnly(ctx, v.plan.Root, to, allows)
}

func (v localVersions) CopyFor(key string) string { return v.config.CopyDir(key) }

func (v localVersions) Copy(ctx context.Context, dir string) (string, error) {
	return v.vault.Copy(ctx, v.plan.Root, dir)
}

// Lend gives a child's commands what its parent's have installed. The home is a copy, so that the
// child cannot change what its parent runs. One that is continued keeps the home that it has.
func (v localVersions) Lend(ctx context.Context, dir string, child *plan.Plan) error {
	child.Root = dir
	if !child.RunsCommands() {
		return nil
	}
	return v.vault.CopyHome(ctx, v.config.Dir(config.Homes, v.plan.Session), v.config.Dir(config.Homes, child.Session))
}

func (localVersions) HasCopy(_ context.Context, dir string) (bool, error) {
	_, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (v localVersions) TakeCopy(ctx context.Context, dir string) (string, error) {
	return v.vault.TakeWithLarge(ctx, dir)
}

func (v localVersions) CopyDiffers(ctx context.Context, dir, base string) (bool, error) {
	return v.vault.CopyDiffers(ctx, dir, base)
}

func (localVersions) RemoveCopy(_ context.Context, dir string) error { return disk.RemoveTree(dir) }

func (v localVersions) PlanMerge(ctx context.Context, base, theirs string, options snapshot.MergeOptions) (snapshot.Merge, error) {
	return v.vault.PlanMerge(ctx, v.plan.Root, base, theirs, options)
}

func (v localVersions) LeftOut(ctx context.Context, dir, theirs string) ([]string, error) {
	return v.vault.LeftOut(ctx, v.plan.Root, dir, theirs)
}

func (v localVersions) Apply(ctx context.Context, m snapshot.Merge) error {
	return v.vault.Apply(ctx, v.plan.Root, m)
}

func (v localVersions) Progress(_ context.Context, m snapshot.Merge) (snapshot.Progress, error) {
	return v.vault.Progress(v.plan.Root, m)
}
