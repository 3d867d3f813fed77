package files

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A file that is not UTF-8 can still have ASCII text replaced by ASCII text, since Latin-1,
// Shift-JIS, GBK and their kin all spell that alike. No other byte of it is touched.

var errForeign = errors.New("it is not UTF-8")

// checkEncoding refuses text that a document cannot be known to spell as UTF-8 does.
func (d document) checkEncoding(texts ...string) error {
	for _, s := range texts {
		if d.foreign && strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
			return fmt.Errorf("%w, so an edit can only replace ASCII text by ASCII text; for more, convert the file with a command", errForeign)
		}
	}
	return nil
}

// checkBoundary refuses an edit that may begin inside a character. In Shift-JIS, Big5 and the GB
// encodings, the byte after one that is not ASCII can look like a digit or anything above.
func (d document) checkBoundary(before string, first byte) error {
	if d.foreign && before != "" && before[len(before)-1] >= utf8.RuneSelf && first >= '0' {
		return fmt.Errorf("%w, and old_string may begin inside one of its characters; quote text that follows an ASCII character", errForeign)
	}
	return nil
}

// hasWideMark recognizes UTF-16, in which even ASCII is spelled otherwise.
func hasWideMark(content string) bool {
	return strings.HasPrefix(content, "\xff\xfe") || strings.HasPrefix(content, "\xfe\xff")
}
