package remote

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/workspace"
)

// maxSurvey bounds the answer of survey.sh: the listing, and as many files as fit after it.
const maxSurvey = 32 << 20

// PrefetchTree implements [workspace.Prefetcher].
func (w *Workspace) PrefetchTree(ctx context.Context, top, names string) (workspace.Files, error) {
	tree := &prefetched{
		Workspace: w,
		names:     names,
		resolved:  map[string]string{},
		entries:   map[string]workspace.Entry{},
		listings:  map[string][]workspace.Entry{},
		contents:  map[string][]byte{},
	}
	return tree, tree.survey(ctx, top)
}

// prefetched answers from memory where it can, and otherwise asks the sandbox.
type prefetched struct {
	*Workspace
	// names matches those of the files whose content is wanted.
	names    string
	resolved map[string]string
	entries  map[string]workspace.Entry
	listings map[string][]workspace.Entry
	contents map[string][]byte
}

// survey takes in a path and what lies below it, in one request.
func (p *prefetched) survey(ctx context.Context, top string) error {
	out, err := p.repeat(ctx, surveyScript, "survey", top, p.names, strconv.Itoa(maxSurvey))
	if err != nil {
		return &fs.PathError{Op: "search", Path: top, Err: err}
	}
	listing, archive, whole := bytes.Cut(out, []byte{0, 0})
	if !whole && len(out) >= maxSurvey {
		return fmt.Errorf("%s has too many files to list in %d MiB; narrow the path", top, maxSurvey>>20)
	}
	resolved, rest, _ := strings.Cut(string(listing)+"\x00", "\x00")
	p.resolved[top] = resolved
	if !whole {
		return nil // a directory could not be listed, so each is asked for singly
	}
	unpack(archive, p.contents)
	return p.takeListing(resolved, rest)
}

func (p *prefetched) takeListing(top, listing string) error {
	listings := map[string][]workspace.Entry{}
	var plain strings.Builder
	for _, record := range records(listing) {
		if dir, isMark := strings.CutPrefix(record, ">"); isMark {
			listings[path.Clean(dir)] = nil
		} else if own, isOwn := strings.CutPrefix(record, "="); isOwn {
			entries, err := parseEntries(top, own+"\x00")
			if err != nil {
				return err
			}
			p.entries[top] = entries[0]
		} else {
			plain.WriteString(record + "\x00")
		}
	}
	entries, err := parseEntries(".", plain.String())
	for _, entry := range entries {
		dir := path.Dir(entry.Path)
		if others, listed := listings[dir]; listed {
			listings[dir] = append(others, entry)
		}
	}
	maps.Copy(p.listings, listings)
	return err
}

func (p *prefetched) Resolve(ctx context.Context, name string) (string, error) {
	if resolved, known := p.resolved[name]; known {
		return resolved, nil
	}
	return p.Workspace.Resolve(ctx, name)
}

func (p *prefetched) Stat(ctx context.Context, name string) (workspace.Entry, error) {
	if entry, known := p.entries[name]; known {
		return entry, nil
	}
	return p.Workspace.Stat(ctx, name)
}

// List takes in the whole of a directory that the sandbox took for ignored, as one with tracked files.
func (p *prefetched) List(ctx context.Context, dir string) ([]workspace.Entry, error) {
	_, known := p.listings[dir]
	if _, parentKnown := p.listings[path.Dir(dir)]; !known && parentKnown {
		if err := p.survey(ctx, dir); err != nil {
			return nil, err
		}
	}
	if entries, known := p.listings[dir]; known {
		return entries, nil
	}
	return p.Workspace.List(ctx, dir)
}

func (p *prefetched) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if content, known := p.contents[name]; known {
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	if p.isMissing(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return p.Workspace.Open(ctx, name)
}

// isMissing reports whether a listing shows that a path, or a directory above it, does not exist.
func (p *prefetched) isMissing(name string) bool {
	if name == "." {
		return false
	}
	siblings, known := p.listings[path.Dir(name)]
	if !known {
		return p.isMissing(path.Dir(name))
	}
	return !slices.ContainsFunc(siblings, func(entry workspace.Entry) bool { return entry.Path == name })
}

func (p *prefetched) PrefetchFiles(ctx context.Context, paths []string) (map[string][]byte, error) {
	lacking := slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		_, known := p.contents[name]
		return known
	})
	contents, err := p.Workspace.PrefetchFiles(ctx, lacking)
	if err != nil {
		return nil, err
	}
	for _, name := range paths {
		if content, known := p.contents[name]; known {
			contents[name] = content
		}
	}
	return contents, nil
}
