package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	globs "github.com/reckon/reckon/internal/parse/glob"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/worktree"
	"github.com/reckon/reckon/policy"
)

const (
	maxCandidates = 200_000
	maxPattern    = 4096
)

type globArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty"`
	window
}

func glob(ctx context.Context, call tools.Call, in globArgs) (tools.Result, error) {
	if in.Pattern == "" {
		return tools.Result{}, errors.New("pattern is empty; use * for every file")
	}
	files, err := prefetch(ctx, call.Files, in.Path, "")
	if err != nil {
		return tools.Result{}, err
	}
	left := newSkipped(call)
	found, err := find(ctx, files, in.Path, in.Pattern, left)
	if err != nil {
		return tools.Result{}, err
	}
	result, err := page(in.window, slices.Values(found), "[No file matches.]", func(_ int, entry workspace.Entry) string {
		return shown(entry.Path)
	})
	if err != nil {
		return tools.Result{}, err
	}
	result.Text = left.after(result.Text)
	return result, nil
}

// prefetch returns the files with a search of top at hand, if each call to them is a round trip. names is
// as [workspace.Prefetcher] has it.
func prefetch(ctx context.Context, files workspace.Files, top, names string) (workspace.Files, error) {
	all, hides := workspace.Unscreen(files)
	remote, ok := all.(workspace.Prefetcher)
	if !ok {
		return files, nil
	}
	top, err := workspace.Clean(files.Root(), top)
	if err != nil {
		return nil, err
	}
	tree, err := remote.PrefetchTree(ctx, top, names)
	if err != nil {
		return nil, err
	}
	return &workspace.Screened{Files: tree, Hides: hides}, nil
}

// find returns, in order of path, the files at or below top that match pattern and that a search
// may look at. It notes the others in left.
func find(ctx context.Context, files workspace.Files, top, pattern string, left *skipped) ([]workspace.Entry, error) {
	top, err := locate(ctx, files, top)
	if err != nil {
		return nil, err
	}
	if workspace.InGit(top) || policy.IsCredential(top) {
		return nil, fmt.Errorf("%s is not searched, being a credential or part of .git; use read_file", top)
	}
	matches, err := matcher(files.Root(), top, pattern)
	if err != nil {
		return nil, err
	}
	if entry, err := files.Stat(ctx, top); err != nil {
		return nil, plain(top, err)
	} else if !entry.Mode.IsDir() {
		return []workspace.Entry{entry}, nil
	}

	// An ignore file holds even where the model may not read it.
	all, hides := workspace.Unscreen(files)
	var found []workspace.Entry
	err = worktree.Walk(ctx, all, top, func(entry workspace.Entry, verdict worktree.Verdict) error {
		switch {
		case verdict == worktree.NotApplied:
			left.add(rulesNotApplied, entry.Path)
		case hides(entry.Path):
			// Whether the pattern matches must not show, or patterns could spell out a hidden name.
			left.withheld = true
		case !entry.Mode.IsDir() && !matches(entry.Path):
		case verdict == worktree.Unreadable:
			left.add(cannotBeRead, entry.Path+"/")
		case policy.IsCredential(entry.Path):
			left.add(credential, entry.Path)
		case verdict == worktree.Ignored:
			left.add(ignoredByGit, entry.Path+slashIfDir(entry))
		case len(found) == maxCandidates:
			return fmt.Errorf("there are more than %d files to consider; narrow the path or the pattern", maxCandidates)
		default:
			found = append(found, entry)
		}
		return nil
	})
	if err != nil {
		return nil, plain(top, err)
	}
	slices.SortFunc(found, func(a, b workspace.Entry) int { return strings.Compare(a.Path, b.Path) })
	return found, nil
}

// matcher compiles a pattern that is relative to top, or absolute.
func matcher(root, top, pattern string) (func(name string) bool, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("a glob may have at most %d bytes", maxPattern)
	}
	subject := path.Base
	relative := pattern
	if strings.Contains(pattern, "/") {
		prefix := top + "/"
		if path.IsAbs(pattern) {
			prefix = ""
		}
		subject = func(name string) string { return strings.TrimPrefix(name, prefix) }
		var err error
		relative, err = workspace.Clean(root, pattern)
		if err != nil {
			return nil, err
		}
	}
	compiled, err := globs.Compile(relative)
	if err != nil {
		return nil, fmt.Errorf("%q is not a valid glob; close each [ and {, as in **/*.{js,ts}", text.Clip(pattern, 200))
	}
	return func(name string) bool { return compiled.Match(subject(name)) }, nil
}

// unreadable reports an error that concerns one file, which a search passes over.
func unreadable(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)
}
