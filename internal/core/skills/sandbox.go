package skills

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

// maxArchive bounds what is copied into a sandbox for one skill.
const maxArchive = 32 << 20

// placeInSandbox returns where a sandbox has a skill's files, once it has copied a skill of the worker's there,
// and how many were left out of the copy.
func placeInSandbox(ctx context.Context, r *run.Run, at site.Site, skill prompt.Skill) (place string, leftOut int, err error) {
	if !path.IsAbs(skill.Dir) {
		return path.Join(at.Root(), skill.Dir), 0, nil
	}
	sandbox, able := at.(site.Importer)
	if !able {
		return "", 0, errors.New("files cannot be copied into it")
	}
	dir, err := openDir(skill.Dir)
	if err != nil {
		return "", 0, err
	}
	defer dir.Close()
	archive, leftOut, err := pack(ctx, r.Readable(dir))
	if err != nil {
		return "", 0, err
	}
	place, err = sandbox.Import(ctx, path.Base(skill.Dir), archive)
	return place, leftOut, err
}

// pack returns a tar archive of a directory, and counts what it leaves out: credential files, those that
// rules withhold, and links that lead outside. Equal files give equal bytes.
func pack(ctx context.Context, dir workspace.Files) (_ []byte, leftOut int, err error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	all, _ := workspace.Unscreen(dir)
	for entry, err := range all.Walk(ctx, ".") {
		if err != nil {
			return nil, 0, err
		}
		if entry.Mode.IsDir() {
			continue
		}
		target, err := dir.Resolve(ctx, entry.Path)
		if err != nil || policy.IsCredential(target) {
			leftOut++
			continue
		}
		header := &tar.Header{Name: entry.Path, Mode: int64(entry.Mode.Perm())}
		var content []byte
		switch entry.Mode.Type() {
		case 0:
			if int64(archive.Len())+entry.Size > maxArchive {
				return nil, 0, fmt.Errorf("they take more than %d MiB", maxArchive>>20)
			}
			if content, err = workspace.ReadFile(ctx, dir, entry.Path, maxArchive); err != nil {
				return nil, 0, err
			}
			header.Size = int64(len(content))
		case fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			if header.Linkname, err = filepath.Rel(path.Dir(entry.Path), target); err != nil {
				return nil, 0, err
			}
		default:
			continue
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, 0, err
		}
		if _, err := writer.Write(content); err != nil {
			return nil, 0, err
		}
	}
	err = writer.Close()
	return archive.Bytes(), leftOut, err
}
