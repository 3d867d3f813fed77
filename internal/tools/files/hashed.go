package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

type hashedArgs struct {
	Path  string     `json:"path"`
	Edits []lineEdit `json:"edits"`
}

type lineEdit struct {
	Start   string `json:"start"`
	End     string `json:"end,omitempty"`
	Content string `json:"content" jsonschema:"no anchors; empty deletes"`
	Insert  string `json:"insert,omitempty" jsonschema:"before or after: keeps the lines"`
}

// splice replaces the lines [from, to), counted from 0.
type splice struct {
	from, to int
	content  string
}

// anchor names a line by its number and its content.
func anchor(n int, line string) string { return fmt.Sprintf("%d:%s", n, text.Digest(line)[:6]) }

func editHashed(ctx context.Context, call tools.Call, in hashedArgs) (change, error) {
	file, doc, err := loadForEdit(ctx, call, in.Path, len(in.Edits))
	if err != nil {
		return change{}, err
	}
	if err := doc.editLines(in.Edits); err != nil {
		return change{}, fmt.Errorf("%s: %w", file.path, err)
	}
	return edited(file, doc, len(in.Edits)), nil
}

func (d *document) editLines(edits []lineEdit) error {
	// A last line that has no end borrows one, so that all lines are alike.
	borrowed := d.body != "" && !strings.HasSuffix(d.body, "\n")
	lines := slices.Collect(strings.Lines(d.body))
	splices := make([]splice, len(edits))
	for i, edit := range edits {
		var err error
		splices[i], err = edit.locate(lines)
		if s := splices[i]; err == nil && s.content != "" {
			err = d.checkEncoding(s.content, strings.Join(lines[s.from:s.to], ""))
		}
		if err != nil {
			return fmt.Errorf("edit %d: %w", i+1, err)
		}
	}
	if borrowed {
		lines[len(lines)-1] += d.eol
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(a.from-b.from, a.to-b.to) })

	var out []string
	next := 0
	for _, s := range splices {
		if s.from < next {
			return fmt.Errorf("two edits overlap at line %d; join them into one", s.from+1)
		}
		out = append(out, lines[next:s.from]...)
		if s.content != "" {
			out = append(out, d.rewrite(strings.Join(lines[s.from:s.to], ""), toLF(chomp(s.content))+"\n"))
		}
		next = s.to
	}
	d.body = strings.Join(append(out, lines[next:]...), "")
	if borrowed {
		d.body = chomp(d.body)
	}
	return nil
}

func (e lineEdit) locate(lines []string) (splice, error) {
	first, err := lineAt(lines, e.Start)
	if err != nil {
		return splice{}, err
	}
	last, err := lineAt(lines, cmp.Or(e.End, e.Start))
	if err != nil {
		return splice{}, err
	}
	if last < first {
		return splice{}, errors.New("end comes before start; swap them")
	}
	switch e.Insert {
	case "":
		return splice{first - 1, last, e.Content}, nil
	case "before":
		return splice{first - 1, first - 1, e.Content}, nil
	case "after":
		return splice{last, last, e.Content}, nil
	}
	return splice{}, fmt.Errorf("insert is %q, and must be before or after", text.Clip(e.Insert, 40))
}

// lineAt returns the number of the line that an anchor names.
func lineAt(lines []string, name string) (int, error) {
	number, _, ok := strings.Cut(name, ":")
	n, err := strconv.Atoi(number)
	if !ok || err != nil {
		return 0, fmt.Errorf("%q is not a LINE:HASH anchor; read_file shows them with hashes set", text.Clip(name, 40))
	}
	if n < 1 || n > len(lines) || anchor(n, chomp(lines[n-1])) != name {
		return 0, fmt.Errorf("no line has the anchor %s; read the file again with hashes set", text.Clip(name, 40))
	}
	return n, nil
}
