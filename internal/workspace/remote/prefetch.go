package remote

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

// maxNames is the room in a script for the names of files.
const maxNames = maxScript - 24<<10

// PrefetchFiles implements [workspace.Prefetcher].
func (w *Workspace) PrefetchFiles(ctx context.Context, paths []string) (map[string][]byte, error) {
	contents := map[string][]byte{}
	for len(paths) > 0 {
		args := []string{"pack", "."}
		for size := 0; len(paths) > 0 && size < maxNames; paths = paths[1:] {
			args = append(args, paths[0])
			size += len(policy.ShellQuote(paths[0])) + 1
		}
		archive, err := w.repeat(ctx, filesScript, args...)
		if err != nil {
			return nil, fmt.Errorf("read files in the sandbox: %w", err)
		}
		unpack(archive, contents)
	}
	return contents, nil
}

// unpack adds an archive's regular files to contents. It stops at any damage, since what it leaves
// out is asked for by name.
func unpack(archive []byte, contents map[string][]byte) {
	reader := tar.NewReader(bytes.NewReader(archive))
	for {
		header, err := reader.Next()
		// A sparse file could be far larger than its archive.
		if err != nil || header.Size > int64(len(archive)) {
			return
		}
		if header.Typeflag != tar.TypeReg || len(header.PAXRecords) > 0 {
			continue
		}
		content, err := io.ReadAll(reader)
		if err != nil {
			return
		}
		contents[path.Clean(header.Name)] = content
	}
}

// PrefetchTree implements [workspace.Prefetcher].
func (w *Workspace) PrefetchTree(ctx context.Context, dir string) (workspace.Files, error) {
	out, err := w.look(ctx, "survey", dir)
	if err != nil {
		return nil, err
	}
	// An empty record ends the listing.
	listing, archive, _ := bytes.Cut(out, []byte{0, 0})
	entries, err := parseEntries(".", string(listing)+"\x00")
	if err != nil {
		return nil, err
	}
	tree := &prefetched{Files: w, listings: map[string][]workspace.Entry{}, contents: map[string][]byte{}}
	for _, entry := range entries {
		entered := path.Base(entry.Path) != ".git" && (dir == "." || workspace.Within(entry.Path, dir))
		if _, known := tree.listings[entry.Path]; !known && entered && entry.Mode&readable == readable {
			tree.listings[entry.Path] = nil
		}
		if entry.Path != "." {
			parent := path.Dir(entry.Path)
			tree.listings[parent] = append(tree.listings[parent], entry)
		}
	}
	unpack(archive, tree.contents)
	return tree, nil
}

// readable is the mode of a directory that anyone can list. If another seems empty, the sandbox is asked again.
const readable = fs.ModeDir | 0o555

// prefetched answers from memory where it can, and otherwise asks the sandbox.
type prefetched struct {
	workspace.Files
	listings map[string][]workspace.Entry
	contents map[string][]byte
}

func (p *prefetched) List(ctx context.Context, dir string) ([]workspace.Entry, error) {
	if entries, known := p.listings[dir]; known {
		return entries, nil
	}
	return p.Files.List(ctx, dir)
}

func (p *prefetched) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if content, known := p.contents[name]; known {
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	return p.Files.Open(ctx, name)
}
