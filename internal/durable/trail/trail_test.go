package trail

import (
	"fmt"
	"os"
	"testing"

	"github.com/reckon/reckon/internal/fake/expect"
)

func TestOnlyATrailAsItWasLeftIsIntact(t *testing.T) {
	dir := t.TempDir()
	trails := New(dir, "store")
	if trails.Intact("session") {
		t.Error("a trail that is missing is intact")
	}
	expect.NoError(t, trails.Begin("session"))
	expect.NoError(t, trails.Append("session", Entry{Mark: "one"}))
	if !New(dir, "store").Intact("session") {
		t.Error("another worker does not find it intact")
	}
	copied := t.TempDir()
	expect.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	if New(copied, "store").Intact("session") {
		t.Error("a copy is intact")
	}
	expect.NoError(t, os.Truncate(trails.path("session"), 0))
	if trails.Intact("session") {
		t.Error("a trail that was emptied in place is intact")
	}
}

func TestLineThatWasCutShortSpoilsNoOther(t *testing.T) {
	trails := New(t.TempDir(), "store")
	const count = 200
	for i := range count {
		expect.NoError(t, trails.Append("session", Entry{Mark: fmt.Sprint(i)}))
	}
	info, err := os.Stat(trails.path("session"))
	expect.NoError(t, err)
	expect.NoError(t, os.Truncate(trails.path("session"), info.Size()-5))
	expect.NoError(t, trails.Append("session", Entry{Mark: "last"}))

	all, err := trails.All("session")
	expect.NoError(t, err)
	tail, err := trails.Tail("session")
	expect.NoError(t, err)
	if len(all) != count || len(tail) >= count || tail[len(tail)-1].Mark != "last" {
		t.Errorf("there are %d entries, and the tail has %d, ending in %+v", len(all), len(tail), tail[len(tail)-1])
	}
}
