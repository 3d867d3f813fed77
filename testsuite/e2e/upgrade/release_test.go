//go:build upgrade

// Package upgrade_test has today's binary take over from the one that was released.
package upgrade_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// release is the commit of release 1.
const release = "2dd0fea"

func TestMain(m *testing.M) { rig.Main(m, nil) }

// releasedBinary builds the release once, in a folder that git ignores. It uses the default flags,
// so that Temporal's server comes from the build cache for as long as go.mod keeps its versions.
func releasedBinary(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(rig.Repository(), ".tools", "upgrade", release)
	binary := filepath.Join(dir, "reckon")
	if exists(binary) {
		return binary
	}
	expect.NoError(t, os.MkdirAll(dir, 0o755))
	// Each part gets its name only once it is whole, so that an interrupted test leaves nothing in the way.
	scratch, err := os.MkdirTemp(dir, "partial-")
	expect.NoError(t, err)
	defer os.RemoveAll(scratch)

	source := filepath.Join(dir, "src")
	if !exists(source) {
		archive := filepath.Join(scratch, "src.tar")
		unpacked := filepath.Join(scratch, "src")
		expect.NoError(t, os.Mkdir(unpacked, 0o755))
		execute(t, rig.Repository(), "git", "archive", "-o", archive, release)
		execute(t, unpacked, "tar", "-x", "-f", archive)
		expect.NoError(t, os.Rename(unpacked, source))
	}
	built := filepath.Join(scratch, "reckon")
	execute(t, source, "go", "build", "-o", built, "./cmd/reckon")
	expect.NoError(t, os.Rename(built, binary))
	return binary
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func execute(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
}
