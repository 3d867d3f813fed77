package wire

import (
	"strings"

	"github.com/reckon/reckon/internal/text"
)

// Temporal's UI reads summaries and details as Markdown. These keep foreign text from becoming
// a link, an image or a heading there.

// MarkdownText returns s as one line of inline code, of about limit bytes at most as Temporal measures it.
func MarkdownText(s string, limit int) string {
	s = strings.ReplaceAll(text.Line(s, limit), "`", "'")
	if s == "" {
		return ""
	}
	return "`" + clipForPayload(s, max(limit, 8)) + "`"
}

// MarkdownBlock returns s as a block of code, in a fence that s cannot close.
func MarkdownBlock(s string) string {
	fence := "```"
	for strings.Contains(s, fence) {
		fence += fence
	}
	return fence + "\n" + text.Printable(s) + "\n" + fence + "\n\n"
}
