// Package worktree lists the files that git would show in a workspace: those that are tracked, and
// those that no rule ignores.
//
// It runs no git, since a repository's configuration can name programs and a model can write it. It
// reads the rules and the index through [workspace.Files], so a sandbox gives the same list as this host.
package worktree

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/gitignore"
)

// Verdict says what a walk makes of an entry.
type Verdict int

const (
	// Listed is a file or a link that git would show.
	Listed Verdict = iota
	// Ignored is a file that git would not show, or a directory in which it would show nothing.
	Ignored
	// Unreadable is a directory that cannot be listed.
	Unreadable
	// NotApplied is an ignore file or an index that is damaged, over a limit or out of reach. The walk
	// goes on without it. One outside the workspace has a path that is absolute, or begins with ~.
	NotApplied
)

// Visit is told of each entry. An error ends the walk.
type Visit func(workspace.Entry, Verdict) error

// Walk visits what lies below dir, a resolved path. A repository inside the workspace is listed by
// its own rules. If dir is itself ignored, the rules that ignore it are set aside.
func Walk(ctx context.Context, files workspace.Files, dir string, visit Visit) error {
	around := workspace.SurroundingsOf(files)
	w := &walker{source: openSource(files, around), visit: visit}
	defer w.source.close()

	start := path.Join(w.source.root, dir)
	at := scope{repo: &repository{}}
	for current := w.source.top; current != start; {
		var err error
		at, _, err = w.enter(ctx, at, current)
		if err != nil && !passable(err) {
			return err
		}
		next, _, _ := strings.Cut(strings.TrimPrefix(start, withSlash(current)), "/")
		current = path.Join(current, next)
		if at.ignores(current, true) {
			at.rules = nil
		}
	}
	return w.walk(ctx, at, start)
}

// walker knows files by their absolute paths, since some lie above the workspace.
type walker struct {
	source *source
	visit  Visit
	// nameBytes is the length of all the names in the indexes so far.
	nameBytes int
}

// scope is what holds in one directory.
type scope struct {
	repo  *repository
	rules *gitignore.Rules
	// ignored is set in an ignored directory, which is entered only for its tracked files.
	ignored bool
}

func (s scope) ignores(name string, isDir bool) bool {
	return s.ignored || s.rules.Lists(s.repo.fold(name), isDir)
}

func (w *walker) walk(ctx context.Context, above scope, dir string) error {
	at, entries, err := w.enter(ctx, above, dir)
	if passable(err) {
		return w.report(workspace.Entry{Path: dir, Mode: fs.ModeDir}, Unreadable)
	}
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := w.judge(ctx, at, entry); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) judge(ctx context.Context, at scope, entry workspace.Entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if path.Base(entry.Path) == dotGit {
		return nil
	}
	isDir := entry.Mode.IsDir()
	at.ignored = at.ignores(entry.Path, isDir)
	switch {
	case at.ignored && !at.repo.tracks(entry.Path) && !at.repo.tracksBelow(entry.Path):
		return w.report(entry, Ignored)
	case isDir:
		return w.walk(ctx, at, entry.Path)
	default:
		return w.report(entry, Listed)
	}
}

// enter lists a directory, and adds what it holds to the scope of the one above it.
func (w *walker) enter(ctx context.Context, at scope, dir string) (scope, []workspace.Entry, error) {
	entries, err := w.source.list(ctx, dir)
	if err != nil {
		return at, nil, err
	}
	// Git takes no notice of a repository in a directory where it tracks files itself.
	if marker, found := named(entries, dotGit); found && !at.repo.tracksBelow(dir) {
		own, isRepository, err := w.openRepository(ctx, marker)
		if err != nil {
			return at, nil, err
		}
		if isRepository {
			at = own
		}
	}
	// Git follows no link to rules, and reads none in an ignored directory.
	if file, found := named(entries, gitignore.FileName); found && file.Mode.IsRegular() && !at.ignored {
		err = w.addRules(ctx, &at, dir, file.Path)
	}
	return at, entries, err
}

// addRules reads a file whose patterns start from dir.
func (w *walker) addRules(ctx context.Context, at *scope, dir, file string) error {
	content, err := w.read(ctx, file, gitignore.MaxFileBytes)
	if err != nil {
		return err
	}
	extended, err := at.rules.With(at.repo.fold(withSlash(dir)), at.repo.fold(string(content)))
	if err != nil {
		return w.report(workspace.Entry{Path: file}, NotApplied)
	}
	at.rules = extended
	return nil
}

// read returns nothing for a file that is missing or unusable. It fails only if the walk must end.
func (w *walker) read(ctx context.Context, file string, limit int64) ([]byte, error) {
	content, err := w.source.read(ctx, file, limit)
	switch {
	case err == nil:
		return content, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, workspace.ErrOutside):
		return nil, nil
	default:
		return nil, w.report(workspace.Entry{Path: file}, NotApplied)
	}
}

func (w *walker) report(entry workspace.Entry, verdict Verdict) error {
	if inside, err := workspace.Clean(w.source.root, entry.Path); err == nil {
		entry.Path = inside
	}
	return w.visit(entry, verdict)
}

// passable reports an error that concerns one directory.
func passable(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)
}

func named(entries []workspace.Entry, name string) (workspace.Entry, bool) {
	i := slices.IndexFunc(entries, func(entry workspace.Entry) bool { return path.Base(entry.Path) == name })
	if i < 0 {
		return workspace.Entry{}, false
	}
	return entries[i], true
}

func withSlash(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }
