package mcp

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/models/chat"
)

// Search returns at most limit of the definitions that match a query, best first. A tool that
// the query names exactly leads. After that, rare words count for more than common ones, and a
// word in a tool's name for more than one in its description.
func Search(query string, among []chat.Definition, limit int) []chat.Definition {
	type candidate struct {
		chat.Definition
		name, description []string
		score             float64
	}
	named := strings.Fields(strings.ReplaceAll(query, ",", " "))
	candidates := make([]*candidate, len(among))
	for i, d := range among {
		candidates[i] = &candidate{Definition: d, name: words(d.Name), description: words(d.Description)}
		if slices.Contains(named, d.Name) {
			candidates[i].score = math.Inf(1)
		}
	}
	for _, word := range words(query) {
		weights := map[*candidate]float64{}
		for _, c := range candidates {
			if hasPrefix(c.name, word) {
				weights[c] += 3
			}
			if hasPrefix(c.description, word) {
				weights[c]++
			}
		}
		for c, weight := range weights {
			c.score += weight * math.Log1p(float64(len(candidates))/float64(len(weights)))
		}
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(b.score, a.score) })
	var found []chat.Definition
	for _, c := range candidates {
		if c.score > 0 && len(found) < limit {
			found = append(found, c.Definition)
		}
	}
	return found
}

var wordPattern = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\p{Han}|\p{Lo}+|\p{N}+`)

// words returns the distinct words of prose or of an identifier, in lower case, without a
// final s, and sorted.
func words(s string) []string {
	all := wordPattern.FindAllString(s, -1)
	for i, word := range all {
		all[i] = strings.ToLower(word)
		if len(word) > 3 {
			all[i] = strings.TrimSuffix(all[i], "s")
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// hasPrefix reports whether word is in sorted or, unless it is very short, begins one that is.
func hasPrefix(sorted []string, word string) bool {
	i, exact := slices.BinarySearch(sorted, word)
	return exact || (len(word) >= 3 && i < len(sorted) && strings.HasPrefix(sorted[i], word))
}
