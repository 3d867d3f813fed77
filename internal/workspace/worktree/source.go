package worktree

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/reckon/reckon/internal/workspace"
)

// source reads by absolute path, in a workspace and its surroundings and nowhere else. So a file
// named .git cannot lead a walk to another's repository.
type source struct {
	workspace workspace.Files
	around    []*workspace.Local
	// top is the outermost directory whose rules count.
	top string
	// userExcludes is the real path of the user's own rules, or empty.
	userExcludes string
}

// openSource leaves out the surroundings that cannot be opened, as git does rules that it cannot read.
func openSource(files workspace.Files, around workspace.Surroundings) *source {
	s := &source{workspace: files, top: files.Root()}
	if s.add(around.Top) && workspace.Within(files.Root(), around.Top) {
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
	inside, err := workspace.Clean(s.workspace.Root(), name)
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
