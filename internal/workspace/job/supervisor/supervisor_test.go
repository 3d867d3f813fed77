package supervisor

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRecorderKeepsBothEndsOfAnyStream(t *testing.T) {
	noise := make([]byte, 20*MaxOutput)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	rapid.Check(t, func(t *rapid.T) {
		whole := noise[:rapid.IntRange(0, len(noise)).Draw(t, "size")]
		var r recorder
		for chunk := range slices.Chunk(whole, rapid.IntRange(100, 10*MaxOutput).Draw(t, "chunk")) {
			_, _ = r.Write(chunk)
		}
		got := r.snapshot()
		if !bytes.Equal(got.Head, whole[:min(len(whole), MaxOutput/2)]) ||
			!bytes.Equal(got.Tail, whole[max(len(whole)-MaxOutput, 0):]) || got.Total != int64(len(whole)) {
			t.Fatalf("of %d bytes, kept %d and %d", len(whole), len(got.Head), len(got.Tail))
		}
	})
}

func TestInventoryGivesUpPastItsLimit(t *testing.T) {
	root := t.TempDir()
	for i := range 5 {
		if err := os.WriteFile(root+"/"+strconv.Itoa(i), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got := takeInventory(root, 3); got != nil {
		t.Errorf("got a partial inventory %v", got)
	}
}

func TestNoImportDelaysTheStart(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Skip(err)
	}
	for _, name := range strings.Fields(string(output)) {
		if slices.Contains([]string{"path/filepath", "regexp", "net", "runtime/cgo"}, name) {
			t.Errorf("%s makes every command wait for other packages; see package reexec", name)
		}
	}
}
