package files

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/text"
)

// notebookHelp begins a read of a notebook, so that no tool's description has to say it.
const notebookHelp = "[edit_file works on these cells, without their outputs. A line such as <<cell new: code>> begins a new one. hashes shows the JSON.]\n"

var (
	errOutputEdit = errors.New("an output cannot be edited; quote the cells as if they had none")
	// buriedHeading is one that follows other text on its line.
	buriedHeading = regexp.MustCompile(`.<<cell(?: \w+)?: (?:code|markdown|raw)>>`)
)

// replaceIn makes edits in a notebook's cells, or else in the file's own text.
func (d *document) replaceIn(name string, edits []replacement) (count int, err error) {
	book, isNotebook := parseNotebook(name, *d)
	if !isNotebook {
		return d.replaceEach(edits)
	}
	cells := parse(book.sources())
	cells.inCells = true
	first := toLF(edits[0].Old)
	isShown := strings.Contains(toLF(book.String()), first)
	isInCells := strings.Contains(toLF(cells.body), first)
	switch {
	case !isInCells && isShown:
		return 0, errOutputEdit
	case !isInCells && strings.Contains(toLF(d.body), first):
		return d.replaceEach(edits)
	}
	for _, edit := range edits {
		if err := book.checkEdit(edit); err != nil {
			return 0, err
		}
	}
	count, err = cells.replaceEach(edits)
	if err != nil {
		return 0, err
	}
	if len(buriedHeading.FindAllString(cells.body, -1)) > len(buriedHeading.FindAllString(book.sources(), -1)) {
		return 0, errors.New("a cell's heading must have a line of its own; keep the line end before it")
	}
	d.body, err = book.withSources(cells.body, *d)
	return count, err
}

// checkEdit refuses an edit of an output, and one that would change headings by accident.
func (n notebook) checkEdit(edit replacement) error {
	if strings.Contains(edit.Old, outputMark+" of cell") {
		return errOutputEdit
	}
	if !edit.All || edit.Old == "" || strings.Contains(edit.Old, cellMark) {
		return nil
	}
	for i, c := range n.cells {
		if strings.Contains(c.heading(i+1), edit.Old) {
			return fmt.Errorf("old_string is also a part of the heading of cell %d; quote more of the text that you mean", i+1)
		}
	}
	return nil
}

// section is a heading, and the text below it.
type section struct {
	label string
	kind  string
	lines []string
}

func parseSections(sources string) ([]section, error) {
	var sections []section
	for line := range strings.Lines(sources) {
		heading := cellHeading.FindStringSubmatch(chomp(line))
		switch {
		case heading != nil:
			sections = append(sections, section{label: heading[1], kind: heading[2]})
		case isHeading(line) || len(sections) == 0:
			return nil, errors.New("each cell must begin with a line such as <<cell 2: code>> or <<cell new: markdown>>, and cannot be given an output")
		default:
			last := &sections[len(sections)-1]
			last.lines = append(last.lines, line)
		}
	}
	return sections, nil
}

// withSources returns the notebook's JSON with the cells that sources spells out. A cell that is
// unchanged keeps its bytes, and the others are laid out like it.
func (n notebook) withSources(sources string, file document) (string, error) {
	sections, err := parseSections(sources)
	if err != nil {
		return "", err
	}
	inner := n.list[1 : len(n.list)-1]
	lead := inner[:len(inner)-len(strings.TrimLeft(inner, " \t\r\n"))]
	trail := inner[len(strings.TrimRight(inner, " \t\r\n")):]
	var cells []string
	used := map[int]bool{}
	for i, s := range sections {
		var old cell
		if number, err := strconv.Atoi(s.label); err == nil {
			if number < 1 || number > len(n.cells) {
				return "", fmt.Errorf("there is no cell %d; begin a new one with <<cell new: %s>>", number, s.kind)
			}
			if used[number] {
				return "", fmt.Errorf("two cells have the number %d; begin the new one with <<cell new: %s>>", number, s.kind)
			}
			used[number] = true
			old = n.cells[number-1]
		}
		source := strings.TrimSuffix(strings.Join(s.lines, ""), "\n")
		if old.Kind == s.kind && string(old.Source) == source {
			cells = append(cells, string(old.raw))
			continue
		}
		fields, err := n.revise(old, s.kind, source, i)
		if err != nil {
			return "", err
		}
		encoded, err := layOut(fields, lead)
		if err != nil {
			return "", err
		}
		cells = append(cells, file.adopt(encoded))
	}
	return n.before + "[" + lead + strings.Join(cells, ","+lead) + trail + "]" + n.after, nil
}

// revise returns the fields of a cell with new content. old is empty for a new cell. Its outputs
// go, since they would pass for those of the new code.
func (n notebook) revise(old cell, kind, source string, position int) (map[string]json.RawMessage, error) {
	fields := map[string]json.RawMessage{"metadata": []byte("{}")}
	if old.raw != nil {
		if err := json.Unmarshal(old.raw, &fields); err != nil {
			return nil, err
		}
	} else if n.hasIDs {
		fields["id"] = []byte(strconv.Quote(text.Digest(n.list + strconv.Itoa(position))[:12]))
	}
	fields["cell_type"] = []byte(strconv.Quote(kind))
	if kind == "code" {
		fields["execution_count"] = []byte("null")
		fields["outputs"] = []byte("[]")
		delete(fields, "attachments")
	} else {
		delete(fields, "execution_count")
		delete(fields, "outputs")
	}
	var err error
	fields["source"], err = marshal(slices.AppendSeq([]string{}, strings.Lines(source)))
	return fields, err
}

// layOut indents a cell as those that follow lead, which are two levels deep.
func layOut(fields map[string]json.RawMessage, lead string) (string, error) {
	compact, err := marshal(fields)
	if err != nil || !strings.Contains(lead, "\n") {
		return string(compact), err
	}
	prefix := lead[strings.LastIndexByte(lead, '\n')+1:]
	var out bytes.Buffer
	err = json.Indent(&out, compact, prefix, cmp.Or(prefix[:len(prefix)/2], " "))
	return out.String(), err
}

// marshal leaves <, > and & as they are, as Jupyter does.
func marshal[T []string | map[string]json.RawMessage](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}
