package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/snapshot"
)

// maxFileBytes is the largest file that a client can fetch through Temporal.
const maxFileBytes = 64 << 20

// cut makes a chunk of data, which begins at from and has one byte too many if more follows.
func cut(data []byte, from wire.Position) wire.Chunk {
	if len(data) <= pageBytes {
		return wire.Chunk{Data: data}
	}
	from.Offset += pageBytes
	return wire.Chunk{Data: data[:pageBytes], Next: &from}
}

// ReadArtifact returns part of an artifact of the run's session.
func (a *Admin) ReadArtifact(ctx context.Context, c Caller, in wire.ReadInput) (wire.Chunk, error) {
	record, err := a.findRun(ctx, c, in.Run)
	if err != nil {
		return wire.Chunk{}, err
	}
	return a.artifactChunk(ctx, record, in.Name, in.From)
}

func (a *Admin) artifactChunk(ctx context.Context, record store.Run, id string, from wire.Position) (chunk wire.Chunk, err error) {
	err = a.Store.Read(ctx, func(tx *store.Tx) error {
		data, found := tx.FindArtifactPart(record.Session, id, from.Offset, pageBytes+1)
		if !found {
			return agent.Errorf(agent.CodeNotFound, "the session of run %s has no artifact %q", record.ID, id)
		}
		chunk = cut(data, wire.Position{Version: id, Offset: from.Offset})
		return nil
	})
	return chunk, err
}

// visitWithWorkspace loads a run that has one.
func (a *Admin) visitWithWorkspace(ctx context.Context, c Caller, name wire.RunName) (*run.Run, store.Run, error) {
	record, err := a.findRun(ctx, c, name)
	if err != nil {
		return nil, record, err
	}
	r, err := a.Runs.Visit(ctx, record.Key)
	if err == nil && !r.Plan.HasWorkspace() {
		err = agent.Errorf(agent.CodeNotFound, "run %s has no workspace", record.ID)
	}
	return r, record, err
}

// ReadFile returns part of a file: a sandbox's target as the run left it, and any other as it is.
func (a *Admin) ReadFile(ctx context.Context, c Caller, in wire.ReadInput) (wire.Chunk, error) {
	r, record, err := a.visitWithWorkspace(ctx, c, in.Run)
	if err != nil {
		return wire.Chunk{}, err
	}
	name, err := workspace.Clean(cmp.Or(r.Plan.Root, "/"), in.Name)
	if err != nil {
		return wire.Chunk{}, plan.Invalid("%q: %v", in.Name, err)
	}
	if id, kept := record.Kept[name]; kept {
		return a.artifactChunk(ctx, record, id, in.From)
	}
	if err := a.mustBeOn(ctx, r.Plan.Host); err != nil {
		return wire.Chunk{}, err
	}
	var chunk wire.Chunk
	err = r.AtSite(ctx, func(at site.Site) (err error) {
		chunk, err = fileChunk(ctx, at, name, in.From)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ENAMETOOLONG):
			return agent.Errorf(agent.CodeNotFound, "the workspace of run %s has no file %q", record.ID, name)
		case errors.Is(err, workspace.ErrOutside), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ELOOP):
			return plan.Invalid("%q: %v", name, err)
		}
		return err
	})
	return chunk, err
}

func fileChunk(ctx context.Context, at workspace.Files, name string, from wire.Position) (wire.Chunk, error) {
	name, err := at.Resolve(ctx, name)
	if err != nil {
		return wire.Chunk{}, err
	}
	info, err := at.Stat(ctx, name)
	version := fmt.Sprint(info.Size, info.ModTime.UnixNano())
	switch {
	case err != nil:
		return wire.Chunk{}, err
	case !info.Mode.IsRegular():
		return wire.Chunk{}, plan.Invalid("%q is not a regular file", name)
	case info.Size > maxFileBytes:
		return wire.Chunk{}, plan.Invalid("%q is %d bytes, over the limit of 64 MiB", name, info.Size)
	case cmp.Or(from.Version, version) != version:
		return wire.Chunk{}, agent.Errorf(agent.CodeConflict, "%q changed while it was being read", name)
	}
	file, err := at.Open(ctx, name)
	if err != nil {
		return wire.Chunk{}, err
	}
	defer file.Close()
	if seeker, seeks := file.(io.Seeker); seeks {
		_, err = seeker.Seek(int64(from.Offset), io.SeekStart)
	} else {
		_, err = io.CopyN(io.Discard, file, int64(from.Offset)) // a sandbox's file is a download
	}
	if err != nil {
		return wire.Chunk{}, err
	}
	data, err := io.ReadAll(io.LimitReader(file, pageBytes+1))
	return cut(data, wire.Position{Version: version, Offset: from.Offset}), err
}

