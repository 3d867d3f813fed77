//go:build linux

package outside

import (
	"net/http"
	"testing"
	"time"

	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestGoodRunInASandboxStaysGoodWhenTheFirstKillsFail(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.FailKills(2)
	h := c.harness(thenReport(testsuite.Use("write_file", args{"path": "a.txt", "content": "hello\n"}), shell("cat a.txt ready >report.md; cat report.md")))
	request := remotely("", "work")
	request.Workspace.Setup, request.Targets = []string{"echo set-up >ready"}, []string{"report.md"}
	request.Checks = []agent.Check{{Name: "greets", Command: "grep hello report.md"}}
	run := h.Start(request)

	result := rig.Result(t, run, agent.Succeeded)
	expect.Contains(t, result.Text, "hello\nset-up")
	if len(result.Files) != 1 || len(result.Checks) != 1 || !result.Checks[0].Passed {
		t.Errorf("files %+v, checks %+v", result.Files, result.Checks)
	}
	c.awaitNoneLive()
	c.wantMade(1)
	expect.Contains(t, diff(t, run), "+++ b/a.txt", "+hello")
}

func TestWorkflowRetryGetsPastABusyProvider(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.RefuseCreates(1, http.StatusTooManyRequests, "")
	h := c.harness(obey)
	options := temporalclient.StartWorkflowOptions{
		TaskQueue: h.Options.Config.TaskQueue, RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Millisecond, MaximumAttempts: 2},
	}
	run, err := h.Temporal.ExecuteWorkflow(t.Context(), options, agent.WorkflowType, remotely("", "$ echo through"))
	expect.NoError(t, err)
	var result agent.Result
	expect.NoError(t, run.Get(t.Context(), &result))
	expect.Contains(t, result.Text, "through")
	c.awaitNoneLive()
	c.wantMade(1)
}

func TestCancelDuringACreateLeavesNoSandbox(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	arrived, release := c.HoldCreate()
	run := c.harness(obey).Start(remotely("", "nothing"))
	<-arrived
	expect.NoError(t, run.Cancel(t.Context()))
	if result := rig.Result(t, run, agent.Canceled); len(result.Unresolved) != 1 {
		t.Errorf("unresolved: %+v", result.Unresolved)
	}
	release()
	c.only()
	c.awaitNoneLive()
}

func pauseAtOnce(config *worker.Config) {
	config.Sandboxes.PauseAfter = agent.Duration(time.Millisecond)
}

func asking(request agent.Request) agent.Request {
	request.Tools.Ask = []string{"run_command"}
	return request
}

func TestSandboxIsPausedThroughAnApproval(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	h := c.harness(thenReport(testsuite.Use("write_file", args{"path": "a", "content": "survived"}), shell("cat a")), pauseAtOnce)
	run := h.Start(asking(remotely("", "work")))
	approval := pending(t, run, agent.PendingApproval)
	rig.Eventually(t, "the sandbox is paused", func() bool { return c.only().State == "paused" })
	expect.NoError(t, run.Approve(t.Context(), agent.Approval{ID: approval.ID, Approved: true}))
	expect.Contains(t, rig.Result(t, run, agent.Succeeded).Text, "survived")
	c.awaitNoneLive()
}

func TestLeaseIsRenewedEvenAfterTheOwnerIsTerminated(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	c := newCloud(t)
	c.config.Lease = agent.Duration(time.Minute)
	h := c.harness(obey, func(config *worker.Config) { config.Sandboxes.PauseAfter = agent.Duration(time.Second) })
	run := h.Start(remotely("", "$ "+gated))
	c.awaitFile("log")
	expect.NoError(t, h.Temporal.TerminateWorkflow(t.Context(), ownerOf(c.only()), "", "test"))
	// A renewal that was under way must not count.
	beyond := time.Now().Add(time.Minute + 3*time.Second)
	rig.Eventually(t, "the lease is renewed", func() bool { return c.only().EndsAt.After(beyond) })
	rig.WriteFile(t, c.path("go"), "")
	if used := rig.Result(t, run, agent.Succeeded).Usage.SandboxSeconds; used < 2 {
		t.Errorf("%d sandbox seconds were charged", used)
	}
	c.awaitNoneLive()
}

func TestAnotherHostCollectsACommandFromTheSandbox(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	c := newCloud(t)
	f := c.fleet(obey)
	first := f.Embedded()
	run := f.Start(remotely("", "$ "+gated))
	c.awaitFile("log")
	first.Kill()
	rig.WriteFile(t, c.path("go"), "")
	f.Config.Store, f.Config.DataDir = f.Config.DataDir+"/store.db", t.TempDir()
	c.CutStreams(2)
	f.Embedded()
	expect.Contains(t, rig.Result(t, run, agent.Succeeded).Text, "finished")
	if log := rig.ReadFile(t, c.path("log")); log != "once\n" {
		t.Errorf("the command left %q", log)
	}
}

func TestDeploymentsOnOneNamespaceEachCloseTheirOwnSandbox(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.FailKills(1 << 20) // so that both owners are at work together
	for range 2 {
		options := worker.Options{Sandboxes: map[string]agent.SandboxProvider{"ours": c.api}}
		options.Config.Sandboxes.Idle = 1
		request := remotely(t.Name(), "nothing")
		request.Workspace.Sandbox = "ours"
		h := rig.InProcess(t, obey, options)
		rig.Result(t, h.Start(request), agent.Succeeded)
		_, err := h.Temporal.DescribeWorkflowExecution(t.Context(), ownerOf(c.Sandboxes()[len(c.Sandboxes())-1]), "")
		expect.NoError(t, err)
	}
	c.FailKills(0)
	c.awaitNoneLive()
	c.wantMade(2)
}
