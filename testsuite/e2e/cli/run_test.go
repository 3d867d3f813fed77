package cli_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	temporalclient "go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/devserver/instance"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

const (
	brokenSum = "package main\n\nfunc sum(a, b int) int { return a - b }\n"
	sumTest   = "package main\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\tif got := sum(2, 3); got != 5 {\n\t\tt.Fatalf(\"sum is %d\", got)\n\t}\n}\n"
)

var fixSum = thenEcho(
	command("go test ./..."),
	testsuite.Use("read_file", map[string]string{"path": "sum.go"}),
	testsuite.Use("edit_file", map[string]string{"path": "sum.go", "old_string": "a - b", "new_string": "a + b"}),
	command("go test ./..."),
)

// fixesFailingTest is the main job, as the README gives it.
func fixesFailingTest(t *testing.T, u *user) (id string) {
	u.write("go.mod", "module sum\n\ngo 1.22\n")
	u.write("sum.go", brokenSum)
	u.write("sum_test.go", sumTest)
	// A run's own build cache starts empty, and would have to compile the standard library.
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	u = u.configure(fmt.Sprintf("commands: {write: [%q], env: {GOCACHE: %[1]q}}", strings.TrimSpace(string(cache))))

	run := u.do(0, "run", "--workspace", ".", "Fix the failing test")
	expect.Contains(t, u.model.Requests()[1].Results()[0], "sum is -1")
	expect.Contains(t, run.Stdout(), "told: ", "ok  \tsum")
	expect.Contains(t, run.Stderr(), "→ run_command: go test ./...", "→ edit_file", "changed: sum.go", "warning: the context window")
	expect.Contains(t, u.read("sum.go"), "a + b")
	return run.Await(t, `run (run-\w+) succeeded`)[1]
}

func TestFixesFailingGoTestWithEachCallAnActivity(t *testing.T) {
	u := newUser(t, fixSum)
	id := fixesFailingTest(t, u)

	counts := map[string]int{}
	for _, event := range rig.History(t, u.temporal(), id) {
		counts[event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()]++
	}
	if counts["AskModel"] != 5 || counts["CallTool"] != 4 {
		t.Errorf("the history's activities are %v, want 5 model calls and 4 tool calls", counts)
	}
}

func (u *user) server() instance.Info {
	u.t.Helper()
	server, err := instance.Find(u.dataDir)
	if err != nil {
		u.t.Fatal(err)
	}
	return server
}

func (u *user) temporal() temporalclient.Client {
	u.t.Helper()
	temporal, err := temporalclient.Dial(temporalclient.Options{HostPort: u.server().Address(), Logger: logs.Temporal(zap.NewNop())})
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(temporal.Close)
	return temporal
}

func TestJSONGivesResultStatusAndList(t *testing.T) {
	u := newUser(t, testsuite.Script(testsuite.Say("forty-two")))
	file := u.write("request.yaml", "\uFEFFprompt: overridden\r\nscope: {tenant: json-shapes}\r\n")

	result := decode[agent.Result](t, u.do(0, "run", "What is it?", "-f", file, "--id", "shapes", "--json").Stdout())
	if result.RunID != "shapes" || result.Outcome != agent.Succeeded || result.Text != "forty-two" {
		t.Errorf("the result is %+v", result)
	}
	if asked := u.model.Requests()[0]; asked.Prompt() != "What is it?" || slices.Contains(asked.Tools, "run_command") {
		t.Errorf("the model was asked %q with %v; want the argument, and no workspace", asked.Prompt(), asked.Tools)
	}
	for _, again := range [][]string{{"wait", "shapes"}, {"resume", "shapes"}, {"run", "What is it?", "-f", file, "--id", "shapes"}} {
		if diff := cmp.Diff(result, decode[agent.Result](t, u.do(0, append(again, "--json")...).Stdout())); diff != "" {
			t.Errorf("%s gives another result:\n%s", again[0], diff)
		}
	}
	if n := len(u.model.Requests()); n != 1 {
		t.Errorf("the model was asked %d times", n)
	}
	expect.Contains(t, u.do(1, "run", "Something else", "-f", file, "--id", "shapes").Stderr(), "id_conflict")
	if status := u.status("shapes"); status.State != agent.StateDone || !cmp.Equal(status.Result, &result) {
		t.Errorf("the status is %+v", status)
	}
	rig.Eventually(t, "the run is listed as done", func() bool {
		listed := decode[[]agent.Status](t, u.do(0, "list", "--tenant", "json-shapes", "--state", "done", "--json").Stdout())
		return len(listed) == 1 && listed[0].RunID == "shapes"
	})
	if empty := u.do(0, "list", "--tenant", "nobody", "--json").Stdout(); empty != "[]\n" {
		t.Errorf("an empty list is %q", empty)
	}
}

