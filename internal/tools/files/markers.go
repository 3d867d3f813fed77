package files

import (
	"fmt"
	"strings"

	"github.com/reckon/reckon/internal/text/redact"
)

// clippedLine ends a line of which read_file shows only the start.
const clippedLine = " more bytes on this line; grep shows the part around a match]"

// maxCompared is how many new lines with a marker are compared with the lines that they replace.
const maxCompared = 16

// checkMarkers refuses a change that puts into a file a marker which a read shows in place of that
// file's own text. Any other file may well contain the same words.
func (c *change) checkMarkers(secrets *redact.Redactor) error {
	old := decode(string(c.content))
	next := decode(c.next)
	if len(linesOnlyIn(next, old, clippedLine)) > 0 && hasLongLine(old) {
		return fmt.Errorf("%s has a line that read_file cuts short, and writing it as shown would lose the rest; use edit_file on the part that must change", c.path)
	}
	marked := linesOnlyIn(next, old, redact.Mark)
	if len(marked) == 0 {
		return nil
	}
	if secrets.String(old) != old {
		return fmt.Errorf("%s holds a secret that you see as %s, and writing that marker would destroy it; use edit_file on the text around it", c.path, redact.Mark)
	}
	// The worker that served the read may have known a secret that this one does not.
	if !c.quoted && masks(marked, linesOnlyIn(old, next, "")) {
		return fmt.Errorf("%s would get %s in place of text that may be a secret; use edit_file on the text around it, or quote that text if you mean to replace it", c.path, redact.Mark)
	}
	c.report += " " + redact.Mark + " was written as plain text; if you copied it from a result, the file lacks the secret that it stood for."
	return nil
}

// linesOnlyIn returns the lines of content that contain part, and that other has less often.
func linesOnlyIn(content, other, part string) (lines []string) {
	if !strings.Contains(content, part) {
		return nil
	}
	shared := map[string]int{}
	for line := range parse(other).lines() {
		if strings.Contains(line, part) {
			shared[line]++
		}
	}
	for line := range parse(content).lines() {
		if shared[line] > 0 {
			shared[line]--
		} else if strings.Contains(line, part) {
			lines = append(lines, line)
		}
	}
	return lines
}

// masks reports whether a marked line could be what redaction makes of one that is gone.
func masks(marked, gone []string) bool {
	for _, line := range marked[:min(len(marked), maxCompared)] {
		head, _, _ := strings.Cut(line, redact.Mark)
		tail := line[strings.LastIndex(line, redact.Mark)+len(redact.Mark):]
		for _, was := range gone {
			if len(was) >= len(head)+redact.MinSecret+len(tail) && strings.HasPrefix(was, head) && strings.HasSuffix(was, tail) {
				return true
			}
		}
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
