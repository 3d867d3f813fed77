package files

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/text/suggest"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/gitignore"
)

const (
	// maxNamed is how many of a directory's entries an error lists.
	maxNamed = 20
	// The search for similar names stops at whichever of these comes first.
	maxNearbyDirs  = 200
	maxNearbyNames = 20_000
)

// alternatives returns a clause with the paths that resemble the one asked for, or else with what
// dir holds. It is empty if there is nothing that may be said.
func (a adviser) alternatives(ctx context.Context, dir string) string {
	// The listing comes first, since the search may use up the time.
	contents := a.contents(ctx, dir)
	if !a.call.Offers("read_file") && !a.call.Offers("list_dir") {
		return contents
	}
	var similar []string
	for _, name := range suggest.Similar(a.asked, a.nearby(ctx, dir)) {
		if a.mayName(name) {
			similar = append(similar, shown(name))
		}
		if len(similar) == suggest.Few {
			break
		}
	}
	if len(similar) == 0 {
		return contents
	}
	return "; " + suggest.Question(similar)
}

// contents returns a clause that lists dir, for a run that could list it itself. It gives no
// count, which would tell of what is hidden.
func (a adviser) contents(ctx context.Context, dir string) string {
	if !a.call.Offers("list_dir") {
		return ""
	}
	entries, _ := a.call.Files.List(ctx, dir) // advice is not worth a second error
	var names []string
	for _, entry := range entries {
		if ctx.Err() != nil {
			return ""
		}
		if !a.mayName(entry.Path) {
			continue
		}
		if len(names) == maxNamed {
			names = append(names, "and more, which list_dir shows")
			break
		}
		names = append(names, shown(path.Base(entry.Path))+slashIfDir(entry))
	}
	switch {
	case len(names) == 0:
		return ""
	case dir == ".":
		dir = "the root (.)"
	}
	return "; " + dir + " holds: " + strings.Join(names, ", ")
}

// nearby returns the paths in first, and then those nearest the root. It goes level by level, so
// that one enormous directory cannot use up the search.
func (a adviser) nearby(ctx context.Context, first string) []string {
	var ignore *gitignore.Rules
	ignore, _ = ignore.With("", rootIgnoreFile(ctx, a.call.Files)) // rules over the limits hide nothing

	var names []string
	dirs := slices.Compact([]string{first, "."})
	for i := 0; i < len(dirs) && len(names) < maxNearbyNames && ctx.Err() == nil; i++ {
		entries, _ := a.call.Files.List(ctx, dirs[i]) // one that cannot be read suggests nothing
		for _, entry := range entries[:min(len(entries), maxNearbyNames)] {
			if ctx.Err() != nil {
				return names
			}
			ignored := ignore.Lists(entry.Path, entry.Mode.IsDir())
			if !ignored || dirs[i] == first {
				names = append(names, entry.Path+slashIfDir(entry))
			}
			if entry.Mode.IsDir() && !ignored && entry.Path != first && len(dirs) < maxNearbyDirs && a.mayName(entry.Path) {
				dirs = append(dirs, entry.Path)
			}
		}
	}
	return names
}

// rootIgnoreFile is empty if the file cannot be read or is too large.
func rootIgnoreFile(ctx context.Context, files workspace.Files) string {
	content, _ := workspace.ReadFile(ctx, files, gitignore.FileName, gitignore.MaxFileBytes)
	return string(content)
}

func (a adviser) mayName(name string) bool {
	name = path.Clean(name)
	return !workspace.InGit(name) && a.call.MayName(name)
}

func slashIfDir(entry workspace.Entry) string {
	if entry.Mode.IsDir() {
		return "/"
	}
	return ""
}
