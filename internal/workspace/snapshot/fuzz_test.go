package snapshot

import "testing"

// FuzzMergeLines covers the comparison of lines that patches are made with, too.
func FuzzMergeLines(f *testing.F) {
	f.Add("a\nb\nc\nd\n", "A\nb\nc\nd\n", "a\nb\nc\nD")
	f.Add("", "a\n\n", "\n")
	f.Fuzz(func(t *testing.T, base, ours, theirs string) {
		for _, other := range []string{base, ours} {
			if merged, clashes := mergeLines(base, ours, other, Neither); clashes != nil || merged != ours {
				t.Fatalf("the one change of %q to %q gives %q, %v", base, ours, merged, clashes)
			}
		}
		one, oneClashes := mergeLines(base, ours, theirs, Ours)
		other, otherClashes := mergeLines(base, theirs, ours, Theirs)
		if one != other || len(oneClashes) != len(otherClashes) {
			t.Fatalf("the order of the sides matters: %q, %q", one, other)
		}
	})
}
