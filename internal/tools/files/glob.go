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
	"github.com/reckon/reckon/internal/workspace/gitignore"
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
	found, err := find(ctx, call.Files, in.Path, in.Pattern)
	if err != nil {
		return tools.Result{}, err
	}
	return page(in.window, slices.Values(found), "[No file matches.]", func(_ int, entry workspace.Entry) string {
		return shown(entry.Path)
	})
}

// find returns, in order of path, the files at or below top that match pattern and that a search
// may look at.
func find(ctx context.Context, files workspace.Files, top, pattern string) ([]workspace.Entry, error) {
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
	tree := gitignore.NewTree(map[string]string{"": rootIgnoreFile(ctx, files)}, top+"/")
	ignored := func(file string) bool {
		listed, _ := tree.Ignores(file) // with rules over the limits a search only sees more
		return listed
	}

	var found []workspace.Entry
	for entry, err := range files.Walk(ctx, top) {
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case unreadable(err):
		case err != nil:
			return nil, err
		case entry.Mode.IsDir() || !matches(entry.Path) || ignored(entry.Path) || policy.IsCredential(entry.Path):
		case len(found) == maxCandidates:
			return nil, fmt.Errorf("there are more than %d files to consider; narrow the path or the pattern", maxCandidates)
		default:
			found = append(found, entry)
		}
	}
	slices.SortFunc(found, func(a, b workspace.Entry) int { return strings.Compare(a.Path, b.Path) })
	return found, ctx.Err()
}

// rootIgnoreFile is empty if the file cannot be read or is too large. A search then only sees more.
func rootIgnoreFile(ctx context.Context, files workspace.Files) string {
	content, _ := workspace.ReadFile(ctx, files, gitignore.FileName, gitignore.MaxFileBytes)
	return string(content)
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
