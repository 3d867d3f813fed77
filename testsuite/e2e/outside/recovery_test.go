//go:build linux

package outside

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestCollectionKeepsThePushThatTheSessionsNextOneBuildsOn(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{})
	h := newCloud(t).harness(obey, g.allow)
	first := rig.Result(t, h.Start(g.request("local", "$ echo one >>README")), agent.Succeeded).Git
	// The last run of a session stays in any case, so it must not be the one that pushed.
	unpushed := g.request("local", "$ true")
	unpushed.Workspace.Git.Push = ""
	rig.Result(t, h.Start(unpushed), agent.Succeeded)
	_, err := h.Client.Collect(t.Context(), agent.Collection{})
	check(t, err)

	second := rig.Result(t, h.Start(g.request("local", "$ echo two >>README")), agent.Succeeded).Git
	g.want(second.Head+"\n"+first.Head, "rev-list", "main..fix")
}

// flakyProvider's sandboxes fail every wait for a job, and the first few probes.
type flakyProvider struct {
	agent.SandboxProvider
	probesToFail atomic.Int32
}

type flakySandbox struct {
	agent.Sandbox
	provider *flakyProvider
}

func (p *flakyProvider) Open(id string) agent.Sandbox {
	return flakySandbox{p.SandboxProvider.Open(id), p}
}

func (s flakySandbox) Run(ctx context.Context, script string) (agent.ScriptResult, error) {
	arguments, _, _ := strings.Cut(script, "\n")
	if strings.Contains(arguments, " 'wait' ") || strings.Contains(arguments, " 'fence' ") && s.provider.probesToFail.Add(-1) >= 0 {
		return agent.ScriptResult{ExitStatus: 2, Stderr: []byte("cannot fork")}, nil
	}
	return s.Sandbox.Run(ctx, script)
}

func TestRemoteCommandThatProbesMissedIsProbedAgain(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	flaky := &flakyProvider{SandboxProvider: c.api}
	flaky.probesToFail.Store(3)
	h := rig.InProcess(t, obey, worker.Options{Sandboxes: map[string]agent.SandboxProvider{"flaky": flaky}})
	request := remotely("", "$ "+gated)
	request.Workspace.Sandbox = "flaky"
	run := h.Start(request)
	pending(t, run, agent.PendingEffect)
	c.awaitFile("log")
	rig.WriteFile(t, c.path("go"), "")
	wantText(t, rig.Result(t, run, agent.Succeeded).Text, "finished")
}

func TestJobThatIsLostInASandboxStaysUnresolvedOnceThatCloses(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	lost := make(chan struct{})
	h := c.harness(testsuite.Script(testsuite.Use("run_command", args{"command": gated, "background": true}), testsuite.Reply{Text: "done", Hold: lost}))
	request := remotely("", "work")
	request.OnUnknown = agent.Stop
	run := h.Start(request)
	c.awaitFile("log")
	rig.Eventually(t, "the model has the job's id", func() bool { return len(h.Model.Requests()) == 2 })
	check(t, os.RemoveAll(filepath.Join(c.only().Home, ".reckon", "jobs")))
	close(lost)
	unresolved := rig.Result(t, run, agent.Unknown).Unresolved
	if len(unresolved) != 1 {
		t.Fatalf("unresolved: %+v", unresolved)
	}
	wantText(t, unresolved[0].Reason, "is missing")
	c.awaitNoneLive()
	check(t, run.Reconcile(t.Context(), verdict(unresolved[0], agent.VerdictApplied, "")))
}
