//go:build linux

package outside

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestFileThatAnOutsiderChangesAfterTheChecksIsNotPushed(t *testing.T) {
	t.Parallel()
	if !crashpoint.Built {
		t.Skip("needs -tags crashpoints")
	}
	g := newForge(t, gitserver.Options{})
	f := rig.NewFleet(t, rig.Shared(t), obey)
	g.allow(&f.Config)
	checked := f.Arm("after-receipt")
	frozen := f.Embedded()
	request := g.request("local", "nothing")
	request.Checks = []agent.Check{{Name: "intact", Command: "grep -q start README"}}
	run := f.Start(request)
	checked()
	clones, err := filepath.Glob(filepath.Join(f.Config.DataDir, "workspaces", "*", "README"))
	expect.NoError(t, err)
	rig.WriteFile(t, clones[0], "broken\n")
	frozen.Signal(syscall.SIGCONT)
	failure(t, run, agent.CodeChecksFailed)
	g.want("", "branch", "--list", "fix")
}
