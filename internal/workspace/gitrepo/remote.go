package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"github.com/reckon/reckon/agent"
)

// ErrNoRef means that the remote answered, and has no such branch or tag.
var ErrNoRef = errors.New("no such branch or tag (a commit needs its full id)")

// ErrDiverged means that the branch has commits which the pushed one lacks. No push of that
// commit can land any more, not even one that is still on its way.
var ErrDiverged = fmt.Errorf("%w", agent.ErrRejected)

// refusal is a line of git push --porcelain for a ref that certainly did not move.
var refusal = regexp.MustCompile(`(?m)^!\t\S+\t(\[(?:remote )?rejected\].*)`)

// Fetch downloads a branch, a tag or a commit given by its full id, and returns the commit.
// An empty ref means the remote's HEAD. A branch wins over a tag of the same name.
func (r *Repo) Fetch(ctx context.Context, ref string) (base string, err error) {
	ref = cmp.Or(ref, "HEAD")
	if err := checkRef(ref); err != nil {
		return "", err
	}
	// The remote is asked even for a commit held here: another's credential may have fetched it.
	base, err = r.resolve(ctx, ref, "refs/heads/"+ref, "refs/tags/"+ref)
	if id := strings.ToLower(ref); commitID.MatchString(id) && errors.Is(err, ErrNoRef) {
		base = id
		err = nil
	}
	if err != nil {
		return "", err
	}
	if err := r.obtain(ctx, base); err != nil {
		return "", err
	}
	return r.git(ctx, call{}, "rev-parse", "--verify", base+"^{commit}")
}

// resolve returns the object that the first of the remote's refs to exist points to.
func (r *Repo) resolve(ctx context.Context, refs ...string) (string, error) {
	if err := r.ready(ctx); err != nil {
		return "", err
	}
	listing, err := r.git(ctx, r.authorized(), append([]string{"ls-remote", "--", r.url}, refs...)...)
	if err != nil {
		return "", err
	}
	for _, ref := range refs {
		for line := range strings.SplitSeq(listing, "\n") {
			if id, name, _ := strings.Cut(line, "\t"); name == ref {
				return id, nil
			}
		}
	}
	return "", fmt.Errorf("%q in %s: %w", refs[0], r.url, ErrNoRef)
}

// obtain fetches an object unless it is here. Its ref is written last, and so shows that all
// its history has arrived.
func (r *Repo) obtain(ctx context.Context, id string) error {
	if err := checkCommit(id); err != nil {
		return err
	}
	if err := r.ready(ctx); err != nil {
		return err
	}
	ref := "refs/fetched/" + id
	if exists(r.dir + "/" + ref) {
		return nil
	}
	if _, err := r.git(ctx, r.authorized(), "fetch", "--quiet", "--no-tags", "--no-write-fetch-head",
		"--no-recurse-submodules", "--", r.url, id); err != nil {
		return err
	}
	_, err := r.git(ctx, call{}, "update-ref", ref, id)
	return err
}

// Push moves the remote's branch forward to a commit that [Repo.Commit] returned on this host,
// or creates it there. It never forces. The error wraps [agent.ErrRejected] if this call
// certainly did not move the branch; after any other, ask [Repo.Has].
func (r *Repo) Push(ctx context.Context, commit, branch string) error {
	if err := errors.Join(checkCommit(commit), checkBranch(branch), r.ready(ctx)); err != nil {
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	// Git does not say whether a failure came before or after it sent the update. A rehearsal
	// meets a dead server or a bad credential while it is certain that nothing was sent.
	const rehearsal = "--dry-run"
	for _, mode := range []string{rehearsal, "--no-dry-run"} {
		report, err := r.git(ctx, r.authorized(), "push", "--porcelain", mode, "--", r.url, commit+":refs/heads/"+branch)
		if err == nil {
			continue
		}
		if reason := refusal.FindStringSubmatch(report); reason != nil {
			kind := agent.ErrRejected
			if reason[1] == "[rejected] (fetch first)" || reason[1] == "[rejected] (non-fast-forward)" {
				kind = ErrDiverged
			}
			return fmt.Errorf("%w: branch %s %s: %w", kind, branch, r.quote(reason[1]), err)
		}
		if mode == rehearsal {
			return fmt.Errorf("%w: %w", agent.ErrRejected, err)
		}
		return err
	}
	return nil
}

// Has reports whether the remote's branch is at commit or descends from it.
func (r *Repo) Has(ctx context.Context, commit, branch string) (bool, error) {
	if err := errors.Join(checkCommit(commit), checkBranch(branch)); err != nil {
		return false, err
	}
	tip, err := r.resolve(ctx, "refs/heads/"+branch)
	switch {
	case errors.Is(err, ErrNoRef):
		return false, nil
	case err != nil:
		return false, err
	case tip == commit:
		return true, nil
	}
	if err := r.obtain(ctx, tip); err != nil {
		return false, err
	}
	// All of the tip's history is here now, so a commit that is not is no part of it.
	if known, err := r.ask(ctx, "cat-file", "-e", commit); !known {
		return false, err
	}
	return r.ask(ctx, "merge-base", "--is-ancestor", commit, tip)
}

// ask runs a command that exits with 1 for no.
func (r *Repo) ask(ctx context.Context, args ...string) (bool, error) {
	_, err := r.git(ctx, call{}, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return false, nil
	}
	return err == nil, err
}
