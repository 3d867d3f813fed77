package job

import (
	"maps"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/workspace/confine"
)

// wish is what one path should be in a command's view.
type wish struct {
	confine.Mount
	// firm makes a path read-only even inside one that is writable.
	firm bool
}

// ownPlaces are those of which a view has its own.
var ownPlaces = []string{"/proc", "/dev", "/tmp"}

// mounts returns the fewest mounts that show a command its reach, whose paths have been resolved.
func (p Place) mounts(root string, r reach, links []confine.Link) []confine.Mount {
	var wishes []wish
	add := func(access confine.Access, firm bool, paths ...string) {
		for _, path := range paths {
			wishes = append(wishes, wish{confine.Mount{Path: path, Access: access}, firm})
		}
	}
	// Of two wishes for one path, the later holds.
	add(confine.Readable, false, slices.DeleteFunc(belowTheRoot(r.read), func(path string) bool { return path == "/proc" })...)
	// A cover stays behind when a directory above it is renamed, so none of those may be writable.
	add(confine.Readable, false, belowTheRoot(r.write)...)
	add(confine.Writable, false, carveAll(belowTheRoot(r.write), r.hidden)...)
	add(confine.Hidden, false, slices.DeleteFunc(slices.Clone(r.hidden), func(path string) bool { return contains(root, path) })...)
	if p.Writable == nil {
		add(confine.Writable, false, root)
	} else {
		add(confine.Readable, true, root)
	}
	return frameInTemp(needed(wishes), links)
}

// belowTheRoot replaces "/" with what it holds.
func belowTheRoot(paths []string) []string {
	others := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return path == "/" })
	if len(others) == len(paths) {
		return others
	}
	return append(others, slices.DeleteFunc(entriesOf("/"), func(path string) bool { return slices.Contains(ownPlaces, path) })...)
}

// needed leaves out each wish that those for the directories above it already meet.
func needed(wishes []wish) []confine.Mount {
	last := map[string]wish{}
	for _, w := range wishes {
		last[w.Path] = w
	}
	var mounts []confine.Mount
	for _, path := range slices.Sorted(maps.Keys(last)) {
		w := last[path]
		around := accessAt(mounts, path)
		if w.Access != around && (w.firm || w.Access != confine.Readable || around != confine.Writable) {
			mounts = append(mounts, w.Mount)
		}
	}
	return mounts
}

// accessAt takes mounts in the order of their paths.
func accessAt(mounts []confine.Mount, path string) confine.Access {
	for _, m := range slices.Backward(mounts) {
		if contains(m.Path, path) {
			return m.Access
		}
	}
	return confine.Hidden
}

// frameInTemp gives what lies deep in the host's /tmp a read-only way there. Otherwise a write beside a
// workspace would seem to work, and land in the command's own /tmp.
func frameInTemp(mounts []confine.Mount, links []confine.Link) []confine.Mount {
	var paths []string
	for _, m := range mounts {
		paths = append(paths, m.Path)
	}
	for _, link := range links {
		paths = append(paths, link.Path)
	}
	for _, temp := range []string{"/tmp/", "/var/tmp/"} {
		for _, path := range paths {
			rest, inTemp := strings.CutPrefix(path, temp)
			first, _, deep := strings.Cut(rest, "/")
			covered := slices.ContainsFunc(mounts, func(m confine.Mount) bool { return contains(m.Path, temp+first) })
			if inTemp && deep && !covered {
				mounts = slices.Insert(mounts, 0, confine.Mount{Path: temp + first, Access: confine.Hidden})
			}
		}
	}
	return mounts
}
