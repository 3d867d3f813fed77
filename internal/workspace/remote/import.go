package remote

import (
	"bytes"
	"context"
	"fmt"
	"path"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace"
)

var importScript = load("import.sh")

// Import unpacks a tar archive outside the workspace, and returns its directory, which ends in name.
// The same archive always gets the same directory, so the call can be repeated.
func (w *Workspace) Import(ctx context.Context, name string, archive []byte) (string, error) {
	dir := path.Join(w.Imports().Root(), text.Digest(archive)[:12], name)
	upload, err := w.upload(ctx, bytes.NewReader(archive))
	if err == nil {
		_, err = w.repeat(ctx, importScript, upload, dir)
	}
	if err != nil {
		return "", fmt.Errorf("copy %s into the sandbox: %w", name, err)
	}
	return dir, nil
}

// Imports returns all that has been imported, for reading.
func (w *Workspace) Imports() workspace.Files {
	return &Workspace{sandbox: w.sandbox, root: path.Join(w.state, "imports"), state: w.state, limits: workspace.Limits{Writable: []string{}}}
}
