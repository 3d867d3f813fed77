package snapshot

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/workspace/gitignore"
)

type kind byte

const (
	absent    kind = 0
	file      kind = 'f'
	link      kind = 'l'
	directory kind = 'd'
	skipped   kind = 's'
)

// An entry is what a name holds. The zero value is nothing.
type entry struct {
	kind kind
	perm fs.FileMode // of a file
	id   string      // the digest of a blob or a tree; the size of a skipped file
}

// A tree maps the names in one directory to their entries.
type tree map[string]entry

// appendEntry adds one record of a tree object. Records are sorted by name.
func appendEntry(b []byte, name string, e entry) []byte {
	b = strconv.AppendUint(append(b, byte(e.kind)), uint64(e.perm), 8)
	b = append(append(b, ' '), e.id...)
	b = append(append(b, ' '), name...)
	return append(b, 0)
}

func (v *Vault) tree(id string) (tree, error) {
	data, err := v.get(trees, id)
	if err != nil {
		return nil, err
	}
	t := tree{}
	for record := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r == 0 }) {
		fields := strings.SplitN(record[1:], " ", 3)
		perm, err := strconv.ParseUint(fields[0], 8, 9)
		if err != nil || len(fields) != 3 {
			return nil, fmt.Errorf("snapshot object %s is not a tree", id)
		}
		t[fields[2]] = entry{kind(record[0]), fs.FileMode(perm), fields[1]}
	}
	return t, nil
}

// putTree stores the tree that holds these entries, which are keyed by path.
func (v *Vault) putTree(leaves map[string]entry) (id string, err error) {
	t := tree{}
	below := map[string]map[string]entry{}
	for name, e := range leaves {
		first, rest, nested := strings.Cut(name, "/")
		switch {
		case e.kind == absent:
		case !nested:
			t[name] = e
		case below[first] == nil:
			below[first] = map[string]entry{rest: e}
		default:
			below[first][rest] = e
		}
	}
	for name, leaves := range below {
		id, err = v.putTree(leaves)
		if err != nil {
			return "", err
		}
		t[name] = entry{kind: directory, id: id}
	}
	var data []byte
	for _, name := range slices.Sorted(maps.Keys(t)) {
		data = appendEntry(data, name, t[name])
	}
	return v.put(trees, data)
}

// content returns a file's bytes or a link's target, and nothing for an absent entry.
func (v *Vault) content(e entry) ([]byte, error) {
	if e.kind == absent {
		return nil, nil
	}
	return v.get(blobs, e.id)
}

// A change is a difference at one path. Neither side is a directory.
type change struct {
	path     string
	from, to entry
}

func (c change) skipped() bool { return c.from.kind == skipped || c.to.kind == skipped }

// Changed returns the sorted, slash-separated paths at which two snapshots differ.
func (v *Vault) Changed(from, to string) ([]string, error) {
	changes, err := v.diff(from, to)
	return pathsOf(changes), err
}

func pathsOf(changes []change) []string {
	var paths []string
	for _, c := range changes {
		paths = append(paths, c.path)
	}
	return paths
}

func (v *Vault) diff(from, to string) ([]change, error) {
	changes, err := v.appendDiff(nil, "", entry{kind: directory, id: from}, entry{kind: directory, id: to})
	slices.SortFunc(changes, func(a, b change) int { return strings.Compare(a.path, b.path) })
	return changes, err
}

func (v *Vault) appendDiff(changes []change, name string, from, to entry) (_ []change, err error) {
	var before, after tree
	if from.kind == directory {
		before, err = v.tree(from.id)
		if err != nil {
			return nil, err
		}
		from = entry{}
	}
	if to.kind == directory {
		after, err = v.tree(to.id)
		if err != nil {
			return nil, err
		}
		to = entry{}
	}
	if from != to {
		changes = append(changes, change{name, from, to})
	}
	children := tree{}
	maps.Copy(children, before)
	maps.Copy(children, after)
	for child := range children {
		if before[child] != after[child] {
			changes, err = v.appendDiff(changes, path.Join(name, child), before[child], after[child])
			if err != nil {
				return nil, err
			}
		}
	}
	return changes, nil
}

// edits is diff, less the files that left the snapshot only because it came to ignore them.
func (v *Vault) edits(from, to string) ([]change, error) {
	changes, err := v.diff(from, to)
	if err != nil {
		return nil, err
	}
	return withoutNewlyIgnored(changes, func() (ignoreFiles, error) { return v.ignoreFiles(to) })
}

func withoutNewlyIgnored(changes []change, rulesAfter func() (ignoreFiles, error)) ([]change, error) {
	if !slices.ContainsFunc(changes, func(c change) bool { return path.Base(c.path) == ignoreFile }) {
		return changes, nil
	}
	files, err := rulesAfter()
	if err != nil {
		return nil, err
	}
	tree := gitignore.NewTree(files)
	var edits []change
	for _, c := range changes {
		ignored := false
		if c.to.kind == absent {
			ignored, err = tree.Ignores(c.path)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrTooLarge, err)
		}
		if !ignored {
			edits = append(edits, c)
		}
	}
	return edits, nil
}
