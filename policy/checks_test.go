package policy

import (
	"slices"
	"testing"
)

func TestCheckIsStaleUnlessItRanOnThePresentFiles(t *testing.T) {
	files := func(content, stamps string) Files {
		return Files{Content: content, Partial: content == "", Stamps: stamps}
	}
	ran := func(check int, content, stamps string) CheckRun {
		return CheckRun{Check: check, Before: files(content, stamps)}
	}
	for name, c := range map[string]struct {
		runs []CheckRun
		now  Files
		want []int
	}{
		"nothing is written":               {[]CheckRun{ran(0, "a", "1"), ran(1, "a", "1")}, files("a", "1"), nil},
		"the content changes at the end":   {[]CheckRun{ran(0, "a", "1"), ran(1, "a", "1")}, files("b", "2"), []int{0, 1}},
		"a check writes its own cache":     {[]CheckRun{ran(0, "a", "1")}, files("a", "2"), nil},
		"a later check writes a cache":     {[]CheckRun{ran(0, "a", "1"), ran(1, "a", "1")}, files("a", "2"), []int{0}},
		"a write leaves no stamp":          {[]CheckRun{ran(0, "a", "1"), {1, files("a", "1"), true}}, files("a", "1"), []int{0}},
		"two checks write caches":          {[]CheckRun{ran(0, "a", "1"), ran(1, "a", "2"), ran(0, "a", "3"), ran(1, "a", "4")}, files("a", "5"), nil},
		"a rerun writes after a reader":    {[]CheckRun{ran(0, "a", "1"), ran(1, "a", "2"), ran(0, "a", "2")}, files("a", "3"), []int{1}},
		"no state was recorded":            {[]CheckRun{ran(0, "", "")}, files("a", "1"), []int{0}},
		"a write where there is no digest": {[]CheckRun{ran(0, "", "1")}, files("", "2"), []int{0}},
		"and its rerun":                    {[]CheckRun{ran(0, "", "1"), ran(0, "", "2")}, files("", "3"), nil},
	} {
		if got := StaleChecks(c.runs, c.now); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
