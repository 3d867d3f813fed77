package snapshot

import "testing"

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
