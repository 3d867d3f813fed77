package worktree

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/workspace"
)

// source reads by absolute path, in a workspace and its surroundings and nowhere else. So a file
// named .git cannot lead a walk to another's repository.
type source struct {
	workspace workspace.Files
	around    []*workspace.Local
	// root is the path under which the workspace is read. A copy has that of its original.
	root string
	// top is the outermost directory whose rules count.
	top string
	// userExcludes is the real path of the user's own rules, or empty.
	userExcludes string
}

// openSource leaves out the surroundings that cannot be opened, as git does rules that it cannot read.
func openSource(files workspace.Files, around workspace.Surroundings) *source {
	root := cmp.Or(around.Original, files.Root())
	s := &source{workspace: files, root: root, top: root}
	if s.add(around.Top) && workspace.Within(root, around.Top) {
		s.top = around.Top
	}
	s.add(around.GitDir)
	if around.UserExcludes != nil {
		if file, err := filepath.EvalSymlinks(around.UserExcludes()); err == nil && path.IsAbs(file) {
			s.userExcludes = file
		}
	}
	return s
}

func (s *source) add(dir string) bool {
	if dir == "" {
		return false
	}
	opened, err := workspace.OpenAround(dir)
	if err == nil {
		s.around = append(s.around, opened)
	}
	return err == nil
}

func (s *source) close() {
	for _, opened := range s.around {
		_ = opened.Close() // nothing was written
	}
}

// locate returns the directory that holds a path, and the path's name there.
func (s *source) locate(name string) (workspace.Files, string, error) {
	inside, err := workspace.Clean(s.root, name)
	if err == nil {
		return s.workspace, inside, nil
	}
	for _, files := range s.around {
		if inside, err := workspace.Clean(files.Root(), name); err == nil {
			return files, inside, nil
		}
	}
	return nil, "", err
}

// expand returns the user's own rules for a path from their home that names those, and any other as it is.
func (s *source) expand(name string) string {
	rest, inHome := strings.CutPrefix(name, "~/")
	home, err := os.UserHomeDir()
	if !inHome || err != nil || s.userExcludes == "" {
		return name
	}
	if file, err := filepath.EvalSymlinks(path.Join(home, rest)); err == nil && file == s.userExcludes {
		return file
	}
	return name
}

// reaches reports whether a path is one that read may look at, whether or not there is such a file.
func (s *source) reaches(ctx context.Context, name string) bool {
	if name == s.userExcludes {
		return true
	}
	files, inside, err := s.locate(name)
	if err != nil || !path.IsAbs(name) {
		return false
	}
	_, err = files.Resolve(ctx, inside)
	return !errors.Is(err, workspace.ErrOutside)
}

func (s *source) list(ctx context.Context, dir string) ([]workspace.Entry, error) {
	files, inside, err := s.locate(dir)
	if err != nil {
		return nil, err
	}
	entries, err := files.List(ctx, inside)
	entries = slices.Clone(entries)
	for i, entry := range entries {
		entries[i].Path = path.Join(dir, path.Base(entry.Path))
	}
	return entries, err
}

func (s *source) read(ctx context.Context, name string, limit int64) ([]byte, error) {
	if name == s.userExcludes {
		dir, err := workspace.OpenAround(path.Dir(name))
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		return workspace.ReadFile(ctx, dir, path.Base(name), limit)
	}
	files, inside, err := s.locate(name)
	if err != nil {
		return nil, err
	}
	return workspace.ReadFile(ctx, files, inside, limit)
}
