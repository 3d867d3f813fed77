package authority_test

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/workspace/confine"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func needConfinement(t *testing.T) {
	t.Helper()
	if reason := confine.Unsupported(); reason != "" {
		t.Skip(reason)
	}
}

// connect is a command that opens a connection to a listener of the test's, and sends nothing.
func connect(address string) string {
	return "exec 3<>/dev/tcp/" + strings.Replace(address, ":", "/", 1)
}

func listen(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

// Each command is also run unconfined, to show that confinement is what makes it fail.
func TestCommandReachesOnlyItsOwnWorkspace(t *testing.T) {
	t.Parallel()
	needConfinement(t)
	for name, c := range map[string]struct {
		config          job.Config
		forbidden, open string
	}{
		"confined":     {job.Config{}, "exit status 1", "exit status 1"},
		"with network": {job.Config{Network: true}, "exit status 1", "exit status 0"},
		"unconfined":   {job.Config{Confine: new(false)}, "exit status 0", "exit status 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var reply atomic.Pointer[testsuite.Reply]
			f := rig.NewFleet(t, rig.Shared(t), func(r testsuite.ModelRequest) testsuite.Reply { return thenDone(*reply.Load())(r) })
			f.Config.Commands = c.config
			w := f.Embedded()
			rig.WriteFile(t, f.Workspace+"/mine/file", "mine")
			rig.WriteFile(t, f.Workspace+"/theirs/file", "theirs")
			forbidden := []string{
				"cat " + f.Config.DataDir + "/host",
				"touch " + f.Config.DataDir + "/planted",
				"cat ../theirs/file",
				"touch ../theirs/planted",
				fmt.Sprintf("cat /proc/%d/environ >/dev/null", w.PID()),
				fmt.Sprintf("kill -0 %d", w.PID()),
				connect(f.Server.Address),
			}
			reply.Store(new(shell(append(forbidden,
				connect(listen(t)),
				"env | grep -c "+secretEnv,
				`touch "$HOME/a" "$TMPDIR/b" && git init -q && git add . && git commit -qm first`)...)))
			rig.Result(t, f.Start(in(f.Workspace+"/mine")), agent.Succeeded)
			told(t, f.Model, append(slices.Repeat([]string{c.forbidden}, len(forbidden)), c.open, "exit status 1", "exit status 0")...)
		})
	}
}

func TestEmbeddedWorkerKeepsCommandsFromItsTemporal(t *testing.T) {
	t.Parallel()
	needConfinement(t)
	closed := listen(t)
	options := worker.Options{ClosedPorts: []int{int(netip.MustParseAddrPort(closed).Port())}, Config: worker.Config{Commands: job.Config{Network: true}}}
	h := scripted(t, options, shell(connect(rig.Shared(t).Address), connect(closed), connect(listen(t))))
	rig.Result(t, h.Start(in(h.Workspace)), agent.Succeeded)
	told(t, h.Model, "Permission denied", "Permission denied", "exit status 0")
}

func TestManagedWorkspaceGivesNoWayIntoTheDataDirectory(t *testing.T) {
	t.Parallel()
	needConfinement(t)
	h := scripted(t, worker.Options{}, shell("echo fine > a && cat a", "ls ..", "cat ../../host").And("read_file", object{"path": "../../host"}))
	rig.Result(t, h.Start(in("")), agent.Succeeded)
	told(t, h.Model, "fine", "Permission denied", "Permission denied", "leaves the workspace")
}

func TestSetupAloneGetsTheNetwork(t *testing.T) {
	t.Parallel()
	needConfinement(t)
	mirror := connect(listen(t))
	h := scripted(t, worker.Options{Config: worker.Config{Commands: job.Config{SetupNetwork: true}}}, shell(mirror))
	request := in(h.Workspace)
	request.Workspace.Setup = []string{mirror + " && echo once >> fetched"}
	rig.Result(t, h.Start(request), agent.Succeeded)
	holds(t, h.Workspace+"/fetched", "once\n")
	told(t, h.Model, "commands.network")
}

