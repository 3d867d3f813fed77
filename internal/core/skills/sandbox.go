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

// placeInSandbox returns where a sandbox has a skill's files, once it has copied a skill of the worker's there.
func placeInSandbox(ctx context.Context, r *run.Run, at site.Site, skill prompt.Skill) (string, error) {
	if !path.IsAbs(skill.Dir) {
		return path.Join(at.Root(), skill.Dir), nil
	}
	sandbox, able := at.(site.Importer)
	if !able {
		return "", errors.New("files cannot be copied into it")
	}
	dir, err := openDir(skill.Dir)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	archive, err := pack(ctx, r.Readable(dir))
	if err != nil {
		return "", err
	}
	return sandbox.Import(ctx, path.Base(skill.Dir), archive)
}

// pack returns a tar archive of a directory, without credential files and links that lead out of it.
// Equal files give equal bytes.
func pack(ctx context.Context, dir workspace.Files) ([]byte, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for entry, err := range dir.Walk(ctx, ".") {
		if err != nil {
			return nil, err
		}
		target, err := dir.Resolve(ctx, entry.Path)
		if err != nil || policy.IsCredential(target) {
			continue
		}
		header := &tar.Header{Name: entry.Path, Mode: int64(entry.Mode.Perm())}
		var content []byte
		switch entry.Mode.Type() {
		case 0:
			if int64(archive.Len())+entry.Size > maxArchive {
				return nil, fmt.Errorf("they take more than %d MiB", maxArchive>>20)
			}
			if content, err = workspace.ReadFile(ctx, dir, entry.Path, maxArchive); err != nil {
				return nil, err
			}
			header.Size = int64(len(content))
		case fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			if header.Linkname, err = filepath.Rel(path.Dir(entry.Path), target); err != nil {
				return nil, err
			}
		default:
			continue
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return archive.Bytes(), err
}
