// Package checkout finds the git repository that a directory is a part of. It runs no git and trusts no file
// in the directory, since a model may have written any of those to be let in somewhere else.
package checkout

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/reckon/reckon/internal/workspace"
)

// Checkout is a working tree. The zero value means that there is none.
type Checkout struct {
	// Top is the tree's root: the directory itself, or one above it.
	Top string `json:"top,omitempty"`
	// Workspace, if set, is the directory below Top in which a run works, or of which it has a copy.
	Workspace string `json:"workspace,omitempty"`
	// GitDir has the objects and the branches. For a linked worktree it is that of the main one.
	GitDir string `json:"git_dir,omitempty"`
	// OtherTrees has the file named .git of each worktree elsewhere. A git that could not see that would take
	// the tree for deleted, and prune its record.
	OtherTrees []string `json:"other_trees,omitempty"`
}

// Find takes a directory by its real path. It goes up only to those that mayEnter allows.
func Find(dir string, mayEnter func(above string) bool) Checkout {
	for top := dir; top == dir || mayEnter(top); top = filepath.Dir(top) {
		if info, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return describe(dir, top, info)
		}
		if top == "/" {
			break
		}
	}
	return Checkout{}
}

func describe(dir, top string, dotGit fs.FileInfo) Checkout {
	found := Checkout{Top: top}
	switch {
	case top != dir && !sameOwner(dotGit, dir):
		return Checkout{} // Anyone can make a repository of /tmp.
	case dotGit.IsDir():
		found.GitDir = filepath.Join(top, ".git")
	default:
		found.GitDir = followGitFile(dir, top)
	}
	if found.GitDir != "" {
		found.OtherTrees = otherTrees(found.GitDir, dir, top)
	}
	return found
}

func sameOwner(info fs.FileInfo, path string) bool {
	var stat syscall.Stat_t
	own, isUnix := info.Sys().(*syscall.Stat_t)
	return isUnix && syscall.Stat(path, &stat) == nil && stat.Uid == own.Uid
}

// followGitFile returns the repository that a file named .git leads to, if that names the tree in return.
func followGitFile(dir, top string) string {
	gitFile := filepath.Join(top, ".git")
	named := pathIn(gitFile, "gitdir: ")
	if named == "" || workspace.Within(named, dir) {
		return ""
	}
	common := filepath.Dir(filepath.Dir(named))
	isWorktree := filepath.Base(filepath.Dir(named)) == "worktrees" && pathIn(filepath.Join(named, "gitdir"), "") == gitFile
	switch {
	case isWorktree && isRepository(common):
		return common
	case isRepository(named) && pathIn(filepath.Join(named, "config"), "worktree = ") == top:
		return named // a submodule's
	}
	return ""
}

func isRepository(dir string) bool {
	_, noHead := os.Lstat(filepath.Join(dir, "HEAD"))
	_, noObjects := os.Lstat(filepath.Join(dir, "objects"))
	return noHead == nil && noObjects == nil
}

// pathIn returns the real path that follows a prefix on a line of a file, or "". It may start from the file's directory.
func pathIn(file, prefix string) string {
	const mostBytes = 1 << 20
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > mostBytes {
		return ""
	}
	content, _ := os.ReadFile(file) // What cannot be read names nothing.
	for line := range strings.Lines(string(content)) {
		path, found := strings.CutPrefix(strings.TrimSpace(line), prefix)
		if !found {
			continue
		}
		path = strings.Trim(path, `"`)
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(file), path)
		}
		resolved, _ := filepath.EvalSymlinks(path)
		return resolved
	}
	return ""
}

func otherTrees(gitDir, dir, top string) []string {
	var gitFiles []string
	entries, _ := os.ReadDir(filepath.Join(gitDir, "worktrees")) // Most repositories have none.
	for _, entry := range entries {
		record := filepath.Join(gitDir, "worktrees", entry.Name())
		gitFile := pathIn(filepath.Join(record, "gitdir"), "")
		isTrees := filepath.Base(gitFile) == ".git" && pathIn(gitFile, "gitdir: ") == record
		if isTrees && filepath.Dir(gitFile) != top && !workspace.Within(gitFile, dir) {
			gitFiles = append(gitFiles, gitFile)
		}
	}
	return gitFiles
}
