package snapshot

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// tiesToOriginal reports whether a file of git's, at name in the source and target in the
// copy, would lead git back to the original repository or holds one of its locks.
func tiesToOriginal(in *os.Root, name, target string, info fs.FileInfo) bool {
	if info.Name() == ".git" && !info.IsDir() {
		// A submodule's relative pointer into the copied .git stays true.
		_, pointer, _ := read(in, name)
		gitDir, ok := strings.CutPrefix(strings.TrimSpace(string(pointer)), "gitdir: ")
		return !ok || path.IsAbs(gitDir) || !filepath.IsLocal(path.Join(path.Dir(target), gitDir))
	}
	inner, ok := strings.CutPrefix(target, ".git/")
	return ok && (strings.HasSuffix(inner, ".lock") ||
		slices.Contains([]string{"worktrees", "commondir", "gitdir", "locked", "config.worktree"}, inner))
}

var (
	// placement matches the settings that tell git where its work tree is.
	placement = regexp.MustCompile(`(?mi)^[ \t]*(?:worktree|bare)[ \t]*=.*\n?`)
	workTree  = regexp.MustCompile(`(?mi)^[ \t]*worktree[ \t]*=(.*)`)
)

// detachGit gives the copy of a linked worktree or a submodule a repository of its own, and
// makes the copy that repository's work tree.
func (c *copier) detachGit(ctx context.Context) error {
	for _, dir := range outsideGitDirs(c.root) {
		if err := c.tree(ctx, dir, ".git"); err != nil {
			return err
		}
	}
	e, config, err := leaf(c.out, ".git/config")
	if e.kind != file || config == nil {
		return err
	}
	return c.out.WriteFile(".git/config", placement.ReplaceAll(config, nil), e.perm)
}

// outsideGitDirs returns the directories that make up the repository which root's .git file
// points to, the shared one first. That file is untrusted, so the repository must point back.
func outsideGitDirs(root string) []string {
	gitDir := resolve(root, strings.TrimPrefix(readSetting(root, ".git"), "gitdir: "))
	realRoot := resolve(root, ".")
	if _, inside := within(realRoot, gitDir); gitDir == "" || inside {
		return nil
	}
	// The commondir file is not believed: it could name any directory at all.
	if worktrees := filepath.Dir(gitDir); filepath.Base(worktrees) == "worktrees" &&
		resolve(gitDir, readSetting(gitDir, "gitdir")) == filepath.Join(realRoot, ".git") {
		return []string{filepath.Dir(worktrees), gitDir}
	}
	if back := workTree.FindStringSubmatch(readSetting(gitDir, "config")); back != nil && resolve(gitDir, strings.TrimSpace(back[1])) == realRoot {
		return []string{gitDir}
	}
	return nil
}

// readSetting returns the trimmed content of a regular file, or else nothing.
func readSetting(dir, name string) string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return ""
	}
	defer func() { _ = root.Close() }()
	if e, content, _ := read(root, name); e.kind == file {
		return strings.TrimSpace(string(content))
	}
	return ""
}

// resolve returns the real path of name as seen from dir, or nothing if there is none.
func resolve(dir, name string) string {
	if name == "" {
		return ""
	}
	if !filepath.IsAbs(name) {
		name = dir + "/" + name
	}
	resolved, _ := filepath.EvalSymlinks(name)
	return resolved
}
