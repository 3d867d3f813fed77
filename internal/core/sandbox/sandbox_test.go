//go:build linux

package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/sandbox"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestRefusedCreateHasNoSideEffects(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := c.worker(calltest.Obey)
	for status, code := range map[int]agent.Code{http.StatusForbidden: agent.CodeSandboxFailed, http.StatusTooManyRequests: agent.CodeSandboxBusy} {
		c.RefuseCreates(1, status, "")
		result := calltest.Fails(t, w.Start(remotely("s", "nothing")), code)
		if result.SideEffects != agent.EffectsNone || result.Retryable != (code == agent.CodeSandboxBusy) {
			t.Errorf("after %d: %+v", status, result)
		}
	}
	w.Start(remotely("s", "nothing")).End(agent.Succeeded)
	c.wantMade(1)
}

func TestWhatASandboxCannotEnforceIsRefusedBeforeOneIsMade(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	request := remotely("", "nothing")
	request.Workspace.Root = "/src"
	calltest.Fails(t, c.worker(calltest.Obey).Start(request), agent.CodeUnenforceable)
	c.wantMade(0)
}

// shimmed makes sandboxes in which a shell function stands in for a program.
type shimmed struct {
	agent.SandboxProvider
	agent.Sandbox
	shim string
}

const (
	withoutNamespaces = "unshare() { echo 'Operation not permitted' >&2; return 1; }"
	withFullDisk      = `stat() { if [ "$1" = -f ]; then echo 0; else command stat "$@"; fi; }`
)

func (p shimmed) Open(id string) agent.Sandbox {
	p.Sandbox = p.SandboxProvider.Open(id)
	return p
}

func (p shimmed) Run(ctx context.Context, script string) (agent.ScriptResult, error) {
	return p.Sandbox.Run(ctx, p.shim+"\n"+script)
}

func TestWriteSetThatTheSandboxCannotEnforceIsRefusedBeforeTheModelIsAsked(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := workerOn(t, shimmed{shim: withoutNamespaces, SandboxProvider: c.api}, calltest.Obey, config.Config{})
	request := remotely("", "$ touch stray")
	request.Workspace.Writable = []string{"docs/"}
	result := calltest.Fails(t, w.Start(request), agent.CodeUnenforceable)
	calltest.Contains(t, "the refusal", result.Error.Reason, "Operation not permitted")
	if asked := len(w.Model.Requests()); asked > 0 {
		t.Errorf("the model was asked %d times", asked)
	}
}

func TestSandboxThatExpiresDuringAnApprovalIsReportedLost(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := c.worker(calltest.Obey)
	r := w.Start(asking(remotely("s", "$ touch a")))
	calltest.Approve(t, r, "")
	c.Expire(c.only().ID)
	calltest.Contains(t, "the text", calltest.Fails(t, r, agent.CodeSandboxLost).Error.Reason, c.only().ID)

	w.Start(remotely("s", "$ true")).End(agent.Succeeded)
	c.wantMade(2)
}

func TestChildWorksInItsParentsSandbox(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	parent := calltest.ThenReport(calltest.Shell("echo shared >note"), testsuite.Use("delegate", calltest.Args{"role": "reader", "task": "read the note"}))
	child := calltest.ThenReport(testsuite.Use("read_file", calltest.Args{"path": "note"}))
	w := c.worker(func(r testsuite.ModelRequest) testsuite.Reply {
		if slices.Contains(r.Tools, "delegate") {
			return parent(r)
		}
		return child(r)
	})
	request := remotely("", "work")
	request.Roles = []agent.Role{{Name: "reader", Instructions: "Read.", Tools: []string{"read_file"}}}
	calltest.Contains(t, "the text", w.Run(request, agent.Succeeded).Text, "shared")
	c.wantLive(0)
	c.wantMade(1)
}

