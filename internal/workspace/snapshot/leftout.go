package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// maxNamed is how many files of one ignored directory are named one by one.
const maxNamed = 10

// LeftOut names the files that would be lost with the working copy in dir: those that are not in
// theirs, its snapshot, and are not the same in root. They are ignored files, and those that cannot
// be read. A directory with many of them is named in their place, with their number.
func (v *Vault) LeftOut(ctx context.Context, root, dir, theirs string) ([]string, error) {
	all, err := v.appendDiff(nil, "", entry{}, entry{kind: directory, id: theirs})
	if err != nil {
		return nil, err
	}
	recorded := recordedIn(all)
	ours, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer func() { _ = ours.Close() }()
	copied, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = copied.Close() }()

	var lost []string
	err = walk(copied, ".", func(name string, info fs.FileInfo) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case reserved(info.Name()):
			return fs.SkipDir
		case info.IsDir() && canList(copied, name):
			return nil
		case !info.IsDir() && (recorded[name] || !differs(ours, copied, name, info)):
			return nil
		}
		lost = append(lost, name)
		return fs.SkipDir
	})
	return grouped(lost, recorded), err
}

// recordedIn returns the files that a snapshot holds, and its directories with a slash.
func recordedIn(all []change) map[string]bool {
	recorded := map[string]bool{}
	for _, c := range all {
		recorded[c.path] = !c.skipped()
		for parent := range parents(c.path) {
			recorded[parent+"/"] = true
		}
	}
	return recorded
}

func grouped(lost []string, recorded map[string]bool) []string {
	groups := map[string][]string{}
	for _, name := range lost {
		top := outermostUnrecorded(name, recorded)
		groups[top] = append(groups[top], name)
	}
	var names []string
	for _, top := range slices.Sorted(maps.Keys(groups)) {
		if group := groups[top]; len(group) > maxNamed {
			names = append(names, fmt.Sprintf("%s (%d files)", top, len(group)))
		} else {
			names = append(names, slices.Sorted(slices.Values(group))...)
		}
	}
	return names
}

func outermostUnrecorded(name string, recorded map[string]bool) string {
	for parent := range parents(name) {
		if !recorded[parent+"/"] {
			return parent + "/"
		}
	}
	return name
}

func canList(root *os.Root, dir string) bool {
	f, err := root.Open(dir + "/.")
	return err == nil && f.Close() == nil
}

// differs reports whether the copy has a file or a link that ours is not proven to have too.
func differs(ours, copied *os.Root, name string, info fs.FileInfo) bool {
	if info.Mode()&fs.ModeSymlink != 0 {
		mine, err := ours.Readlink(name)
		theirs, _ := copied.Readlink(name)
		// Copy points an absolute link within the workspace at the copy.
		return err != nil || strings.TrimPrefix(mine, ours.Name()) != strings.TrimPrefix(theirs, copied.Name())
	}
	if !info.Mode().IsRegular() {
		return false // a socket or a pipe holds nothing
	}
	if mine, err := ours.Lstat(name); err != nil || !mine.Mode().IsRegular() || mine.Size() != info.Size() {
		return true
	}
	mine := checksum(ours, name)
	return mine == nil || !bytes.Equal(mine, checksum(copied, name))
}

// checksum returns nil for a file that cannot be read.
func checksum(root *os.Root, name string) []byte {
	f, err := openFile(root, name)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return nil
	}
	return hash.Sum(nil)
}
