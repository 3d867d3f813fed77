package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/reckon/reckon/agent"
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
func (c Console) ReadArtifact(ctx context.Context, in wire.ReadInput) (wire.Chunk, error) {
	run, err := c.findRun(ctx, in.Run)
	if err != nil {
		return wire.Chunk{}, err
	}
	return c.artifactChunk(ctx, run, in.Name, in.From)
}

func (c Console) artifactChunk(ctx context.Context, run store.Run, id string, from wire.Position) (chunk wire.Chunk, err error) {
	err = c.Store.Read(ctx, func(tx *store.Tx) error {
		data, found := tx.ArtifactPart(run.Session, id, from.Offset, pageBytes+1)
		if !found {
			return agent.Errorf(agent.CodeNotFound, "the session of run %s has no artifact %q", run.ID, id)
		}
		chunk = cut(data, wire.Position{Version: id, Offset: from.Offset})
		return nil
	})
	return chunk, err
}

// withWorkspace loads a run that has one.
func (c Console) withWorkspace(ctx context.Context, name wire.RunName) (*run, store.Run, error) {
	record, err := c.findRun(ctx, name)
	if err != nil {
		return nil, record, err
	}
	r, err := c.about(ctx, record.Key)
	if err == nil && !r.plan.hasWorkspace() {
		err = agent.Errorf(agent.CodeNotFound, "run %s has no workspace", record.ID)
	}
	return r, record, err
}

// ReadFile returns part of a file: a sandbox's target as the run left it, and any other as it is.
func (c Console) ReadFile(ctx context.Context, in wire.ReadInput) (chunk wire.Chunk, err error) {
	r, record, err := c.withWorkspace(ctx, in.Run)
	if err != nil {
		return chunk, err
	}
	path, err := workspace.Clean(cmp.Or(r.plan.Root, "/"), in.Name)
	if err != nil {
		return chunk, invalid("%q: %v", in.Name, err)
	}
	if id, kept := record.Kept[path]; kept {
		return c.artifactChunk(ctx, record, id, in.From)
	}
	if err := c.at(ctx, r.plan.Host); err != nil {
		return chunk, err
	}
	err = r.atSite(ctx, func(at site) (err error) {
		chunk, err = fileChunk(ctx, at.files, path, in.From)
		if errors.Is(err, fs.ErrNotExist) {
			return agent.Errorf(agent.CodeNotFound, "the workspace of run %s has no file %q", record.ID, path)
		} else if errors.Is(err, workspace.ErrOutside) {
			return invalid("%q: %v", path, err)
		}
		return err
	})
	return chunk, err
}

func fileChunk(ctx context.Context, files workspace.Files, path string, from wire.Position) (wire.Chunk, error) {
	path, err := files.Resolve(ctx, path)
	if err != nil {
		return wire.Chunk{}, err
	}
	info, err := files.Stat(ctx, path)
	version := fmt.Sprint(info.Size, info.ModTime.UnixNano())
	switch {
	case err != nil:
		return wire.Chunk{}, err
	case !info.Mode.IsRegular():
		return wire.Chunk{}, invalid("%q is not a regular file", path)
	case info.Size > maxFileBytes:
		return wire.Chunk{}, invalid("%q is %d bytes, over the limit of 64 MiB", path, info.Size)
	case cmp.Or(from.Version, version) != version:
		return wire.Chunk{}, agent.Errorf(agent.CodeConflict, "%q changed while it was being read", path)
	}
	file, err := files.Open(ctx, path)
	if err != nil {
		return wire.Chunk{}, err
	}
	defer file.Close()
	if _, err := io.CopyN(io.Discard, file, int64(from.Offset)); err != nil {
		return wire.Chunk{}, err
	}
	data, err := io.ReadAll(io.LimitReader(file, pageBytes+1))
	return cut(data, wire.Position{Version: version, Offset: from.Offset}), err
}

// ReadDiff returns part of a run's changes, as a patch.
func (c Console) ReadDiff(ctx context.Context, in wire.ReadInput) (wire.Chunk, error) {
	r, record, err := c.withWorkspace(ctx, in.Run)
	if err != nil {
		return wire.Chunk{}, err
	}
	if id := cmp.Or(in.From.Version, record.Patch); id != "" {
		return c.artifactChunk(ctx, record, id, in.From)
	}
	patch, err := c.diff(ctx, r, record)
	if err != nil || len(patch) <= pageBytes {
		return wire.Chunk{Data: patch}, err
	}
	// The later chunks must be of this very patch, whatever happens to the files.
	id, err := r.keep(ctx, patch)
	return cut(patch, wire.Position{Version: id}), err
}

func (c Console) diff(ctx context.Context, r *run, record store.Run) (patch []byte, err error) {
	if r.plan.Sandbox != "" || record.Result.Git != nil {
		if err := c.at(ctx, r.plan.Host); err != nil {
			return nil, err
		}
		_, session, err := r.record(ctx)
		if err != nil {
			return nil, err
		}
		err = r.atSite(ctx, func(at site) (err error) {
			patch, err = r.patch(ctx, at, session.Base)
			return err
		})
		return patch, err
	}
	if record.First == "" {
		return nil, c.Store.Read(ctx, func(tx *store.Tx) error {
			if slices.ContainsFunc(tx.RunEffects(record.Key), changesFiles) {
				return agent.Errorf(agent.CodeNotFound, "the workspace of run %s is over the limits for checkpoints, so there is no diff", record.ID)
			}
			return nil
		})
	}
	if err := c.at(ctx, record.Host); err != nil {
		return nil, err
	}
	if record.Last == "" || record.Live() {
		if err = unmoved(r.plan.Root); err == nil {
			record.Last, err = c.vault.Take(ctx, r.plan.Root)
		}
	}
	if err == nil {
		patch, err = c.vault.Patch(record.First, record.Last)
	}
	return patch, checkpointError(err)
}

// changesFiles reports whether an effect is of the kind that a checkpoint comes before.
func changesFiles(e store.Effect) bool {
	kind := e.Call.Kind
	return e.Call.InWorkspace && e.Tool == e.Call.Tool && e.Tool != delegate && (kind == wire.KindTool || kind == wire.KindTarget) && mayHaveApplied(e)
}

func checkpointError(err error) error {
	switch {
	case errors.Is(err, snapshot.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return agent.Errorf(agent.CodeNotFound, "the workspace or its checkpoint is gone: %v", err)
	case errors.Is(err, snapshot.ErrTooLarge):
		return invalid("%v", err)
	}
	return err
}
