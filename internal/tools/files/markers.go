package files

import (
	"fmt"
	"strings"

	"github.com/reckon/reckon/internal/redact"
)

// clippedLine ends a line of which read_file shows only the start.
const clippedLine = " more bytes on this line; grep shows the part around a match]"

// checkMarkers refuses a change that puts into a file a marker which a read shows in place of that
// file's own text. Any other file may well contain the same words.
func (c *change) checkMarkers(secrets *redact.Redactor) error {
	if c.addsLineWith(clippedLine) && hasLongLine(string(c.content)) {
		return fmt.Errorf("%s has a line that read_file cuts short, and writing it as shown would lose the rest; use edit_file on the part that must change", c.path)
	}
	if !c.addsLineWith(redact.Mark) {
		return nil
	}
	if old := string(c.content); secrets.String(old) != old {
		return fmt.Errorf("%s holds a secret that you see as %s, and writing that marker would destroy it; use edit_file on the text around it", c.path, redact.Mark)
	}
	c.report += " " + redact.Mark + " was written as plain text; if you copied it from a result, the file lacks the secret that it stood for."
	return nil
}

// addsLineWith reports whether the new content has a line with marker that the old content lacks.
func (c *change) addsLineWith(marker string) bool {
	if !strings.Contains(c.next, marker) {
		return false
	}
	kept := map[string]int{}
	for line := range parse(string(c.content)).lines() {
		if strings.Contains(line, marker) {
			kept[line]++
		}
	}
	for line := range parse(c.next).lines() {
		if !strings.Contains(line, marker) {
			continue
		}
		if kept[line] == 0 {
			return true
		}
		kept[line]--
	}
	return false
}

func hasLongLine(content string) bool {
	for line := range strings.Lines(content) {
		if len(line) > maxLine {
			return true
		}
	}
	return false
}