// ReadDiff returns part of a run's changes, as a patch.
func (a *Admin) ReadDiff(ctx context.Context, c Caller, in wire.ReadInput) (wire.Chunk, error) {
	r, record, err := a.visitWithWorkspace(ctx, c, in.Run)
	if err != nil {
		return wire.Chunk{}, err
	}
	if id := cmp.Or(in.From.Version, record.Patch); id != "" {
		return a.artifactChunk(ctx, record, id, in.From)
	}
	var patch []byte
	if r.HasBase(record) {
		patch, err = a.diffFromBase(ctx, r)
	} else {
		patch, err = a.diffOfCheckpoints(ctx, r, record)
	}
	if err != nil || len(patch) <= pageBytes {
		return wire.Chunk{Data: patch}, err
	}
	// The later chunks must be of this very patch, whatever happens to the files.
	id, err := r.PutArtifact(ctx, patch)
	return cut(patch, wire.Position{Version: id}), err
}

func (a *Admin) diffFromBase(ctx context.Context, r *run.Run) (patch []byte, err error) {
	if err := a.mustBeOn(ctx, r.Plan.Host); err != nil {
		return nil, err
	}
	err = r.AtSite(ctx, func(at site.Site) (err error) {
		patch, err = r.Patch(ctx, at)
		return err
	})
	return patch, err
}

func (a *Admin) diffOfCheckpoints(ctx context.Context, r *run.Run, record store.Run) ([]byte, error) {
	if record.First == "" {
		return nil, a.Store.Read(ctx, func(tx *store.Tx) error {
			if slices.ContainsFunc(tx.RunEffects(record.Key), a.changesFiles) {
				return agent.Errorf(agent.CodeNotFound, "the workspace of run %s was over the limits for checkpoints, or could not be recorded, so there is no diff", record.ID)
			}
			return nil
		})
	}
	if err := a.mustBeOn(ctx, record.Host); err != nil {
		return nil, err
	}
	versions, err := r.Versions(ctx)
	if err != nil {
		return nil, err
	}
	last := record.Last
	if last == "" || record.Live() {
		last, err = checkpointNow(ctx, r)
	}
	if err != nil {
		return nil, checkpointError(err)
	}
	patch, err := versions.Patch(ctx, record.First, last)
	return patch, checkpointError(err)
}

func checkpointNow(ctx context.Context, r *run.Run) (id string, err error) {
	err = r.AtSite(ctx, func(at site.Site) (err error) {
		id, err = at.Checkpoint(ctx)
		return err
	})
	if err == nil && id == "" {
		return "", fmt.Errorf("the workspace is %w for a checkpoint, or could not be recorded", snapshot.ErrTooLarge)
	}
	return id, err
}

// changesFiles reports whether an effect is of the kind that a checkpoint comes before.
func (a *Admin) changesFiles(e store.Effect) bool {
	return !e.ByHook() && a.Runs.TraitsOf(e).NeedsCheckpoint(e.Call) && effect.MayHaveApplied(e)
}

func checkpointError(err error) error {
	switch {
	case errors.Is(err, snapshot.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return agent.Errorf(agent.CodeNotFound, "the workspace or its checkpoint is gone: %v", err)
	case errors.Is(err, snapshot.ErrTooLarge):
		return plan.Invalid("%v", err)
	}
	return err
}
