//go:build chaos

package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestInstalledBinaryFixesFailingGoTest(t *testing.T) {
	u, bin := newLoner(t, fixSum), t.TempDir()
	install := exec.Command("go", "install", "./cmd/reckon")
	install.Dir, install.Env = rig.Repository(), append(os.Environ(), "GOBIN="+bin)
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("go install: %v\n%s", err, output)
	}
	u.binary = filepath.Join(bin, "reckon")
	fixesFailingTest(t, u)
}
