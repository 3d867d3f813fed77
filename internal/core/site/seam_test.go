package site_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/testsuite"
)

// volumes is a kind of workspace of which no other package knows. Its files are in a directory that
// is under no workspace root, and its commands are only noted.
type volumes struct {
	dir         string
	confinement site.Confinement
	// noCommands is what CheckCommands says, and unreachable what Open does.
	noCommands  error
	unreachable error

	commands    calltest.List[string]
	checkpoints calltest.List[string]
	released    calltest.List[string]
	unclosed    atomic.Int32
}

func (*volumes) Serves(w agent.Workspace) bool                    { return w.Sandbox == "volume" }
func (*volumes) Home(context.Context, *plan.Plan) (string, error) { return "", nil }
func (v *volumes) Confinement(*plan.Plan) site.Confinement        { return v.confinement }
func (v *volumes) CheckCommands(*plan.Plan) error                 { return v.noCommands }

func (v *volumes) Plan(_ context.Context, p *plan.Plan) error {
	p.Root = v.dir
	p.Writable.Writable = p.Request.Workspace.Writable
	return nil
}

func (v *volumes) Open(_ context.Context, p *plan.Plan) (site.Site, error) {
	if v.unreachable != nil {
		return nil, v.unreachable
	}
	files, err := workspace.Open(p.Root, p.Writable)
	if err != nil {
		return nil, err
	}
	v.unclosed.Add(1)
	return &volume{Local: files, Runner: notary{commands: &v.commands}, backend: v}, nil
}

func (*volumes) Versions(context.Context, *plan.Plan) (site.Versions, error) {
	return nil, errors.ErrUnsupported
}

func (v *volumes) Release(_ context.Context, p *plan.Plan) error {
	v.released.Add(p.Request.Prompt)
	return nil
}

type volume struct {
	*workspace.Local
	job.Runner
	backend *volumes
}

func (v *volume) ReadingOnly() job.Runner {
	return notary{commands: &v.backend.commands, prefix: "reading only: "}
}

func (*volume) Digest(context.Context) (string, error)            { return "", nil }
func (*volume) Fill(context.Context, *gitrepo.Repo, string) error { return nil }
func (*volume) Patch(context.Context, string) ([]byte, error)     { return nil, nil }

func (v *volume) Checkpoint(context.Context) (string, error) {
	v.backend.checkpoints.Add(v.Root())
	return "", nil
}

func (v *volume) Close() error {
	v.backend.unclosed.Add(-1)
	return v.Local.Close()
}

// notary is a runner whose commands end at once, without running.
type notary struct {
	job.Runner
	commands *calltest.List[string]
	prefix   string
}

func (notary) Reserve(context.Context, string, job.Spec) error { return nil }

func (n notary) Start(_ context.Context, _ string, spec job.Spec) error {
	n.commands.Add(n.prefix + spec.Command)
	return nil
}

func (notary) Wait(context.Context, string) (job.Status, error) {
	return job.Status{State: job.Exited, Output: "noted"}, nil
}

func (notary) Tail(context.Context, string, int64, int) ([]byte, int64, error) { return nil, 0, nil }

// mount starts a worker that has the kind before its others, as a line in the engine's wiring would.
func (v *volumes) mount(t *testing.T, replies ...testsuite.Reply) (*coretest.Worker, agent.Request) {
	var err error
	v.dir, err = filepath.EvalSymlinks(t.TempDir())
	calltest.Check(t, err)
	w := calltest.Scripted(t, engine.Options{}, replies...)
	backends := w.Engine.Planner.Sites
	local := backends.For(&plan.Plan{Request: at("")})
	*backends = site.Backends{}
	backends.Add(local, v, w.Engine.Sandboxes)
	return w, agent.Request{Prompt: "on a volume", Workspace: &agent.Workspace{Sandbox: "volume"}}
}

