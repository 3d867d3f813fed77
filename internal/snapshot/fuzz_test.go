package snapshot

import (
	"io/fs"
	"strings"
	"testing"
)

func FuzzIgnoreFiles(f *testing.F) {
	f.Add("*.o\n!keep.o\n/out/\nlib/**\n", "lib/a/keep.o")
	f.Add(`\{a,b\}`+"\n"+`\\{a,b}\ `, "{a,b}")
	f.Fuzz(func(t *testing.T, content, name string) {
		for _, r := range (rules{}).with("", content) {
			if strings.Contains(strings.NewReplacer(`\\`, "", `\{`, "").Replace(r.glob), "{") {
				t.Fatalf("%q gives %q, whose alternatives could multiply", content, r.glob)
			}
		}
		if !fs.ValidPath(name) {
			return
		}
		ignoreFiles{"": content}.exclude(name)
		if (ignoreFiles{"": content + "\n!*"}).exclude(name) {
			t.Fatalf("after %q the last rule does not win for %q", content, name)
		}
	})
}

// FuzzMergeLines covers the comparison of lines that patches are made with, too.
func FuzzMergeLines(f *testing.F) {
	f.Add("a\nb\nc\nd\n", "A\nb\nc\nd\n", "a\nb\nc\nD")
	f.Add("", "a\n\n", "\n")
	f.Fuzz(func(t *testing.T, base, ours, theirs string) {
		for _, other := range []string{base, ours} {
			if merged, ok := mergeLines(base, ours, other); !ok || merged != ours {
				t.Fatalf("the one change of %q to %q gives %q, %t", base, ours, merged, ok)
			}
		}
		one, oneOK := mergeLines(base, ours, theirs)
		other, otherOK := mergeLines(base, theirs, ours)
		if one != other || oneOK != otherOK {
			t.Fatalf("the order of the sides matters: %q, %q", one, other)
		}
	})
}
