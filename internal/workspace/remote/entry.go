package remote

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/internal/workspace"
)

// fileTypes are the letters of find's %y.
var fileTypes = map[rune]fs.FileMode{
	'd': fs.ModeDir,
	'l': fs.ModeSymlink,
	'p': fs.ModeNamedPipe,
	's': fs.ModeSocket,
	'b': fs.ModeDevice,
	'c': fs.ModeDevice | fs.ModeCharDevice,
}

// parseEntries reads what files.sh prints of the entries under dir, and puts them in the order
// of [fs.WalkDir].
func parseEntries(dir, listing string) ([]workspace.Entry, error) {
	var entries []workspace.Entry
	for _, record := range records(listing) {
		var (
			entry          workspace.Entry
			kind           rune
			seconds, nanos int64
		)
		facts, name, _ := strings.Cut(record, "/")
		if _, err := fmt.Sscanf(facts, "%c %o %d %d.%9d", &kind, &entry.Mode, &entry.Size, &seconds, &nanos); err != nil {
			return nil, fmt.Errorf("read the sandbox's listing of %q: %w", dir, err)
		}
		entry.Path = path.Join(dir, name)
		entry.Mode = entry.Mode.Perm() | fileTypes[kind]
		entry.ModTime = time.Unix(seconds, nanos)
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b workspace.Entry) int {
		return slices.Compare(strings.Split(a.Path, "/"), strings.Split(b.Path, "/"))
	})
	return entries, nil
}

// records splits text in which a NUL ends each item. The result is never nil.
func records(s string) []string {
	items := strings.Split(s, "\x00")
	return items[:len(items)-1]
}
