package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// MaxPatchBytes is the largest patch that [Repo.Patch] returns.
const MaxPatchBytes = 64 << 20

const emptyBlob = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"

// index is a private staging area in the bare repository.
type index struct {
	repo *Repo
	temp string
	call call
}

func (r *Repo) newIndex(ctx context.Context, base string) (*index, error) {
	if err := r.obtain(ctx, base); err != nil {
		return nil, err
	}
	temp, err := os.MkdirTemp(r.dir, stagingPrefix)
	if err != nil {
		return nil, err
	}
	x := &index{r, temp, call{env: []string{"GIT_INDEX_FILE=" + filepath.Join(temp, "index")}}}
	if _, err := x.git(ctx, "", "read-tree", base); err != nil {
		x.remove()
		return nil, err
	}
	return x, nil
}

func (x *index) remove() { _ = os.RemoveAll(x.temp) }

func (x *index) git(ctx context.Context, stdin string, args ...string) (string, error) {
	c := x.call
	c.stdin = strings.NewReader(stdin)
	return x.repo.git(ctx, c, args...)
}

// Patch returns how the files in worktree differ from base, less new files that .gitignore
// excludes and changes inside base's submodules.
func (r *Repo) Patch(ctx context.Context, base, worktree string) ([]byte, error) {
	x, err := r.newIndex(ctx, base)
	if err != nil {
		return nil, err
	}
	defer x.remove()
	// The repository serves a tenant's other sessions too, so it keeps nothing of this one's files.
	objects := filepath.Join(x.temp, "objects")
	if err := os.MkdirAll(filepath.Join(objects, "info"), 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(objects, "info", "alternates"), []byte("../../objects\n"), 0o600); err != nil {
		return nil, err
	}
	x.call.dir = worktree
	x.call.env = append(x.call.env, "GIT_DIR="+r.dir, "GIT_WORK_TREE=.", "GIT_OBJECT_DIRECTORY="+objects)
	if err := x.addAll(ctx); err != nil {
		return nil, err
	}
	var patch patchBuffer
	x.call.stdout = &patch
	_, err = x.git(ctx, "", "diff-index", "--cached", "--patch", "--binary", "--ignore-submodules=all", base, "--")
	if patch.full {
		return nil, fmt.Errorf("the patch is over the limit of %d MiB: add build output to .gitignore", MaxPatchBytes>>20)
	}
	return patch.data, err
}

// addAll stages the work tree. It does without git add, which runs git status in each
// submodule, under that submodule's own configuration.
func (x *index) addAll(ctx context.Context) error {
	gone, err := x.git(ctx, "", "diff-files", "-z", "--name-only", "--diff-filter=D", "--ignore-submodules=all")
	if err != nil {
		return err
	}
	if _, err := x.git(ctx, gone, "update-index", "--force-remove", "-z", "--stdin"); err != nil {
		return err
	}
	for previous := ""; ; {
		paths, err := x.git(ctx, "", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--exclude="+stagingPrefix+"*")
		if err != nil {
			return err
		}
		// Git lists a new nested repository as "dir/", and looks inside only once the index has
		// an entry there. These are not on disk, so the last step drops them.
		var placeholders strings.Builder
		for path := range strings.SplitSeq(paths, "\x00") {
			if strings.HasSuffix(path, "/") {
				fmt.Fprintf(&placeholders, "100644 %s\t%s%snested\x00", emptyBlob, path, stagingPrefix)
			}
		}
		if placeholders.Len() == 0 || paths == previous {
			_, err := x.git(ctx, paths, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
			return err
		}
		if _, err := x.git(ctx, placeholders.String(), "update-index", "-z", "--index-info"); err != nil {
			return err
		}
		previous = paths
	}
}

type patchBuffer struct {
	data []byte
	full bool
}

func (b *patchBuffer) Write(p []byte) (int, error) {
	b.full = len(b.data)+len(p) > MaxPatchBytes
	if b.full {
		return 0, bytes.ErrTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// Change is what a commit is made of.
type Change struct {
	// Base with Patch applied gives the commit's files.
	Base  string
	Patch []byte
	// Parent is the commit to follow. Empty means Base.
	Parent  string
	Message string
	When    time.Time
}

// Commit returns the new commit, or the parent if that has the same files. An equal change and
// an equal author give the same commit on every worker.
func (r *Repo) Commit(ctx context.Context, c Change) (commit string, err error) {
	x, err := r.newIndex(ctx, c.Base)
	if err != nil {
		return "", err
	}
	defer x.remove()
	if len(bytes.TrimSpace(c.Patch)) > 0 {
		if _, err := x.git(ctx, string(c.Patch), "apply", "--cached", "--whitespace=nowarn"); err != nil {
			return "", err
		}
	}
	tree, err := x.git(ctx, "", "write-tree")
	if err != nil {
		return "", err
	}
	parent := cmp.Or(c.Parent, c.Base)
	if err := r.obtain(ctx, parent); err != nil {
		return "", err
	}
	if before, err := x.git(ctx, "", "rev-parse", parent+"^{tree}"); err != nil || before == tree {
		return parent, err
	}
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		x.call.env = append(x.call.env,
			role+"NAME="+cmp.Or(r.cfg.AuthorName, "reckon"),
			role+"EMAIL="+cmp.Or(r.cfg.AuthorEmail, "reckon@localhost"),
			fmt.Sprintf("%sDATE=@%d +0000", role, max(c.When.Unix(), 0)))
	}
	message := strings.TrimSpace(strings.ReplaceAll(c.Message, "\x00", "")) + "\n"
	return x.git(ctx, message, "commit-tree", "-p", parent, tree)
}
