package files

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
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
	// foreign is set if the file is not UTF-8. Nothing guesses at its encoding.
	foreign bool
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
	doc := parse(string(content))
	if strings.ContainsRune(doc.body, 0) {
		return document{}, fmt.Errorf("%s is not UTF-8 text: it has %d bytes, some of them NUL; only a command can work on it", path, len(content))
	}
	if hasWideMark(doc.body) {
		return document{}, fmt.Errorf("%s is not UTF-8 text: it begins with UTF-16's byte order mark; only a command can work on it", path)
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
