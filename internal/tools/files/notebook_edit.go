package files

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/text"
)

// notebookHelp begins a read of a notebook, so that no tool's description has to say it.
const notebookHelp = "[edit_file works on these cells, without their outputs. A line such as <<cell new: code>> begins a new one. hashes shows the JSON.]\n"

// replaceIn makes edits in a notebook's cells, or else in the file's own text.
func (d *document) replaceIn(name string, edits []replacement) (count int, err error) {
	book, isNotebook := parseNotebook(name, *d)
	if !isNotebook {
		return d.replaceEach(edits)
	}
	cells := parse(book.sources())
	first := toLF(edits[0].Old)
	if !strings.Contains(toLF(cells.body), first) && strings.Contains(toLF(d.body), first) {
		return d.replaceEach(edits)
	}
	if slices.ContainsFunc(edits, func(edit replacement) bool { return strings.Contains(edit.Old, outputMark+" of cell") }) {
		return 0, errors.New("an output cannot be edited; quote the cells as if they had none")
	}
	count, err = cells.replaceEach(edits)
	if err != nil {
		return 0, err
	}
	d.body, err = book.withSources(cells.body, *d)
	return count, err
}

// checkNotebook refuses a change that would leave a notebook that Jupyter cannot open.
func (c *change) checkNotebook() error {
	if path.Ext(c.path) != notebookExtension {
		return nil
	}
	next := parse(decode(c.next)).body
	wasJSON := json.Valid([]byte(parse(decode(string(c.content))).body))
	if !json.Valid([]byte(next)) && (wasJSON || isHeading(next)) {
		return fmt.Errorf("%s is a notebook, and would not be valid JSON; write it as JSON, or change its cells with edit_file", c.path)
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
		if number, err := strconv.Atoi(s.label); err == nil && number >= 1 && number <= len(n.cells) {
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
