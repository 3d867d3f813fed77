// Package suggest finds what a model may have meant by a name that does not exist.
package suggest

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/reckon/reckon/internal/text"
)

const (
	// Few is how many names [Question] offers.
	Few = 3
	// maxListed is how many names [List] shows.
	maxListed = 64
	// maxName bounds the work of comparing, since a model chooses the name.
	maxName = 255
	// minPart is the shortest text that counts for being part of a name.
	minPart = 4
)

// likeness is how one name resembles another. Less is closer.
type likeness int

const (
	sameName likeness = iota
	sameStem
	misspelled
	partOf
	unlike
)

var dropSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// Similar returns the names that resemble wrong, the closest first. Of a path the last part
// decides, and the rest only breaks ties.
func Similar(wrong string, names []string) []string {
	type match struct {
		name     string
		likeness likeness
		distance int
	}
	wrong = text.Tail(wrong, maxName)
	wanted := spell(wrong)
	var matches []match
	for _, name := range names {
		if found := wanted.compare(spell(name)); found != unlike {
			matches = append(matches, match{name, found, levenshtein.ComputeDistance(wrong, name)})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.likeness, b.likeness), cmp.Compare(a.distance, b.distance))
	})
	similar := make([]string, len(matches))
	for i, m := range matches {
		similar[i] = m.name
	}
	return similar
}

// spelling is a name in lower case and without separators, so that ReadFile is read_file.
type spelling struct {
	whole string
	// stem lacks the extension.
	stem string
}

func spell(name string) spelling {
	whole := dropSeparators.Replace(strings.ToLower(path.Base(name)))
	stem := strings.TrimSuffix(whole, path.Ext(whole))
	return spelling{whole: whole, stem: cmp.Or(stem, whole)}
}

func (s spelling) compare(other spelling) likeness {
	// Two letters that changed places count as two slips.
	slips := min(len(s.stem)/2, 2)
	switch {
	case s.whole == other.whole:
		return sameName
	case s.stem == other.stem:
		return sameStem
	case levenshtein.ComputeDistance(s.stem, other.stem) <= slips:
		return misspelled
	case s.within(other), other.within(s):
		return partOf
	}
	return unlike
}

func (s spelling) within(other spelling) bool {
	return len(s.stem) >= minPart && strings.Contains(other.whole, s.stem)
}

// Question offers the first few names, of which there must be at least one.
func Question(names []string) string {
	return "did you mean " + strings.Join(names[:min(len(names), Few)], " or ") + "?"
}

// List joins names, and stops before the list grows long.
func List(names []string) string {
	if len(names) > maxListed {
		return strings.Join(names[:maxListed], ", ") + " and more"
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// Instead says what to use in place of wrong: the names that resemble it, or else all of them.
func Instead(wrong string, names []string) string {
	if similar := Similar(wrong, names); len(similar) > 0 {
		return Question(similar)
	}
	return "it has: " + List(names)
}
