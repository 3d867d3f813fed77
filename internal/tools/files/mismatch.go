package files

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/text/redact"
)

// These errors give lines or cells and never quote the file, since a rule may keep a run from
// reading a file that it can edit.

// maxPlaces is how many occurrences an error locates.
const maxPlaces = 10

// lineLabel is what read_file puts before a line: its number or its anchor, and a tab.
var lineLabel = regexp.MustCompile(`(?m)^ *\d+(:[0-9a-f]{6})?\t`)

// notFound says why old may be missing from view, and where to look. All three have LF line ends.
func (d *document) notFound(view, old, replacement string) error {
	if strings.Contains(old, redact.Mark) && !strings.Contains(view, redact.Mark) {
		return fmt.Errorf("old_string was not found: %s stands for a secret and is not in the file; quote only the text before or after it", redact.Mark)
	}
	if line := lineOfWords(view, old); line > 0 {
		return fmt.Errorf("old_string was not found, but the same text with other white space is %s; read it and copy it exactly", d.where(view, line))
	}
	if lineOfWords(view, lineLabel.ReplaceAllString(old, "")) > 0 {
		return errors.New("old_string was not found; leave out the line numbers that read_file shows, and the tab after each")
	}
	if strings.TrimSpace(replacement) != "" && strings.Count(view, replacement) == 1 {
		return fmt.Errorf("old_string was not found, but new_string is %s, so the edit may have been made already; read the file", d.where(view, linesOf(view, replacement)...))
	}
	first, _, _ := strings.Cut(strings.TrimSpace(old), "\n")
	if line := lineOfWords(view, first); line > 0 {
		return fmt.Errorf("old_string was not found; its first line is %s, but what follows differs, so read from there and copy the text", d.where(view, line))
	}
	return errors.New("old_string was not found; read the file and copy the text, without line numbers")
}

// ambiguous says where old occurs. The count is at least 2 even where the occurrences overlap.
func (d *document) ambiguous(view, old string) error {
	count := max(strings.Count(view, old), 2)
	return fmt.Errorf("old_string occurs %d times, %s; add the lines around the one that you mean, or set replace_all", count, d.where(view, linesOf(view, old)...))
}

// linesOf returns the lines at which the first occurrences of part begin, one more than an error names.
func linesOf(view, part string) []int {
	var lines []int
	line := 1
	for len(lines) <= maxPlaces {
		before, after, found := strings.Cut(view, part)
		if !found {
			break
		}
		line += strings.Count(before, "\n")
		lines = append(lines, line)
		line += strings.Count(part, "\n")
		view = after
	}
	return lines
}

// where names lines of view, as in "at lines 3, 8", or the cells that they are in.
func (d *document) where(view string, lines ...int) string {
	var places []string
	for _, line := range lines[:min(len(lines), maxPlaces)] {
		if d.inCells {
			places = append(places, cellAt(view, line))
		} else {
			places = append(places, strconv.Itoa(line))
		}
	}
	unit := "at line"
	if d.inCells {
		unit = "in cell"
		places = slices.Compact(places)
	}
	if len(places) > 1 {
		unit += "s"
	}
	list := strings.Join(places, ", ")
	if len(lines) > maxPlaces {
		list += " and more"
	}
	return unit + " " + list
}

// cellAt returns the label of the last heading up to a line of a notebook's sources.
func cellAt(sources string, line int) string {
	label := "1"
	for _, text := range strings.SplitN(sources, "\n", line+1)[:line] {
		if heading := cellHeading.FindStringSubmatch(text); heading != nil {
			label = cmp.Or(heading[1], "new")
		}
	}
	return label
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
