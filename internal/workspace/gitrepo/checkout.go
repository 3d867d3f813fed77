package gitrepo

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// Checkout makes dest, which must be absent or empty, a clone with HEAD detached at base. The
// clone has no remote and shares no file with the worker's copy. It appears whole or not at
// all, and a dest that is a clone already is left as it is.
func (r *Repo) Checkout(ctx context.Context, base, dest string) error {
	dest, err := filepath.Abs(dest)
	if err != nil || exists(filepath.Join(dest, ".git")) {
		return err
	}
	if err := r.obtain(ctx, base); err != nil {
		return err
	}
	err = publish(dest, func(staging string) error {
		if _, err := r.git(ctx, call{dir: staging}, "init", "--template=", "--initial-branch=main"); err != nil {
			return err
		}
		// The pack goes through a pipe because dest may be on another file system.
		packed, pack := io.Pipe()
		defer func() { _ = packed.Close() }()
		go func() { _ = pack.CloseWithError(r.pack(ctx, base, pack)) }()
		if _, err := r.git(ctx, call{dir: staging, stdin: packed}, "index-pack", "--stdin"); err != nil {
			return err
		}
		_, err := r.git(ctx, call{dir: staging}, "checkout", "--quiet", "--detach", base)
		return err
	})
	if err == nil && !exists(filepath.Join(dest, ".git")) {
		return fmt.Errorf("cannot clone into %s: it is not empty", dest)
	}
	return err
}

// Bundle writes base and its history as a git bundle. Cloning it leaves HEAD detached at base.
func (r *Repo) Bundle(ctx context.Context, base string, w io.Writer) error {
	if err := r.obtain(ctx, base); err != nil {
		return err
	}
	// git bundle can only name refs that exist, and concurrent runs cannot share one HEAD.
	if _, err := fmt.Fprintf(w, "# v2 git bundle\n%s HEAD\n\n", base); err != nil {
		return err
	}
	return r.pack(ctx, base, w)
}

func (r *Repo) pack(ctx context.Context, base string, w io.Writer) error {
	_, err := r.git(ctx, call{stdin: strings.NewReader(base + "\n"), stdout: w},
		"pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout")
	return err
}
