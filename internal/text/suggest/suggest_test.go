package suggest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/text/suggest"
)

func TestClosestNameComesFirst(t *testing.T) {
	names := []string{"notes.txt", "votes", "cmd/main.go", "src/main.go", "a.go", "read_file", "web_search"}
	for wrong, want := range map[string][]string{
		"/notes":              {"notes.txt", "votes"},
		"srd/main.go":         {"src/main.go", "cmd/main.go"},
		"cmd/mian.go":         {"cmd/main.go", "src/main.go"},
		"WebSearch":           {"web_search"},
		"functions.read_file": {"read_file"},
		"Read":                {"read_file"},
		"b.go":                nil,
		"":                    nil,
	} {
		if got := suggest.Similar(wrong, names); !slices.Equal(got, want) {
			t.Errorf("for %q got %q, want %q", wrong, got, want)
		}
	}
}

func TestAdviceStaysShort(t *testing.T) {
	many := slices.Repeat([]string{"name"}, 1000)
	for wrong, want := range map[string]int{"nane": 3, strings.Repeat("x", 1<<20): 64} {
		if got := suggest.Instead(wrong, many); strings.Count(got, "name") != want {
			t.Errorf("for %.10q got %q", wrong, got)
		}
	}
}
