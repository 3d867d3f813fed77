package wire

import (
	"encoding/json"
	"strings"

	"github.com/reckon/reckon/internal/text"
)

// Temporal's UI reads summaries and details as Markdown. These keep foreign text from becoming
// a link, an image or a heading there.

// MarkdownText returns s as one line of inline code, of about limit bytes at most. Temporal
// measures a summary as JSON, in which a character can take six bytes, and so does this.
func MarkdownText(s string, limit int) string {
	s = strings.ReplaceAll(text.Line(s, limit), "`", "'")
	if s == "" {
		return ""
	}
	for {
		encoded, _ := json.Marshal(s) // a string always encodes
		if len(encoded) <= max(limit, 8)+len(`""`) {
			return "`" + s + "`"
		}
		s = text.Clip(s, len(s)-1-(len(encoded)-limit)/6)
	}
}

// MarkdownBlock returns s as a block of code, in a fence that s cannot close.
func MarkdownBlock(s string) string {
	fence := "```"
	for strings.Contains(s, fence) {
		fence += fence
	}
	return fence + "\n" + text.Printable(s) + "\n" + fence + "\n\n"
}
