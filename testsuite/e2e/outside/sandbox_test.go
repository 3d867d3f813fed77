//go:build linux

package outside

import (
	"net/http"
	"slices"
	"testing"
	"time"

	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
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
	wantText(t, result.Text, "hello\nset-up")
	if len(result.Files) != 1 || len(result.Checks) != 1 || !result.Checks[0].Passed {
		t.Errorf("files %+v, checks %+v", result.Files, result.Checks)
	}
	c.awaitNoneLive()
	c.wantMade(1)
	wantText(t, diff(t, run), "+++ b/a.txt", "+hello")
}

func TestSessionKeepsItsSandboxUntilItIsIdle(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	h := c.harness(obey)
	rig.Result(t, h.Start(remotely(t.Name(), "$ echo kept >note")), agent.Succeeded)
	wantText(t, rig.Result(t, h.Start(remotely(t.Name(), "$ cat note")), agent.Succeeded).Text, "kept")
	c.wantMade(1)

	h.Worker.Stop()
	h.Options.Config.Sandboxes.Idle, h.Options.Config.Models = agent.Duration(time.Millisecond), nil
	h = rig.InProcess(t, obey, h.Options)
	rig.Result(t, h.Start(remotely(t.Name(), "nothing")), agent.Succeeded)
	c.awaitNoneLive()

	wantText(t, rig.Result(t, h.Start(remotely(t.Name(), "$ cat note")), agent.Succeeded).Text, "No such file")
	requests := h.Model.Requests()
	wantText(t, string(requests[len(requests)-1].Body), "is gone, with its files")
	c.wantMade(2)
}

func TestChangedBindingIsRefused(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	h := c.harness(obey)
	rig.Result(t, h.Start(remotely(t.Name(), "nothing")), agent.Succeeded)
	h.Worker.Stop()
	h.Options.Config.E2B.Network, h.Options.Config.Models = true, nil
	h = rig.InProcess(t, obey, h.Options)
	wantText(t, failure(t, h.Start(remotely(t.Name(), "nothing")), agent.CodeSandboxFailed).Error.Reason, "network=true")
	c.wantMade(1)
}

func TestRefusedCreateHasNoSideEffects(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	h := c.harness(obey)
	for status, code := range map[int]agent.Code{http.StatusForbidden: agent.CodeSandboxFailed, http.StatusTooManyRequests: agent.CodeSandboxBusy} {
		c.RefuseCreates(1, status, "")
		result := failure(t, h.Start(remotely(t.Name(), "nothing")), code)
		if result.SideEffects != agent.EffectsNone || result.Retryable != (code == agent.CodeSandboxBusy) {
			t.Errorf("after %d: %+v", status, result)
		}
	}
	rig.Result(t, h.Start(remotely(t.Name(), "nothing")), agent.Succeeded)
	c.wantMade(1)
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
	check(t, err)
	var result agent.Result
	check(t, run.Get(t.Context(), &result))
	wantText(t, result.Text, "through")
	c.awaitNoneLive()
	c.wantMade(1)
}

func TestWhatASandboxCannotEnforceIsRefusedBeforeOneIsMade(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	request := remotely("", "nothing")
	request.Workspace.Writable = []string{"docs/"}
	failure(t, c.harness(obey).Start(request), agent.CodeUnenforceable)
	c.wantMade(0)
}

func TestCancelDuringACreateLeavesNoSandbox(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	arrived, release := c.HoldCreate()
	run := c.harness(obey).Start(remotely("", "nothing"))
	<-arrived
	check(t, run.Cancel(t.Context()))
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
	check(t, run.Approve(t.Context(), agent.Approval{ID: approval.ID, Approved: true}))
	wantText(t, rig.Result(t, run, agent.Succeeded).Text, "survived")
	c.awaitNoneLive()
}

func TestSandboxThatExpiresDuringAnApprovalIsReportedLost(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	h := c.harness(obey)
	run := h.Start(asking(remotely(t.Name(), "$ touch a")))
	approval := pending(t, run, agent.PendingApproval)
	c.Expire(c.only().ID)
	_ = run.Approve(t.Context(), agent.Approval{ID: approval.ID, Approved: true}) // the loss may have ended the run already
	wantText(t, failure(t, run, agent.CodeSandboxLost).Error.Reason, c.only().ID)

	rig.Result(t, h.Start(remotely(t.Name(), "$ true")), agent.Succeeded)
	c.wantMade(2)
}

func TestSandboxThatVanishesUnderACommandLeavesItUnknown(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	run := c.harness(obey).Start(remotely("", "$ "+gated))
	c.awaitFile("log")
	c.Expire(c.only().ID)
	command := pending(t, run, agent.PendingEffect)
	wantText(t, command.Reason, "is gone")
	check(t, run.Reconcile(t.Context(), verdict(command, agent.VerdictApplied, "")))
	failure(t, run, agent.CodeSandboxLost)
	c.wantMade(1)
}

func TestBackgroundJobEndsWithItsSandboxAndNeedsNoPerson(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	expired := make(chan struct{})
	h := c.harness(testsuite.Script(testsuite.Use("run_command", args{"command": gated, "background": true}), testsuite.Reply{Text: "done", Hold: expired}))
	run := h.Start(remotely("", "work"))
	rig.Eventually(t, "the job has started", func() bool { return len(h.Model.Requests()) == 2 })
	c.Expire(c.only().ID)
	close(expired)
	if result := failure(t, run, agent.CodeSandboxLost); len(result.Unresolved) > 0 {
		t.Errorf("unresolved: %+v", result.Unresolved)
	}
}

func TestLeaseIsRenewedEvenAfterTheOwnerIsTerminated(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.config.Lease = agent.Duration(time.Minute)
	h := c.harness(obey, func(config *worker.Config) { config.Sandboxes.PauseAfter = agent.Duration(time.Second) })
	run := h.Start(remotely("", "$ "+gated))
	c.awaitFile("log")
	check(t, h.Temporal.TerminateWorkflow(t.Context(), ownerOf(c.only()), "", "test"))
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
	wantText(t, rig.Result(t, run, agent.Succeeded).Text, "finished")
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
		check(t, err)
	}
	c.FailKills(0)
	c.awaitNoneLive()
	c.wantMade(2)
}

func TestChildWorksInItsParentsSandbox(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	parent := thenReport(shell("echo shared >note"), testsuite.Use("delegate", args{"role": "reader", "task": "read the note"}))
	child := thenReport(testsuite.Use("read_file", args{"path": "note"}))
	h := c.harness(func(r testsuite.ModelRequest) testsuite.Reply {
		if slices.Contains(r.Tools, "delegate") {
			return parent(r)
		}
		return child(r)
	})
	request := remotely("", "work")
	request.Roles = []agent.Role{{Name: "reader", Instructions: "Read.", Tools: []string{"read_file"}}}
	wantText(t, rig.Result(t, h.Start(request), agent.Succeeded).Text, "shared")
	c.awaitNoneLive()
	c.wantMade(1)
}