func TestSessionKeepsItsSandboxUntilItIsIdle(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := c.worker(calltest.Obey)
	w.Run(remotely("s", "$ echo kept >note"), agent.Succeeded)
	calltest.Contains(t, "the second run", w.Run(remotely("s", "$ cat note"), agent.Succeeded).Text, "kept")
	c.wantMade(1)

	closeAtOnce(&w.Options.Config)
	w.Restart()
	w.Run(remotely("s", "nothing"), agent.Succeeded)
	c.wantLive(0)
	calltest.Contains(t, "the run after the close", w.Run(remotely("s", "$ cat note"), agent.Succeeded).Text, "No such file")
	calltest.Contains(t, "the model's request", string(w.LastRequest().Body), "is gone, with its files")
	c.wantMade(2)
}

func TestChangedBindingIsRefused(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := c.worker(calltest.Obey)
	underWay := w.Start(asking(remotely("s", "$ touch a")))
	calltest.Approve(t, underWay, "")
	w.Options.Config.E2B.Network = true
	w.Restart()
	calltest.Contains(t, "the run under way", calltest.Fails(t, underWay, agent.CodeSandboxFailed).Error.Reason, "network=true")
	calltest.Contains(t, "the next run", calltest.Fails(t, w.Start(remotely("s", "nothing")), agent.CodeSandboxFailed).Error.Reason, "network=true")
	c.wantMade(1)
}

func TestSandboxThatVanishesUnderACommandLeavesItUnknown(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	r := c.worker(calltest.Obey).Start(remotely("", "$ "+gated))
	var expiry sync.WaitGroup
	defer expiry.Wait()
	expiry.Go(func() {
		calltest.Eventually(t, "the command runs", func() bool {
			made := c.Sandboxes()
			if len(made) == 0 {
				return false
			}
			_, err := os.Stat(made[0].Home + "/workspace/log")
			return err == nil
		})
		c.Expire(c.only().ID)
	})
	calltest.Contains(t, "the reason", calltest.Reconcile(t, r, agent.VerdictApplied).Reason, "is gone")
	calltest.Fails(t, r, agent.CodeSandboxLost)
	c.wantMade(1)
}

// withJob returns a run that has a background job, and has just been told to go on.
func withJob(t *testing.T, c *cloud) *coretest.Run {
	request := remotely("", "work")
	request.OnUnknown = agent.Stop
	r := c.worker(calltest.ThenDone(calltest.Background(gated), calltest.Question)).Start(request)
	calltest.Answer(t, r, "yes")
	return r
}

func TestBackgroundJobEndsWithItsSandboxAndNeedsNoPerson(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	r := withJob(t, c)
	c.Expire(c.only().ID)
	if result := calltest.Fails(t, r, agent.CodeSandboxLost); len(result.Unresolved) > 0 {
		t.Errorf("unresolved: %+v", result.Unresolved)
	}
}

func TestJobThatIsLostInASandboxStaysUnresolvedOnceThatCloses(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	r := withJob(t, c)
	calltest.Eventually(t, "the job runs", func() bool {
		_, err := os.Stat(c.only().Home + "/workspace/log")
		return err == nil
	})
	calltest.Check(t, os.RemoveAll(filepath.Join(c.only().Home, ".reckon", "jobs")))
	unresolved := r.End(agent.Unknown).Unresolved
	if len(unresolved) != 1 {
		t.Fatalf("unresolved: %+v", unresolved)
	}
	calltest.Contains(t, "the reason", unresolved[0].Reason, "is missing")
	c.wantLive(0)
	calltest.Accepted(t, coretest.Decide(r, wire.SignalReconcile, calltest.Verdict(unresolved[0], agent.VerdictApplied)))
}

