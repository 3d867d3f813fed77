package prompt

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/workspace"
)

// guideNames are tried in order. The first that a directory has is its guide, even if that cannot be shown.
var guideNames = []string{"AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"}

// guidePlace is a directory that may have a guide.
type guidePlace struct {
	files workspace.Files
	// dir is its path in files, and shown its path from the workspace's root.
	dir   string
	shown string
}

func (p guidePlace) isKnown(known func(file string) bool) bool {
	return known != nil && slices.ContainsFunc(guideNames, func(name string) bool { return known(path.Join(p.shown, name)) })
}

// read returns the guide's path from the workspace's root, and what [readText] does.
func (p guidePlace) read(ctx context.Context, limit int) (file, content string, whole bool, err error) {
	for _, name := range guideNames {
		file = path.Join(p.shown, name)
		content, whole, err = readText(ctx, p.files, path.Join(p.dir, name), limit)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return file, content, whole, err
}

// placesAbove returns the directories from the repository's root down to the workspace's parent,
// and a function that releases them. What cannot be opened has no guide.
func placesAbove(files workspace.Files) (places []guidePlace, release func()) {
	all, hides := workspace.Unscreen(files)
	around := workspace.SurroundingsOf(all)
	top := around.Top
	root := cmp.Or(around.Original, files.Root())
	if top == "" || top == root || !workspace.Within(root, top) {
		return nil, func() {}
	}
	opened, err := workspace.OpenAround(top)
	if err != nil {
		return nil, func() {}
	}
	// No file tool reaches up here, so a link may lead only to other notes. A rule holds for a
	// file's name in the repository, and for its name from the workspace.
	notes := &workspace.Screened{Files: opened, Hides: func(name string) bool {
		fromRoot, err := filepath.Rel(root, path.Join(top, name))
		return err != nil || path.Ext(name) != ".md" || hides(name) || hides(fromRoot)
	}}
	steps := strings.Split(strings.Trim(strings.TrimPrefix(root, top), "/"), "/")
	for depth := range steps {
		places = append(places, guidePlace{files: notes, dir: path.Join(steps[:depth]...), shown: strings.Repeat("../", len(steps)-depth)})
	}
	return places, func() { _ = opened.Close() } // nothing was written
}
