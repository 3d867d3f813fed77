package remote

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
)

var isCommitID = regexp.MustCompile(`^[0-9a-f]{40}$`).MatchString

// Seed checks out commit from a git bundle, which may be shallow by one commit. The repository
// gets no remote. Once that has succeeded, seeding the same commit again changes nothing.
func (w *Workspace) Seed(ctx context.Context, bundle io.Reader, commit string) error {
	if !isCommitID(commit) {
		return fmt.Errorf("seed the workspace: %q is not a full commit id", commit)
	}
	upload, err := w.upload(ctx, bundle)
	if err != nil {
		return fmt.Errorf("seed the workspace: %w", err)
	}
	_, err = w.git(ctx, "seed", upload, commit)
	return err
}

// Baseline records the state that [Workspace.Patch] starts from. The first call wins.
func (w *Workspace) Baseline(ctx context.Context) error {
	_, err := w.git(ctx, "baseline")
	return err
}

// Patch returns the changes since [Workspace.Baseline], in the form that git apply takes. Files
// that .gitignore names are left out, unless they were seeded. It refuses past 32 MiB.
func (w *Workspace) Patch(ctx context.Context) ([]byte, error) {
	return w.git(ctx, "patch")
}

// Digest returns the git tree id of the files that [Workspace.Patch] covers, as they are now.
func (w *Workspace) Digest(ctx context.Context) (string, error) {
	out, err := w.git(ctx, "digest")
	return strings.TrimSpace(string(out)), err
}

func (w *Workspace) git(ctx context.Context, args ...string) ([]byte, error) {
	out, err := w.repeat(ctx, gitScript, args...)
	if err != nil {
		return nil, fmt.Errorf("workspace %s: %w", args[0], err)
	}
	return out, nil
}
