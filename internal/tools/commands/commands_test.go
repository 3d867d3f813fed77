package commands

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace/job"
)

// gated runs until the test opens the gate.
const gated = "echo waiting; until [ -e gate ]; do sleep .01; done; echo through"

type fixture struct {
	*testing.T
	root string
	call tools.Call
	id   string
}

func setUp(t *testing.T) *fixture {
	t.Parallel()
	data := t.TempDir()
	f := &fixture{T: t, root: t.TempDir(), id: JobID("key", 1)}
	f.call = tools.Call{
		Call:    agent.Call{Key: "key"},
		Attempt: 1,
		Jobs:    job.NewLocal(job.Place{Dir: data + "/jobs", Home: data + "/home", DataDir: data, Root: f.root}),
		OwnsJob: func(_ context.Context, id string) (bool, error) { return id == f.id, nil },

		RunningJobs: func(context.Context) ([]string, error) { return []string{f.id}, nil },
	}
	t.Cleanup(func() { _, _ = f.call.Jobs.Stop(context.Background(), f.id) })
	return f
}

func named(name string) tools.Tool {
	for _, tool := range append(Tools(), Script(false)) {
		if tool.Name == name {
			return tool
		}
	}
	panic(name)
}

func (f *fixture) prepare(name, arguments string) (tools.Action, error) {
	tool := named(name)
	call := f.call
	call.Arguments = json.RawMessage(arguments)
	if err := must(schema.Compile(tool.Schema)).Check(call.Arguments); err != nil {
		return tools.Action{}, err
	}
	action, err := tool.Prepare(f.Context(), call)
	if err == nil && action.Reserve != nil {
		err = action.Reserve(f.Context())
	}
	return action, err
}

func (f *fixture) do(name, arguments string) tools.Result {
	return must(must(f.prepare(name, arguments)).Do(f.Context()))
}

func (f *fixture) probe(action tools.Action) tools.Finding {
	return must(named("run_command").Probe(f.Context(), f.call, action.Intent))
}

