//go:build linux

package outside

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestPullRequestExamplePushesItsFix(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	program, config := filepath.Join(t.TempDir(), "pull-request"), filepath.Join(t.TempDir(), "config.yaml")
	if output, err := exec.Command("go", "build", "-ldflags", "-w", "-o", program, filepath.Join(rig.Repository(), "examples", "pull-request")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	rig.WriteFile(t, config, "commands: {confine: false}")
	// The first answer fails the check.
	model := testsuite.NewModel(t, testsuite.Script(done, shell("sed -i s/Helo/Hello/ greet.sh"), done))
	example := rig.Spawn(t, []string{
		"TEMPORAL_ADDRESS=" + rig.Shared(t).Address, "OPENAI_BASE_URL=" + model.URL, "RECKON_MODEL=scripted", "RECKON_CONFIG=" + config,
	}, program)
	if status := example.Wait(t); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	expect.Contains(t, example.Stdout(), "fix/greeting", `+echo "Hello, $1"`)
}