func TestWritableBindsFileToolsAndCommands(t *testing.T) {
	t.Parallel()
	needConfinement(t)
	h := scripted(t, worker.Options{},
		shell("echo more >> a.md", "echo x > docs/b", "echo x >> code", "ln -s ../code docs/link; echo x >> docs/link", "rm code").
			And("write_file", write("docs/c")).And("write_file", write("new")).And("write_file", write("docs/link")))
	rig.WriteFile(t, h.Workspace+"/a.md", "a\n")
	rig.WriteFile(t, h.Workspace+"/code", "code\n")
	request := in(h.Workspace)
	request.Workspace.Writable = []string{"a.md", "docs/"}
	rig.Result(t, h.Start(request), agent.Succeeded)
	told(t, h.Model, "exit status 0", "exit status 0", "workspace.writable", "Permission denied", "Permission denied", "docs/c", "writable", "Error")
	for path, want := range map[string]string{"a.md": "a\nmore\n", "docs/b": "x\n", "docs/c": "written\n", "code": "code\n", "new": ""} {
		holds(t, h.Workspace+"/"+path, want)
	}
}

func TestPreflightRefusesALimitThatItCannotKeep(t *testing.T) {
	t.Parallel()
	tools, _ := payer(succeeds)
	data := t.TempDir()
	config := worker.Config{DataDir: data + "/data", WorkspaceRoots: []string{data}, Commands: job.Config{Confine: new(false)}}
	h := scripted(t, worker.Options{Tools: tools, Config: config})
	rig.WriteFile(t, h.Workspace+"/a", "a")
	check(t, os.Symlink("a", h.Workspace+"/link"))
	writable := func(exact bool, paths ...string) *agent.Workspace {
		return &agent.Workspace{Root: h.Workspace, Writable: paths, Exact: exact}
	}
	only := func(names ...string) agent.ToolSet { return agent.ToolSet{Only: names} }
	for want, request := range map[string]agent.Request{
		"unenforceable: workspace.writable cannot bind commands":     {Workspace: writable(false, "a"), Tools: only("run_command")},
		"unenforceable: workspace.writable cannot bind the tool pay": {Workspace: writable(false, "a"), Tools: only("pay")},
		`target "b"`:                  {Workspace: writable(false, "a"), Tools: only("write_file"), Targets: []string{"b"}},
		"missing":                     {Workspace: writable(true, "missing"), Hermetic: true},
		"link":                        {Workspace: writable(true, "link"), Hermetic: true},
		"overlaps the data directory": {Workspace: &agent.Workspace{Root: data}},
		"not under a workspace root":  {Workspace: &agent.Workspace{Root: t.TempDir()}},
		"run_command(":                {Tools: agent.ToolSet{Deny: []string{"run_command("}}},
	} {
		request.Prompt = "work"
		result := rig.Result(t, h.Start(request), agent.Failed)
		if contains(t, "the error", result.Error.Error(), want); result.SideEffects != agent.EffectsNone {
			t.Errorf("%s: side effects are %s", want, result.SideEffects)
		}
	}
	if n := len(h.Model.Requests()); n > 0 {
		t.Errorf("the model was asked %d times", n)
	}
}

func TestExactFileCanBeEditedUntilItIsSwapped(t *testing.T) {
	t.Parallel()
	edit := func(from, to string) testsuite.Reply {
		return testsuite.Use("edit_file", object{"path": "a", "old_string": from, "new_string": to})
	}
	root := t.TempDir()
	script := thenDone(testsuite.Use("read_file", object{"path": "a"}), edit("one", "two"), edit("two", "three"), edit("three", "four").And("write_file", write("b")))
	var swap sync.Once
	h := rig.InProcess(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 3 {
			swap.Do(func() {
				rig.WriteFile(t, root+"/twin", "three")
				check(t, os.Rename(root+"/twin", root+"/a"))
			})
		}
		return script(r)
	}, worker.Options{Config: worker.Config{WorkspaceRoots: []string{root}}})
	rig.WriteFile(t, root+"/a", "one")
	run := h.Start(agent.Request{Prompt: "work", Hermetic: true, Workspace: &agent.Workspace{Root: root, Writable: []string{"a"}, Exact: true}})
	rig.Result(t, run, agent.Succeeded)
	if results := told(t, h.Model, "one", "", "", "workspace.exact", "writable"); strings.Contains(results[1]+results[2], "Error") {
		t.Errorf("an edit failed: %q", results)
	}
	holds(t, root+"/a", "three")
	if got := lastRequest(h.Model).Tools; !slices.Equal(got, []string{"edit_file", "edit_file_hashed", "list_dir", "read_file", "write_file"}) {
		t.Errorf("on offer: %v", got)
	}
}