func (f *fixture) openGate() { must(0, os.WriteFile(filepath.Join(f.root, "gate"), nil, 0o600)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestResultTellsHowTheCommandEnded(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"command": "true"}`:                             "(no output)\nexit status 0\nchanged: nothing",
		`{"command": "echo hi | tee a; exit 2"}`:          "hi\nexit status 2\nchanged: a",
		`{"command": "sleep 99", "timeout_seconds": 0.1}`: "(no output)\nexit status 137 (timed out, and was killed with all that it started)\nchanged: nothing",
		`{"command": "seq 1001 | xargs touch"}`:           "(no output)\nexit status 0\nchanged: unavailable",
	} {
		t.Run("", func(t *testing.T) {
			if got := setUp(t).do("run_command", arguments); got.Text != want || got.Failed != (*got.ExitStatus != 0) {
				t.Errorf("%s: %+v", arguments, got)
			}
		})
	}
}

func TestBadArgumentsNameTheirCause(t *testing.T) {
	f := setUp(t)
	for _, c := range [][3]string{
		{"run_command", `{"command": " "}`, "nothing to run"},
		{"run_command", `{"command": "a", "timeout_seconds": 3601}`, "between 0 and 3600"},
		{"run_command", `{"command": "a", "timeout_seconds": 1e30, "background": true}`, "between 0 and 86400"},
		{"run_python", `{"code": "a", "background_after_seconds": -1}`, "background_after_seconds"},
		{"run_check", `{"command": "a", "background": true}`, "background"},
		{"job_output", `{"job_id": "other"}`, "no background job"},
		{"job_kill", `{"job_id": "other"}`, "still running: " + f.id},
	} {
		if _, err := f.prepare(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func TestPythonKeepsItsScript(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	f := setUp(t)
	var kept string
	f.call.SaveArtifact = func(_ context.Context, content []byte) (string, error) {
		kept = string(content)
		return "a1", nil
	}
	got := f.do("run_python", `{"code": "print('$HOME', 6*7)"}`)
	if !strings.HasPrefix(got.Text, "$HOME 42\n") || !strings.HasSuffix(got.Text, "artifact a1") || kept != "print('$HOME', 6*7)" {
		t.Errorf("%+v, kept %q", got, kept)
	}
}

func TestBackgroundJobIsStartedWatchedAndCollected(t *testing.T) {
	for _, how := range []string{`"background": true`, `"background_after_seconds": 0.05`} {
		t.Run(how, func(t *testing.T) {
			f := setUp(t)
			action := must(f.prepare("run_command", `{"command": "`+gated+`", `+how+`}`))
			if got := must(action.Do(t.Context())); got.JobStarted != f.id || !strings.HasPrefix(got.Text, "job_id: "+f.id+"\n") {
				t.Errorf("%+v", got)
			}
			if got := f.probe(action); got.Proof() != agent.ProofApplied || got.Result.JobStarted != f.id {
				t.Errorf("%+v", got)
			}
			if got := f.do("job_output", `{"job_id": "`+f.id+`", "wait_seconds": 0.01}`); got.JobEnded != "" || got.Failed {
				t.Errorf("%+v", got)
			}
			f.openGate()
			if got := f.do("job_output", `{"job_id": "`+f.id+`", "wait_seconds": 600}`); got.JobEnded != f.id || !strings.Contains(got.Text, "through") {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestKillCanBeRepeated(t *testing.T) {
	f := setUp(t)
	f.do("run_command", `{"command": "sleep 300", "background": true}`)
	for range 2 {
		if got := f.do("job_kill", `{"job_id": "`+f.id+`"}`); got.Failed || got.JobEnded != f.id || !strings.Contains(got.Text, "stopped") {
			t.Errorf("%+v", got)
		}
	}
}

func TestCancelStopsTheCommandAndKeepsItsOutput(t *testing.T) {
	f := setUp(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var live string
	var meanwhile tools.Finding
	f.call.Live = func(text string) {
		live += text
		meanwhile = f.probe(tools.Action{})
		cancel()
	}
	action := must(f.prepare("run_command", `{"command": "`+gated+`"}`))
	got := must(action.Do(ctx))
	if live != "waiting\n" || !meanwhile.Running || !strings.HasPrefix(got.Text, "waiting\nexit status 137 (stopped") {
		t.Errorf("live %q, meanwhile %+v, result %+v", live, meanwhile, got)
	}
	if after := f.probe(action); after.Proof() != agent.ProofApplied || after.Result.Text != got.Text {
		t.Errorf("%+v", after)
	}
}

func TestProbeFencesACommandThatHasNotStarted(t *testing.T) {
	f := setUp(t)
	action := must(f.prepare("run_command", `{"command": "touch ran"}`))
	if got := f.probe(action); got.Proof() != agent.ProofNotApplied {
		t.Errorf("%+v", got)
	}
	if _, err := action.Do(t.Context()); !errors.Is(err, agent.ErrRejected) || len(must(os.ReadDir(f.root))) > 0 {
		t.Errorf("the command ran: %v", err)
	}
}

func TestDeadSupervisorLeavesTheOutcomeUnknown(t *testing.T) {
	f := setUp(t)
	f.call.Jobs = job.NewLocal(job.Place{Dir: t.TempDir(), Home: t.TempDir(), Root: f.root, Config: job.Config{Confine: new(false)}})
	f.call.Live = func(string) { f.openGate() }
	action := must(f.prepare("run_command", `{"command": "`+gated+`; kill -9 $PPID"}`))
	if _, err := action.Do(t.Context()); err == nil || errors.Is(err, agent.ErrRejected) || errors.Is(err, agent.ErrFailed) {
		t.Errorf("got %v", err)
	}
	if got := f.probe(action); got.Proof() != agent.ProofNone || got.Running || !strings.HasPrefix(got.LastOutput, "waiting") {
		t.Errorf("%+v", got)
	}
}

func TestCommandAndProgramTakeCwdAndEnv(t *testing.T) {
	f := setUp(t)
	f.do("run_command", `{"command": "mkdir -- \"-it's\""}`)
	const place = `"cwd": "-it's", "env": {"WORD": "$(a) 'b'"}`
	for _, c := range []struct{ tool, arguments, want string }{
		{"run_command", `{"command": "echo \"${PWD##*/} $WORD\"", ` + place + `}`, "-it's $(a) 'b'\nexit status 0"},
		{"run_python", `{"code": "import os; print(os.getcwd()[-5:], os.environ['WORD'])", ` + place + `}`, "-it's $(a) 'b'\nexit status 0"},
		{"run_command", `{"command": "true; echo ran", "cwd": "missing"}`, "No such file or directory\nexit status 1"},
	} {
		f.call.Attempt++
		f.call.SaveArtifact = func(context.Context, []byte) (string, error) { return "id", nil }
		if got := f.do(c.tool, c.arguments).Text; !strings.Contains(got, c.want) {
			t.Errorf("%s gave %q", c.arguments, got)
		}
	}
}
