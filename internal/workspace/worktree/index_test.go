package worktree

import (
	"strings"
	"testing"
)

// A model can write an index.
func FuzzIndexIsReadWithoutPanic(f *testing.F) {
	entry := strings.Repeat("\x00", statSize+sha1Size+2)
	f.Add([]byte("DIRC\x00\x00\x00\x02\xff\xff\xff\xff" + entry + "a\x00"))
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x01" + entry + "\xff\xff\x7fa\x00"))
	f.Add([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x00link\x00\x00\x00\x24" + strings.Repeat("\xff", 56)))
	f.Fuzz(func(_ *testing.T, content []byte) {
		parsed, _ := parseIndex(content, sha1Size, new(0))
		withoutDeleted(append(parsed.names, "a"), parsed.deleted)
	})
}

func TestIndexesOfOneWalkShareALimit(t *testing.T) {
	content := []byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x01" + strings.Repeat("\x00", statSize+sha1Size+2) + "\x00name\x00")
	total := maxNameBytes - len("name")
	for _, want := range []bool{true, false} {
		if _, read := parseIndex(content, sha1Size, &total); read != want {
			t.Errorf("it was read: %t, want %t", read, want)
		}
	}
}
