package worktree

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/workspace"
)

const (
	dotGit = ".git"
	// maxRecord bounds git's small files, such as its configuration.
	maxRecord = 1 << 20
	maxIndex  = 128 << 20
)

// repository is what a walk needs of one. The zero value stands for a directory that is in none.
type repository struct {
	// top ends in a slash.
	top string
	// tracked is sorted, folded and relative to top.
	tracked []string
	settings
}

// fold lowers ASCII letters where the repository ignores case. Git folds no others.
func (r *repository) fold(s string) string {
	if !r.ignoreCase {
		return s
	}
	folded := []byte(s)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c - 'A' + 'a'
		}
	}
	return string(folded)
}

func (r *repository) tracks(name string) bool {
	_, found := slices.BinarySearch(r.tracked, r.fold(strings.TrimPrefix(name, r.top)))
	return found
}

func (r *repository) tracksBelow(dir string) bool {
	prefix := r.fold(strings.TrimPrefix(dir, r.top)) + "/"
	i, _ := slices.BinarySearch(r.tracked, prefix)
	return i < len(r.tracked) && strings.HasPrefix(r.tracked[i], prefix)
}

// openRepository returns the scope at the top of the repository that an entry named .git stands for.
func (w *walker) openRepository(ctx context.Context, marker workspace.Entry) (at scope, isRepository bool, err error) {
	own, common, err := w.gitDirs(ctx, marker)
	if err != nil || own == "" {
		return scope{}, false, err
	}
	configured, err := w.readSettings(ctx, own, common)
	if err != nil {
		return scope{}, false, err
	}
	top := path.Dir(marker.Path)
	at.repo = &repository{top: withSlash(top), settings: configured}
	if err := w.readTracked(ctx, at.repo, own); err != nil {
		return scope{}, false, err
	}
	// Later rules override earlier ones.
	if err := w.addExcludesFile(ctx, &at, top); err != nil {
		return scope{}, false, err
	}
	err = w.addRules(ctx, &at, top, path.Join(common, "info", "exclude"))
	return at, true, err
}

func (w *walker) readSettings(ctx context.Context, own, common string) (settings, error) {
	found := settings{hashSize: sha1Size}
	config, err := w.read(ctx, path.Join(common, "config"), maxRecord)
	found.apply(string(config))
	if found.perWorktree {
		config, err = w.read(ctx, path.Join(own, "config.worktree"), maxRecord)
		found.apply(string(config))
	}
	return found, err
}

// addExcludesFile adds the rules of core.excludesFile. The repository's setting replaces the user's.
// A model can write it, so it leads to nothing that the walk could not read anyway.
func (w *walker) addExcludesFile(ctx context.Context, at *scope, top string) error {
	file := w.source.userExcludes
	if at.repo.excludesFile != nil {
		file = w.source.expand(*at.repo.excludesFile)
	}
	if file == "" || file == os.DevNull {
		return nil
	}
	if !strings.HasPrefix(file, "~") {
		file = follow(top, file)
	}
	if !w.source.reaches(ctx, file) {
		return w.report(workspace.Entry{Path: file}, NotApplied)
	}
	return w.addRules(ctx, at, top, file)
}

// gitDirs returns the directory with a tree's index, and the one that it shares with the repository's
// other worktrees. They are empty if marker stands for no repository.
func (w *walker) gitDirs(ctx context.Context, marker workspace.Entry) (own, common string, err error) {
	if !marker.Mode.IsRegular() {
		head, err := w.read(ctx, path.Join(marker.Path, "HEAD"), maxRecord)
		if len(head) == 0 {
			return "", "", err
		}
		return marker.Path, marker.Path, nil
	}
	content, err := w.read(ctx, marker.Path, maxRecord)
	target, isLink := strings.CutPrefix(string(content), "gitdir: ")
	if !isLink {
		return "", "", err
	}
	own = follow(path.Dir(marker.Path), target)
	content, err = w.read(ctx, path.Join(own, "commondir"), maxRecord)
	return own, follow(own, string(content)), err
}

// follow returns where a line with a path leads from dir.
func follow(dir, line string) string {
	target := strings.TrimRight(line, "\r\n")
	if path.IsAbs(target) {
		return path.Clean(target)
	}
	return path.Join(dir, target)
}

func (w *walker) readTracked(ctx context.Context, repo *repository, gitDir string) error {
	own, err := w.readIndex(ctx, path.Join(gitDir, "index"), repo.hashSize)
	if err != nil {
		return err
	}
	repo.tracked = own.names
	if own.shared != "" {
		shared, err := w.readIndex(ctx, path.Join(gitDir, "sharedindex."+own.shared), repo.hashSize)
		if err != nil {
			return err
		}
		repo.tracked = append(repo.tracked, withoutDeleted(shared.names, own.deleted)...)
	}
	for i, name := range repo.tracked {
		repo.tracked[i] = repo.fold(name)
	}
	slices.Sort(repo.tracked)
	return nil
}

func (w *walker) readIndex(ctx context.Context, file string, hashSize int) (index, error) {
	content, err := w.read(ctx, file, maxIndex)
	if len(content) == 0 {
		return index{}, err
	}
	parsed, ok := parseIndex(content, hashSize, &w.nameBytes)
	if !ok {
		return index{}, w.report(workspace.Entry{Path: file}, NotApplied)
	}
	return parsed, nil
}
