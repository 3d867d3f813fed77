package remote

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"path"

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
