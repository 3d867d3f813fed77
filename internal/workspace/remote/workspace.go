// Package remote keeps a workspace, and runs jobs in it, inside an [agent.Sandbox].
//
// All state lives in the sandbox, so any worker can take over from any other. The files are in
// ~/workspace; job directories, uploads, imports, checkpoints, copies and the baseline are in ~/.reckon.
package remote

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/job"
)

// Options say what a workspace's users get.
type Options struct {
	// Env is added to the sandbox's own environment for every job.
	Env map[string]string
	// Writable lists the clean paths that Write and jobs may change; a directory ends in a slash.
	// Nil means all.
	Writable []string
}

// Workspace is the workspace of one sandbox.
type Workspace struct {
	sandbox     agent.Sandbox
	root, state string
	env         []string
	limits      workspace.Limits
}

var (
	_ workspace.Files      = (*Workspace)(nil)
	_ workspace.Prefetcher = (*Workspace)(nil)
	_ job.Runner           = (*Workspace)(nil)
)

var isVariableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`).MatchString

// Open makes the workspace's directories if need be, in one round trip. It fails if the
// sandbox lacks a command that the workspace depends on.
func Open(ctx context.Context, sandbox agent.Sandbox, options Options) (*Workspace, error) {
	w := &Workspace{sandbox: sandbox, limits: workspace.Limits{Writable: options.Writable}}
	for _, name := range slices.Sorted(maps.Keys(options.Env)) {
		if !isVariableName(name) {
			return nil, fmt.Errorf("%q cannot be the name of an environment variable", name)
		}
		w.env = append(w.env, name+"="+options.Env[name])
	}
	out, err := w.repeat(ctx, openScript)
	if err != nil {
		return nil, fmt.Errorf("open the sandbox's workspace: %w", err)
	}
	w.root, w.state, _ = strings.Cut(string(out), "\x00")
	return w, nil
}

// Root implements [workspace.Files].
func (w *Workspace) Root() string { return w.root }

// upload stores content under a new name outside the workspace, for a script to consume.
func (w *Workspace) upload(ctx context.Context, content io.Reader) (string, error) {
	name := path.Join(w.state, "tmp", rand.Text())
	return name, w.sandbox.WriteFile(ctx, name, content)
}