func TestPlanRefusesWhatHasNoMeaningInASandbox(t *testing.T) {
	t.Parallel()
	manager := &sandbox.Manager{Providers: sandbox.Providers{
		"ready":   func() (agent.SandboxProvider, error) { return nil, nil },
		"keyless": func() (agent.SandboxProvider, error) { return nil, errors.New("set its key") },
	}}
	for _, c := range []struct {
		asked   agent.Workspace
		targets []string
		want    string
	}{
		{agent.Workspace{Sandbox: "other"}, nil, `invalid_request: workspace.sandbox: there is no sandbox provider "other"`},
		{agent.Workspace{Sandbox: "keyless"}, nil, "set its key"},
		{agent.Workspace{Sandbox: "ready", Root: "/src"}, nil, "unenforceable"},
		{agent.Workspace{Sandbox: "ready", Host: "h"}, nil, "unenforceable"},
		{agent.Workspace{Sandbox: "ready", Exact: true}, nil, "unenforceable"},
		{agent.Workspace{Sandbox: "ready", Writable: []string{"/docs/"}}, nil, "must be a relative path"},
		{agent.Workspace{Sandbox: "ready", Writable: []string{"../docs"}}, nil, "must be a relative path"},
		{agent.Workspace{Sandbox: "ready"}, []string{"/report"}, `target "/report"`},
		{agent.Workspace{Sandbox: "ready"}, []string{"a/../../report"}, "inside the workspace"},
		{agent.Workspace{Sandbox: "ready", Writable: []string{"docs/"}}, []string{"docs/../code"}, "must be a writable"},
	} {
		p := &plan.Plan{Request: agent.Request{Workspace: &c.asked, Targets: c.targets}}
		calltest.Contains(t, fmt.Sprintf("the refusal of %+v", c.asked), fmt.Sprint(manager.Plan(t.Context(), p)), c.want)
	}
	if usable := manager.Providers.Usable(); !slices.Equal(usable, []string{"ready"}) {
		t.Errorf("usable are %q", usable)
	}
}

func TestWritableBindsFileToolsInASandboxAndTargetsOutliveIt(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := c.worker(calltest.ThenDone(testsuite.Use("write_file", calltest.Write("docs/a")).And("write_file", calltest.Write("code"))))
	request := remotely("", "work")
	request.Workspace.Writable = []string{"./docs/"}
	request.Targets = []string{"./docs/a"}
	request.Tools.Only = []string{"write_file"}
	r := w.Start(request)
	r.End(agent.Succeeded)
	calltest.Told(t, w, "Wrote", "writable")
	c.wantLive(0)
	kept, err := w.Engine.Admin.ReadFile(t.Context(), w.Operator(), wire.ReadInput{Run: r.Name(), Name: "docs/a"})
	if string(kept.Data) != "written\n" {
		t.Errorf("the target holds %q: %v", kept.Data, err)
	}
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
	w := workerOn(t, flaky, calltest.Obey, config.Config{})
	r := w.Start(remotely("", "$ "+gated))
	lost := r.Await(agent.PendingEffect)
	calltest.Check(t, os.WriteFile(c.only().Home+"/workspace/go", nil, 0o644))
	sweeper := w.Engine.NewSweeper()
	calltest.Eventually(t, "a sweep settles the command", func() (settled bool) {
		calltest.Check(t, sweeper.Sweep(t.Context(), true))
		w.Read(func(tx *store.Tx) { settled = !tx.Effect(lost.ID).Open() })
		return settled
	})
	calltest.Contains(t, "the answer", r.End(agent.Succeeded).Text, "finished")
}

func TestRunIsWarnedOfATurnWithNoCheckpoint(t *testing.T) {
	t.Parallel()
	respond := calltest.ThenDone(testsuite.Use("write_file", calltest.Write("a")), testsuite.Use("write_file", calltest.Write("b")))
	w := workerOn(t, shimmed{shim: withFullDisk, SandboxProvider: newCloud(t).api}, respond, config.Config{})
	warnings := w.Run(remotely("", "work"), agent.Succeeded).Warnings
	calltest.Contains(t, "the warnings", strings.Join(warnings, "\n"), "no checkpoint", "lacked room")
}
