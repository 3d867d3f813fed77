package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/reckon/reckon/internal/tools"
)

const maxEdits = 200

type replacement struct {
	Old string `json:"old_string"`
	New string `json:"new_string"`
	All bool   `json:"replace_all,omitempty"`
}

type editArgs struct {
	Path string `json:"path"`
	replacement
}

type multiEditArgs struct {
	Path  string        `json:"path"`
	Edits []replacement `json:"edits"`
}

func editFile(ctx context.Context, call tools.Call, in editArgs) (change, error) {
	return multiEdit(ctx, call, multiEditArgs{in.Path, []replacement{in.replacement}})
}

func multiEdit(ctx context.Context, call tools.Call, in multiEditArgs) (change, error) {
	file, doc, err := loadForEdit(ctx, call, in.Path, len(in.Edits))
	if err != nil {
		return change{}, err
	}
	total, err := doc.replaceIn(file.path, in.Edits)
	if err != nil {
		return change{}, fmt.Errorf("%s: %w", file.path, err)
	}
	planned := edited(file, doc, total)
	planned.quoted = true
	return planned, nil
}

// loadForEdit does not ask that the file was read: an edit quotes what it replaces.
func loadForEdit(ctx context.Context, call tools.Call, name string, edits int) (original, document, error) {
	if edits < 1 || edits > maxEdits {
		return original{}, document{}, fmt.Errorf("edits must have 1 to %d items, not %d", maxEdits, edits)
	}
	file, _, err := load(ctx, call, name)
	if err != nil {
		return original{}, document{}, err
	}
	if file.digest == "" {
		return original{}, document{}, fmt.Errorf("%s: %w (write_file creates one)", file.path, fs.ErrNotExist)
	}
	doc, err := parseForWriting(file)
	return file, doc, err
}

func edited(file original, doc document, places int) change {
	if places == 1 {
		return change{original: file, next: doc.String(), report: fmt.Sprintf("Edited %s.", file.path)}
	}
	return change{original: file, next: doc.String(), report: fmt.Sprintf("Edited %s in %d places.", file.path, places)}
}

func (d *document) replaceEach(edits []replacement) (total int, err error) {
	for i, edit := range edits {
		count, err := d.replace(edit)
		if err != nil {
			if len(edits) > 1 {
				err = fmt.Errorf("no edit was made, because of edit %d: %w", i+1, err)
			}
			return 0, err
		}
		total += count
	}
	return total, nil
}

// replace matches as if all line ends were LF, and leaves each byte outside a match as it was.
func (d *document) replace(edit replacement) (count int, err error) {
	if err := d.checkEncoding(edit.Old, edit.New); err != nil {
		return 0, err
	}
	view := toLF(d.body)
	old := toLF(edit.Old)
	with := d.adopt(toLF(edit.New))
	count = strings.Count(view, old)
	switch {
	case old == "":
		return 0, errors.New("old_string is empty; quote the text to replace, or use write_file")
	case count == 0:
		return 0, d.notFound(view, old, toLF(edit.New))
	case !edit.All && strings.Index(view, old) != strings.LastIndex(view, old):
		return 0, d.ambiguous(view, old)
	case len(d.body)+count*(len(with)-len(old)) > maxFile:
		return 0, errTooLarge
	}
	var out strings.Builder
	rest := d.body
	for range count {
		kept, after, _ := strings.Cut(view, old)
		start := span(rest, len(kept))
		end := start + span(rest[start:], len(old))
		if err := d.checkBoundary(kept, old[0]); err != nil {
			return 0, err
		}
		out.WriteString(rest[:start])
		if d.mixed && strings.Contains(old, "\n") {
			with = d.rewrite(rest[start:end], toLF(edit.New))
		}
		out.WriteString(with)
		view = after
		rest = rest[end:]
	}
	d.body = out.String() + rest
	return count, nil
}

// span returns how many bytes of s make the first n bytes of toLF(s).
func span(s string, n int) int {
	end := 0
	for range n {
		if strings.HasPrefix(s[end:], "\r\n") {
			end++
		}
		end++
	}
	return end
}
