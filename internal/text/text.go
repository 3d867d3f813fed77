// Package text cuts and cleans text that came from a user, a model or a tool.
package text

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Head returns at most limit bytes from the start of s, ending on a rune boundary.
func Head(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// Tail returns at most limit bytes from the end of s, starting on a rune boundary.
func Tail(s string, limit int) string {
	start := max(len(s)-limit, 0)
	for start > 0 && start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return s[start:]
}

// Clip is [Head], with an ellipsis where it cut.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return Head(s, max(limit-len("…"), 0)) + "…"
}

// Ends keeps limit bytes of s, half from each end, around a line that says how many are missing.
func Ends(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	head, tail := Head(s, limit/2), Tail(s, limit/2)
	return fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", head, len(s)-len(head)-len(tail), tail)
}

// Line returns s as one printable line of at most limit bytes.
func Line(s string, limit int) string {
	return Clip(Printable(strings.Join(strings.Fields(Head(s, 4*limit)), " ")), limit)
}

// Printable replaces the characters that could drive a terminal or reorder what it shows.
// Newlines and tabs stay.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

// Digest returns the SHA-256 of content in hex.
func Digest[T ~string | ~[]byte](content T) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:])
}

// Count returns a number with a regular noun, such as "1 file" or "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