func TestFailedRunExitsOneWithTheProvidersWords(t *testing.T) {
	var revoked atomic.Bool
	u := newUser(t, func(testsuite.ModelRequest) testsuite.Reply {
		if revoked.Load() {
			return testsuite.Reply{Status: 401, Text: "that key was revoked"}
		}
		return testsuite.Reply{Status: 503, Text: "overloaded"}
	})
	run := u.start("run", "hi", "--id", "revoked")
	run.Await(t, "trying again after: .*overloaded")
	revoked.Store(true)
	if expect.Contains(t, exits(t, run, 1).Stderr(), "model_auth", "that key was revoked"); strings.Contains(run.Stderr(), "ERROR") {
		t.Errorf("logs are mixed with the progress:\n%s", run.Stderr())
	}
	u.do(1, "wait", "revoked")
	expect.Contains(t, u.do(1, "approve", "revoked").Stderr(), "not_pending")
	expect.Contains(t, u.do(1, "status", "never-was").Stderr(), `no run "never-was"`)
}

func TestContinueJoinsTheDirectorysLastSession(t *testing.T) {
	u := newUser(t, func(r testsuite.ModelRequest) testsuite.Reply {
		return testsuite.Say(fmt.Sprintf("%s: turn %d of %s", r.Model, r.Turn(), r.Prompt()))
	})
	expect.Contains(t, u.do(2, "run", "--continue", "more").Stderr(), "no session to continue")
	u.do(0, "run", "first")
	expect.Contains(t, u.do(0, "run", "second").Stdout(), "scripted: turn 0 of second")
	expect.Contains(t, u.do(0, "run", "--continue", "--model", "other", "third").Stdout(), "other: turn 1 of second")
}

func TestCtrlCCancelsAndSaysHowToGoOn(t *testing.T) {
	u := newUser(t, thenEcho(command("echo begun > begun; sleep 600")))
	run := u.start("run", "wait")
	rig.Eventually(t, "the command has begun", func() bool { return u.read("begun") != "" })
	run.Signal(syscall.SIGINT)
	exits(t, run, 4)
	session := run.Await(t, `reckon run --session (\S+)`)[1]
	u.do(0, "run", "--session", session, "go on")
	if last := u.model.Requests()[1]; last.Prompt() != "wait" {
		t.Errorf("the next run's conversation begins with %q", last.Prompt())
	}
}

func TestModelAndToolTextCannotDriveTheTerminal(t *testing.T) {
	const hostile = "a\x1b]0;title\x07\x1b[2J\u009b\u202e\rb"
	first := command("printf '" + hostile + "'; exit 1")
	first.Text = hostile
	u := newUser(t, testsuite.Script(first, testsuite.Say(hostile)))
	run := u.do(0, "run", "go", "--id", "hostile")
	encoded := u.do(0, "wait", "hostile", "--json").Stdout()
	if all := run.Stdout() + run.Stderr() + encoded; strings.ContainsAny(all, "\x1b\x07\u009b\u202e\r") {
		t.Errorf("a control character came through: %q", all)
	}
	expect.Contains(t, run.Stderr(), "]0;title")
	if got := decode[agent.Result](t, encoded).Text; got != hostile {
		t.Errorf("--json changed the text to %q", got)
	}
}
