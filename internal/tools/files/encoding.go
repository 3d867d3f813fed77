package files

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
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

// wideEncoding returns the kind of UTF-16 that content's byte order mark names, or nil. The mark
// passes through it as a character, so a file is written back with its own.
func wideEncoding(content string) encoding.Encoding {
	switch {
	case strings.HasPrefix(content, "\xff\xfe"):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case strings.HasPrefix(content, "\xfe\xff"):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// decode turns UTF-16 into UTF-8, and leaves any other content as it is.
func decode(content string) string {
	wide := wideEncoding(content)
	if wide == nil {
		return content
	}
	decoded, _ := wide.NewDecoder().String(content) // it replaces what is not valid
	return decoded
}
