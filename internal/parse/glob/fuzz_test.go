package glob

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func TestPatternsMatchPaths(t *testing.T) {
	for _, c := range []struct{ pattern, matched, unmatched string }{
		{"*.go", "a.go .go", "a/b.go a.goo"},
		{"src/**/*.{js,ts}", "src/a.js src/b/c/a.ts", "src/a.go srcx/a.js x/src/a.js"},
		{"a/**", "a a/b a/b/c", "ab b/a"},
		{"**/b", "b a/b a/a/b", "ab b/c"},
		{"a**b", "ab axb", "a/b"},
		{"{**/a,b{c,}}", "a x/y/a b bc", "x/b xa"},
		{"{a/,b}**/c", "a/c a/x/y/c b/c bx/c", "bc b/x/c"},
		{`[!a-c]?[]\-]\*,`, "dé]*, dx-*,", "ax]*, d/]*, dx]x,"},
	} {
		p, err := Compile(c.pattern)
		if err != nil {
			t.Fatalf("%s: %v", c.pattern, err)
		}
		for names, want := range map[string]bool{c.matched: true, c.unmatched: false} {
			for name := range strings.FieldsSeq(names) {
				if p.Match(name) != want {
					t.Errorf("%s matches %s: want %t", c.pattern, name, want)
				}
			}
		}
	}
}

func TestAlternativesDoNotMultiply(t *testing.T) {
	p, err := Compile(strings.Repeat("{"+strings.Repeat("*,", 30)+"**}", 60) + "zz")
	if err != nil {
		t.Fatal(err)
	}
	name := strings.Repeat("a", 255)
	if p.Match(name) || !p.Match(name+"zz") {
		t.Error("it does not match just the names that end in zz")
	}
}

var (
	// With these the library is no judge. It forgets the rest of a star's ways once it enters a
	// group, lets stars run together across braces, and backtracks wrongly over a slash in a class.
	libraryAllowsMore = regexp.MustCompile(`\*[{},]|[{},]\*|\*\*\*|[^/]\*\*/|\*\*/$|\[.*[{},]|\\/|\[.*-.*-|\[[!^]?]|\[.*\\`)
	libraryAllowsLess = regexp.MustCompile(`\*.*[{[]|\*/\*\*|\*\*/\*\*`)
)

func FuzzMatch(f *testing.F) {
	f.Add("src/**/*.{js,ts}", "src/a/b.ts")
	f.Add("{a,b/{c,d}}/**", "b/d")
	f.Add(`**/[!a-c]?\*`, "x/dé*")
	f.Add("a*b*c/?", "abbc/d/e")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		p, err := Compile(pattern)
		if (err == nil) != doublestar.ValidatePattern(pattern) {
			t.Fatalf("%q: %v, and the library disagrees", pattern, err)
		}
		if err != nil || !fs.ValidPath(name) || name == "." {
			return
		}
		covered := false
		for dir := name; dir != "."; dir = path.Dir(dir) {
			covered = covered || p.Match(dir)
		}
		if p.Covers(name) != covered {
			t.Fatalf("%q covers %q: want %t", pattern, name, covered)
		}
		if strings.Count(pattern, ",") > 8 || libraryAllowsMore.MatchString(pattern) || libraryAllowsLess.MatchString(pattern) {
			return
		}
		if want := doublestar.MatchUnvalidated(pattern, name); p.Match(name) != want {
			t.Fatalf("%q matches %q: want %t", pattern, name, want)
		}
	})
}
