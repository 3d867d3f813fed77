package files

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
	"golang.org/x/text/encoding"
)

const byteOrderMark = "\uFEFF"

// document is a text file. A model sees it with no byte order mark and with LF line ends;
// the file keeps its own.
type document struct {
	mark string
	body string
	// eol is the prevailing line end, which new text is given.
	eol string
	// mixed is set if some lines end in CRLF and some in LF.
	mixed bool
	// foreign is set if the file is neither UTF-8 nor marked as UTF-16. Nothing guesses at its encoding.
	foreign bool
	// wide is the file's encoding if that is UTF-16. mark and body are then decoded.
	wide encoding.Encoding
	// inCells is set if body is a notebook's cells without their outputs, whose lines read_file numbers otherwise.
	inCells bool
}

func parse(content string) document {
	doc := document{body: content, eol: "\n", foreign: !utf8.ValidString(content)}
	if body, ok := strings.CutPrefix(content, byteOrderMark); ok {
		doc.mark = byteOrderMark
		doc.body = body
	}
	crlf := strings.Count(content, "\r\n")
	lf := strings.Count(content, "\n") - crlf
	if crlf > lf {
		doc.eol = "\r\n"
	}
	doc.mixed = crlf > 0 && lf > 0
	return doc
}

// parseText is parse for a file that may not be text.
func parseText(path string, content []byte) (document, error) {
	doc := parse(decode(string(content)))
	doc.wide = wideEncoding(string(content))
	if strings.ContainsRune(doc.body, 0) {
		return document{}, fmt.Errorf("%s is not UTF-8 text, or UTF-16 with a byte order mark: it has %d bytes, some of them NUL; only a command can work on it", path, len(content))
	}
	return doc, nil
}

// parseForWriting is parseText for a file whose other bytes must stay as they are.
func parseForWriting(file original) (document, error) {
	doc, err := parseText(file.path, file.content)
	if err == nil && doc.wide != nil && doc.String() != string(file.content) {
		return document{}, fmt.Errorf("%s is not valid UTF-16, so writing it would change other bytes; only a command can work on it", file.path)
	}
	return doc, err
}

// String returns the file's content, in its own encoding.
func (d document) String() string {
	if d.wide == nil {
		return d.mark + d.body
	}
	encoded, _ := d.wide.NewEncoder().String(d.mark + d.body) // UTF-16 can spell every character
	return encoded
}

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

// rewrite returns s as it is to stand in place of old, a part of the document. Where line ends are
// mixed, each line that stays keeps its own.
func (d document) rewrite(old, s string) string {
	if !d.mixed {
		return d.adopt(s)
	}
	raw := slices.Collect(strings.Lines(old))
	before := slices.Collect(strings.Lines(toLF(old)))
	after := slices.Collect(strings.Lines(toLF(s)))
	var out strings.Builder
	next := 0
	for _, diff := range lcs.DiffLines(before, after) {
		out.WriteString(strings.Join(raw[next:diff.Start], ""))
		out.WriteString(d.adopt(strings.Join(after[diff.ReplStart:diff.ReplEnd], "")))
		next = diff.End
	}
	return out.String() + strings.Join(raw[next:], "")
}

func toLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

func chomp(line string) string {
	if line, ok := strings.CutSuffix(line, "\n"); ok {
		return strings.TrimSuffix(line, "\r")
	}
	return line
}
