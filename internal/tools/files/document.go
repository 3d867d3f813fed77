package files

import (
	"fmt"
	"iter"
	"strings"
)

const byteOrderMark = "\uFEFF"

// document is a text file. A model sees it with no byte order mark and with LF line ends;
// the file keeps its own.
type document struct {
	mark string
	body string
	// eol is the prevailing line end, which new text is given.
	eol string
}

func parse(content string) document {
	doc := document{body: content, eol: "\n"}
	if body, ok := strings.CutPrefix(content, byteOrderMark); ok {
		doc.mark, doc.body = byteOrderMark, body
	}
	if 2*strings.Count(content, "\r\n") > strings.Count(content, "\n") {
		doc.eol = "\r\n"
	}
	return doc
}

// parseText is parse for a file that may not be text.
func parseText(path string, content []byte) (document, error) {
	doc := parse(string(content))
	if strings.ContainsRune(doc.body, 0) {
		return document{}, fmt.Errorf("%s is not UTF-8 text: it has %d bytes, some of them NUL; only a command can work on it", path, len(content))
	}
	return doc, nil
}

func (d document) String() string { return d.mark + d.body }

// lines yields the lines without their ends.
func (d document) lines() iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(d.body) {
			if !yield(chomp(line)) {
				return
			}
		}
	}
}

// adopt gives s the document's line ends.
func (d document) adopt(s string) string {
	if d.eol == "\n" {
		return s
	}
	return strings.ReplaceAll(toLF(s), "\n", d.eol)
}

func toLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

func chomp(line string) string {
	if line, ok := strings.CutSuffix(line, "\n"); ok {
		return strings.TrimSuffix(line, "\r")
	}
	return line
}
