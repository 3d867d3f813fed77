package files

import (
	"fmt"
	"strings"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
)

// reason is why a search left something out.
type reason int

const (
	ignoredByGit reason = iota
	credential
	link
	binary
	oversized
	cannotBeRead
	rulesNotApplied
	reasons
)

// headings begin the note for each reason.
var headings = [reasons]string{
	ignoredByGit:    "Skipped as ignored by git, unless path names them",
	credential:      "Skipped as credential files",
	link:            "Skipped as links or special files",
	binary:          "Skipped as binary",
	oversized:       fmt.Sprintf("Skipped as over %d MiB", maxSearched>>20),
	cannotBeRead:    "Skipped as unreadable",
	rulesNotApplied: "Not applied, being unreadable or over a limit",
}

const (
	// maxExamples names of at most maxExample bytes are given for each reason.
	maxExamples = 3
	maxExample  = 120
)

// skipped is what a search left out. A model that is not told takes silence for absence.
type skipped struct {
	mayName  func(path string) bool
	counts   [reasons]int
	examples [reasons][]string
	// withheld gets no count, which would tell of what is hidden.
	withheld bool
}

func newSkipped(call tools.Call) *skipped {
	_, hides := workspace.Unscreen(call.Files)
	return &skipped{mayName: func(path string) bool { return !hides(path) && call.MayName(path) }}
}

func (s *skipped) add(why reason, name string) {
	s.counts[why]++
	if why != credential && len(s.examples[why]) < maxExamples && s.mayName(strings.TrimSuffix(name, "/")) {
		s.examples[why] = append(s.examples[why], shown(strings.ToValidUTF8(text.Clip(name, maxExample), "\uFFFD")))
	}
}

// after returns a result's text, followed by a line for each reason.
func (s *skipped) after(result string) string {
	var notes strings.Builder
	for why, count := range s.counts {
		named := strings.Join(s.examples[why], ", ")
		switch unnamed := count - len(s.examples[why]); {
		case count == 0:
			continue
		case named == "":
			named = fmt.Sprintf("%d of them", count)
		case unnamed > 0:
			named += fmt.Sprintf(" and %d more", unnamed)
		}
		fmt.Fprintf(&notes, "[%s: %s.]\n", headings[why], named)
	}
	if s.withheld {
		notes.WriteString("[Files that a permission rule withholds were not searched.]\n")
	}
	if notes.Len() == 0 {
		return result
	}
	return strings.TrimSuffix(result, "\n") + "\n" + notes.String()
}
