package files

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/text/redact"
)

// These errors give line numbers and never quote the file, since a rule may keep a run from
// reading a file that it can edit.

// maxPlaces is how many occurrences an error locates.
const maxPlaces = 10

// lineLabel is what read_file puts before a line: its number or its anchor, and a tab.
var lineLabel = regexp.MustCompile(`(?m)^ *\d+(:[0-9a-f]{6})?\t`)

// notFound says why old may be missing from view, and where to look. All three have LF line ends.
func notFound(view, old, replacement string) error {
	if strings.Contains(old, redact.Mark) && !strings.Contains(view, redact.Mark) {
		return fmt.Errorf("old_string was not found: %s stands for a secret and is not in the file; quote only the text before or after it", redact.Mark)
	}
	if line := lineOfWords(view, old); line > 0 {
		return fmt.Errorf("old_string was not found, but the same text with other white space is at line %d; read it and copy it exactly", line)
	}
	if lineOfWords(view, lineLabel.ReplaceAllString(old, "")) > 0 {
		return errors.New("old_string was not found; leave out the line numbers that read_file shows, and the tab after each")
	}
	if strings.TrimSpace(replacement) != "" && strings.Count(view, replacement) == 1 {
		return fmt.Errorf("old_string was not found, but new_string is at line %s, so the edit may have been made already; read the file", linesOf(view, replacement))
	}
	first, _, _ := strings.Cut(strings.TrimSpace(old), "\n")
	if line := lineOfWords(view, first); line > 0 {
		return fmt.Errorf("old_string was not found; its first line is at line %d, but what follows differs, so read from there and copy the text", line)
	}
	return errors.New("old_string was not found; read the file and copy the text, without line numbers")
}

// ambiguous says where old occurs. The count is at least 2 even where the occurrences overlap.
func ambiguous(view, old string) error {
	count := max(strings.Count(view, old), 2)
	return fmt.Errorf("old_string occurs %d times, at lines %s; add the lines around the one that you mean, or set replace_all", count, linesOf(view, old))
}

// linesOf lists the lines at which the first occurrences of part begin.
func linesOf(view, part string) string {
	var numbers []string
	line := 1
	for {
		before, after, found := strings.Cut(view, part)
		if !found {
			return strings.Join(numbers, ", ")
		}
		if len(numbers) == maxPlaces {
			return strings.Join(numbers, ", ") + " and more"
		}
		line += strings.Count(before, "\n")
		numbers = append(numbers, strconv.Itoa(line))
		line += strings.Count(part, "\n")
		view = after
	}
}

// lineOfWords returns the line at which part begins if white space is disregarded, or 0.
func lineOfWords(view, part string) int {
	wanted := squeeze(part)
	offset := strings.Index(squeeze(view), wanted)
	if wanted == "" || offset < 0 {
		return 0
	}
	number := 0
	for line := range strings.Lines(view) {
		number++
		if words := squeeze(line); words != "" {
			offset -= len(words) + len(" ")
		}
		if offset < 0 {
			break
		}
	}
	return number
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }
