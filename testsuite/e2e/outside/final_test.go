//go:build linux

package outside

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/testsuite"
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
	check(t, err)
	rig.WriteFile(t, clones[0], "broken\n")
	frozen.Signal(syscall.SIGCONT)
	failure(t, run, agent.CodeChecksFailed)
	g.want("", "branch", "--list", "fix")
}

func TestOneBadTargetLetsNoOtherBeWritten(t *testing.T) {
	t.Parallel()
	for _, sandbox := range []string{"local", "e2b"} {
		for _, bad := range []string{"link/secret.md", "alias/denied.md"} {
			t.Run(sandbox+"/"+bad, func(t *testing.T) {
				t.Parallel()
				g := newForge(t, gitserver.Options{})
				outside := t.TempDir()
				h := newCloud(t).harness(obey, g.allow)
				request := g.request(sandbox, "nothing")
				request.Workspace.Setup = []string{"mkdir private; ln -s private alias; ln -s " + outside + " link"}
				request.Tools = agent.ToolSet{Profile: agent.ProfileReasoning, Deny: []string{"write_file(private/**)"}}
				request.Targets = []string{"safe.md", bad}
				run := h.Start(request)
				failure(t, run, agent.CodeTargetMissing)
				if content, err := run.File(t.Context(), "safe.md"); err == nil {
					t.Errorf("safe.md holds %q", content)
				}
				if escaped, _ := os.ReadDir(outside); len(escaped) > 0 {
					t.Errorf("%v was written outside", escaped)
				}
			})
		}
	}
}

func TestTargetThatAPersonRefusesLetsNoOtherBeWritten(t *testing.T) {
	t.Parallel()
	h := newCloud(t).harness(obey)
	run := h.Start(agent.Request{
		Prompt: "nothing", Workspace: &agent.Workspace{Root: h.Workspace}, Targets: []string{"safe.md", "asked.md", "last.md"},
		Tools: agent.ToolSet{Profile: agent.ProfileReasoning, Ask: []string{"write_file(asked.md)"}},
	})
	check(t, run.Approve(t.Context(), agent.Approval{ID: pending(t, run, agent.PendingApproval).ID}))
	result := failure(t, run, agent.CodeTargetMissing)
	if written, _ := os.ReadDir(h.Workspace); len(written) > 0 || result.SideEffects != agent.EffectsNone {
		t.Errorf("the workspace holds %v, and side effects are %s", written, result.SideEffects)
	}
}

func TestTargetThatACloneRulesOutFailsTheRunBeforeTheModelIsAsked(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{})
	h := newCloud(t).harness(thenReport(testsuite.Use("write_file", args{"path": "safe.md", "content": "x"})), g.allow)
	request := g.request("local", "nothing")
	request.Targets = []string{"safe.md", "README/below.md"}
	wantText(t, failure(t, h.Start(request), agent.CodeInvalidRequest).Error.Reason, "README/below.md")
	if asked := len(h.Model.Requests()); asked > 0 {
		t.Errorf("the model was asked %d times", asked)
	}
}
