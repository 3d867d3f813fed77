package files

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A Jupyter notebook is JSON in which each line of code is a quoted string, among images in base64.
// A model is shown its cells as text instead, each below a heading, and edits that text.

const (
	notebookExtension = ".ipynb"
	// These begin the headings.
	cellMark   = "<<cell"
	outputMark = "<<output"
)

var (
	cellHeading = regexp.MustCompile(`^<<cell(?: (\w+))?: (code|markdown|raw)>>$`)
	colorCode   = regexp.MustCompile(`\x1b\[[0-9;]*m`)
)

// notebook is one in version 4 of the format.
type notebook struct {
	cells []cell
	// before and after are the file's text around the list of cells, and list is that list's.
	before string
	list   string
	after  string
	// hasIDs is set from version 4.5, in which each cell needs an id.
	hasIDs bool
}

type cell struct {
	Kind    string    `json:"cell_type"`
	Source  multiline `json:"source"`
	Outputs []output  `json:"outputs"`
	// raw is the cell as the file has it.
	raw json.RawMessage
}

type output struct {
	Text      multiline                  `json:"text"`
	Data      map[string]json.RawMessage `json:"data"`
	Error     string                     `json:"ename"`
	Message   string                     `json:"evalue"`
	Traceback []string                   `json:"traceback"`
}

// multiline is text that a notebook has as a string, or as a list of lines.
type multiline string

// UnmarshalJSON implements [json.Unmarshaler].
func (m *multiline) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(m))
	}
	var lines []string
	err := json.Unmarshal(data, &lines)
	*m = multiline(strings.Join(lines, ""))
	return err
}

// parseNotebook returns false for any other file, and for a notebook that must be shown as its JSON:
// one that is damaged, or whose text could be taken for a heading.
func parseNotebook(name string, doc document) (notebook, bool) {
	var file struct {
		Cells json.RawMessage `json:"cells"`
		Major int             `json:"nbformat"`
		Minor int             `json:"nbformat_minor"`
	}
	if path.Ext(name) != notebookExtension || doc.foreign || json.Unmarshal([]byte(doc.body), &file) != nil || file.Major != 4 {
		return notebook{}, false
	}
	var raws []json.RawMessage
	end := endOfCells(doc.body)
	if json.Unmarshal(file.Cells, &raws) != nil || raws == nil || !strings.HasSuffix(doc.body[:end], string(file.Cells)) {
		return notebook{}, false
	}
	book := notebook{before: doc.body[:end-len(file.Cells)], list: string(file.Cells), after: doc.body[end:], hasIDs: file.Minor >= 5}
	for _, raw := range raws {
		c := cell{raw: raw}
		if json.Unmarshal(raw, &c) != nil || !cellHeading.MatchString(c.heading(1)) {
			return notebook{}, false
		}
		if slices.ContainsFunc(strings.Split(string(c.Source), "\n"), isHeading) {
			return notebook{}, false
		}
		book.cells = append(book.cells, c)
	}
	return book, true
}

// endOfCells returns the offset at which the value of an object's "cells" ends, or 0.
func endOfCells(object string) int {
	decoder := json.NewDecoder(strings.NewReader(object))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var key json.Token
		key, err = decoder.Token()
		if err == nil {
			err = decoder.Decode(new(json.RawMessage))
		}
		if err == nil && key == "cells" {
			return int(decoder.InputOffset())
		}
	}
	return 0
}

func isHeading(line string) bool {
	return strings.HasPrefix(line, cellMark) || strings.HasPrefix(line, outputMark)
}

func (c cell) heading(number int) string { return fmt.Sprintf("%s %d: %s>>", cellMark, number, c.Kind) }

// text ends the source with one more line end, so that it can be told back exactly.
func (c cell) text(number int) string {
	if c.Source == "" {
		return c.heading(number) + "\n"
	}
	return c.heading(number) + "\n" + string(c.Source) + "\n"
}

// sources is the text that an edit works on.
func (n notebook) sources() string {
	var out strings.Builder
	for i, c := range n.cells {
		out.WriteString(c.text(i + 1))
	}
	return out.String()
}

// String is the text that a model reads.
func (n notebook) String() string {
	var out strings.Builder
	for i, c := range n.cells {
		out.WriteString(c.text(i + 1))
		if len(c.Outputs) > 0 {
			fmt.Fprintf(&out, "%s of cell %d>>\n", outputMark, i+1)
		}
		for _, o := range c.Outputs {
			out.WriteString(strings.TrimSuffix(colorCode.ReplaceAllString(o.String(), ""), "\n") + "\n")
		}
	}
	return out.String()
}

// String gives an output's plain text, and names its other forms.
func (o output) String() string {
	if o.Error != "" {
		return cmp.Or(strings.Join(o.Traceback, "\n"), o.Error+": "+o.Message)
	}
	var parts []string
	for _, mediaType := range slices.Sorted(maps.Keys(o.Data)) {
		var plain multiline
		if mediaType != "text/plain" || json.Unmarshal(o.Data[mediaType], &plain) != nil {
			plain = multiline("[" + mediaType + ", not shown]")
		}
		parts = append(parts, string(plain))
	}
	return string(o.Text) + strings.Join(parts, "\n")
}

// asShown returns a notebook's cells, and any other document as it is.
func (d document) asShown(name string) (lines document, isNotebook bool) {
	if book, ok := parseNotebook(name, d); ok && len(book.cells) > 0 {
		return parse(book.String()), true
	}
	return d, false
}

// AsShown returns the text whose lines read_file numbers, or content itself if that is not text.
func AsShown(name string, content []byte) []byte {
	doc, err := parseText(name, content)
	if err != nil {
		return content
	}
	doc, _ = doc.asShown(name)
	return []byte(doc.mark + doc.body)
}