func TestNewKindOfWorkspaceServesAWholeRunThroughItsBackendAlone(t *testing.T) {
	t.Parallel()
	var v volumes
	w, request := v.mount(t, testsuite.Use("write_file", calltest.Write("report")), testsuite.Use("grep", calltest.Args{"pattern": "written"}), calltest.Shell("make"))
	calltest.Check(t, os.WriteFile(v.dir+"/AGENTS.md", []byte("the volume's guide"), 0o644))
	request.Workspace.Setup = []string{"make deps"}
	request.Targets = []string{"report"}
	request.Checks = []agent.Check{{Name: "tests", Command: "make test"}}
	result := w.Run(request, agent.Succeeded)

	calltest.Told(t, w, "Wrote", "report:1:written", "noted")
	calltest.Contains(t, "the model's request", string(w.LastRequest().Body), "the volume's guide")
	if content, err := os.ReadFile(v.dir + "/report"); string(content) != "written\n" {
		t.Errorf("the file holds %q: %v", content, err)
	}
	if got := v.commands.All(); !slices.Equal(got, []string{"make deps", "make", "make test"}) {
		t.Errorf("the commands were %q", got)
	}
	if len(result.Files) != 1 || len(result.Checks) != 1 || !result.Checks[0].Passed {
		t.Errorf("files %+v, checks %+v", result.Files, result.Checks)
	}
	v.checkpoints.Has(t, 2)
	v.released.Has(t, 1)
	if n := v.unclosed.Load(); n != 0 {
		t.Errorf("%d sites were left open", n)
	}
}

func TestNewKindOfWorkspaceGetsOnlyTheRunsThatAskForIt(t *testing.T) {
	t.Parallel()
	var v volumes
	w, _ := v.mount(t, testsuite.Use("write_file", calltest.Write("a")))
	w.Run(w.InWorkspace("work"), agent.Succeeded)
	calltest.Holds(t, w, "a", "written\n")
	w.Run(calltest.Plain, agent.Succeeded)
	calltest.Told(t, w, `no tool "write_file"`)
	v.released.Has(t, 0)
}

func TestPlanModeUsesTheSitesReadingRunner(t *testing.T) {
	t.Parallel()
	var v volumes
	w, request := v.mount(t, calltest.Shell("ls"))
	request.Tools.Plan = true
	w.Run(request, agent.Succeeded)
	calltest.Contains(t, "the command", v.commands.Has(t, 1)[0], "reading only: ls")
}

func TestCommandsThatABackendCannotConfineNeedApproval(t *testing.T) {
	t.Parallel()
	v := volumes{confinement: site.Confinement{Lacking: "volumes share a kernel", Exposure: "volumes share a kernel"}}
	w, request := v.mount(t, calltest.Shell("make"))
	r := w.Start(request)
	calltest.Contains(t, "the warnings", fmt.Sprint(r.Opened.Warnings), "volumes share a kernel")
	calltest.Deny(t, r, "")
	r.End(agent.Succeeded)
	v.commands.Has(t, 0)
}

func TestWhatABackendCannotEnforceIsRefusedInItsWords(t *testing.T) {
	t.Parallel()
	for want, v := range map[string]*volumes{
		"volumes share a kernel": {confinement: site.Confinement{Lacking: "volumes share a kernel"}},
		"volumes have no shell":  {noCommands: errors.New("volumes have no shell")},
	} {
		w, request := v.mount(t)
		request.Workspace.Writable = []string{"docs/"}
		calltest.Contains(t, "the refusal", calltest.Fails(t, w.Start(request), agent.CodeUnenforceable).Error.Reason, want)
		request.Tools.Only = []string{"write_file"}
		w.Run(request, agent.Succeeded)
	}
}

func TestWorkspaceOutOfReachIsHandedBackAndDoesNotKeepARunFromEnding(t *testing.T) {
	t.Parallel()
	var v volumes
	w, request := v.mount(t, calltest.Shell("make"))
	r := w.Start(request)
	call := calltest.Calls(t, w, r)[0]
	v.unreachable = fmt.Errorf("%w: the volume is attached elsewhere", task.ErrHandBack)
	if _, err := calltest.Dispatch(w, r, call, 1); !errors.Is(err, task.ErrHandBack) {
		t.Errorf("got %v", err)
	}
	if result := calltest.Cancel(r); result.Outcome != agent.Canceled || len(result.Unresolved) > 0 {
		t.Errorf("the run gave %+v", result)
	}
	v.released.Has(t, 1)
}
