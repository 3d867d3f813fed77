package site_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/workspace/confine"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/testsuite"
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
	calltest.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestManagedWorkspaceGivesNoWayIntoTheDataDirectory(t *testing.T) {
	t.Parallel()
	needConfinement(t)
	w := calltest.Scripted(t, engine.Options{}, calltest.Shell("echo fine > a && cat a", "head -c1 ../../store.db", "cat ../../host").And("read_file", calltest.Args{"path": "../../host"}))
	w.Start(agent.Request{Prompt: "work", Workspace: &agent.Workspace{}}).End(agent.Succeeded)
	calltest.Told(t, w, "fine", "exit status 1", "exit status 1", "leaves the workspace")
}

func TestSetupAloneGetsTheNetwork(t *testing.T) {
	t.Parallel()
	needConfinement(t)
	mirror := connect(listen(t))
	w := calltest.Scripted(t, engine.Options{Config: config.Config{Commands: job.Config{SetupNetwork: true}}}, calltest.Shell(mirror))
	request := w.InWorkspace("work")
	request.Workspace.Setup = []string{mirror + " && echo once >> fetched"}
	w.Run(request, agent.Succeeded)
	calltest.Holds(t, w, "fetched", "once\n")
	calltest.Told(t, w, "commands.network")
}

func TestWritableBindsFileToolsAndCommands(t *testing.T) {
	t.Parallel()
	needConfinement(t)
	w := calltest.Scripted(t, engine.Options{},
		calltest.Shell("echo more >> a.md", "echo x > docs/b", "echo x >> code", "ln -s ../code docs/link; echo x >> docs/link", "rm code").
			And("write_file", calltest.Write("docs/c")).And("write_file", calltest.Write("new")).And("write_file", calltest.Write("docs/link")))
	w.Put("a.md", "a\n")
	w.Put("code", "code\n")
	request := w.InWorkspace("work")
	request.Workspace.Writable = []string{"a.md", "docs/"}
	w.Run(request, agent.Succeeded)
	calltest.Told(t, w, "exit status 0", "exit status 0", "workspace.writable", "workspace.writable", "workspace.writable", "docs/c", "writable", "Error")
	for path, want := range map[string]string{"a.md": "a\nmore\n", "docs/b": "x\n", "docs/c": "written\n", "code": "code\n", "new": ""} {
		calltest.Holds(t, w, path, want)
	}
}

func TestPreflightRefusesALimitThatItCannotKeep(t *testing.T) {
	t.Parallel()
	tools, _ := calltest.Payer(calltest.Succeeds)
	data := t.TempDir()
	settings := config.Config{DataDir: data + "/data", WorkspaceRoots: []string{data}, Commands: job.Config{Confine: new(false)}}
	w := calltest.Scripted(t, engine.Options{Tools: tools, Config: settings})
	w.Put("a", "a")
	calltest.Check(t, os.Symlink("a", w.Workspace+"/link"))
	writable := func(exact bool, paths ...string) *agent.Workspace {
		return &agent.Workspace{Root: w.Workspace, Writable: paths, Exact: exact}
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
		result := w.Run(request, agent.Failed)
		calltest.Contains(t, "the error", result.Error.Error(), want)
		if result.SideEffects != agent.EffectsNone {
			t.Errorf("%s: side effects are %s", want, result.SideEffects)
		}
	}
	if n := len(w.Model.Requests()); n > 0 {
		t.Errorf("the model was asked %d times", n)
	}
}

func TestExactFileCanBeEditedUntilItIsSwapped(t *testing.T) {
	t.Parallel()
	edit := func(from, to string) testsuite.Reply {
		return testsuite.Use("edit_file", calltest.Args{"path": "a", "old_string": from, "new_string": to})
	}
	var w *coretest.Worker
	script := calltest.ThenDone(testsuite.Use("read_file", calltest.Args{"path": "a"}), edit("one", "two"), edit("two", "three"), edit("three", "four").And("write_file", calltest.Write("b")))
	var swap sync.Once
	w = coretest.NewWorker(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 3 {
			swap.Do(func() {
				w.Put("twin", "three")
				calltest.Check(t, os.Rename(w.Workspace+"/twin", w.Workspace+"/a"))
			})
		}
		return script(r)
	}, engine.Options{})
	w.Put("a", "one")
	r := w.Start(agent.Request{Prompt: "work", Hermetic: true, Workspace: &agent.Workspace{Root: w.Workspace, Writable: []string{"a"}, Exact: true}})
	r.End(agent.Succeeded)
	if results := calltest.Told(t, w, "one", "", "", "workspace.exact", "writable"); strings.Contains(results[1]+results[2], "Error") {
		t.Errorf("an edit failed: %q", results)
	}
	calltest.Holds(t, w, "a", "three")
	if got := w.LastRequest().Tools; !slices.Equal(got, []string{"edit_file", "edit_file_hashed", "list_dir", "read_file", "write_file"}) {
		t.Errorf("on offer: %v", got)
	}
}

func TestWhatTheWorkerTrustsMayNotLieWhereRunsWrite(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	repository := filepath.Join(root, "shop.git")
	if output, err := exec.Command("git", "init", "--bare", repository).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	settings := config.Config{File: filepath.Join(root, "reckon.yaml"), WorkspaceRoots: []string{root}}
	settings.Git.Allow = []string{"file://" + root}
	w := coretest.NewWorker(t, testsuite.Script(), engine.Options{Config: settings})
	for cause, workspace := range map[string]agent.Workspace{
		"reckon.yaml":          {Root: root},
		"where runs can write": {Git: &agent.Git{URL: "file://" + repository}},
	} {
		result := w.Start(agent.Request{Prompt: "Go.", Workspace: &workspace}).End(agent.Failed)
		if result.Error.Code != agent.CodeInvalidRequest || !strings.Contains(result.Error.Reason, cause) {
			t.Errorf("got %v, want a refusal that names %q", result.Error, cause)
		}
	}
}
