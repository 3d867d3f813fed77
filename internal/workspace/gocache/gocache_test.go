package gocache

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/reckon/reckon/internal/fake/expect"
)

func TestGoBuildsFromTheLentCacheAndWritesOnlyItsOwn(t *testing.T) {
	project := t.TempDir()
	lent := t.TempDir()
	write := func(name, content string) {
		t.Helper()
		expect.NoError(t, errors.Join(os.MkdirAll(filepath.Join(project, filepath.Dir(name)), 0o700), os.WriteFile(filepath.Join(project, name), []byte(content), 0o600)))
	}
	compiled := func(env ...string) string {
		t.Helper()
		command := exec.Command("go", "build", "-v", "./...")
		command.Dir = project
		command.Env = append(os.Environ(), env...)
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	write("go.mod", "module m\ngo 1.24\n")
	write("old/old.go", "package old\nconst N = 1\n")
	compiled("GOCACHE=" + lent)
	before, _ := filepath.Glob(lent + "/*/*")

	write("new/new.go", "package new\nimport \"m/old\"\nconst N = old.N\n")
	program, err := os.Executable()
	expect.NoError(t, err)
	home := t.TempDir()
	borrowing := []string{"HOME=" + home, "XDG_CACHE_HOME=" + home, "GOCACHE=" + t.TempDir(), "GOCACHEPROG=" + Command(program, lent), "GOTOOLCHAIN=local"}
	for _, want := range []string{"m/new\n", ""} {
		if got := compiled(borrowing...); got != want {
			t.Errorf("go compiled %q, want %q", got, want)
		}
	}
	if after, _ := filepath.Glob(lent + "/*/*"); len(before) == 0 || !slices.Equal(before, after) {
		t.Errorf("the lent cache had %d files, and has %d", len(before), len(after))
	}
}
