package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	temporalworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/worker"
)

func localApp(t *testing.T, dataDir string) *app {
	a := &app{config: worker.Config{DataDir: dataDir}, log: zap.NewNop()}
	t.Cleanup(func() { endCommand(a) })
	return a
}

func endCommand(a *app) {
	for _, cleanup := range a.cleanups {
		cleanup()
	}
}

func TestRunIsLeftOnceItsCommandLetsGoOfTheQueue(t *testing.T) {
	first := localApp(t, t.TempDir())
	second := localApp(t, first.config.DataDir)
	run := runView{open: true, queue: privateQueue("fix", agent.Scope{Session: "chat"})}
	equal(t, "a run of another data directory is left", second.isLeft(run), false)

	if err := errors.Join(first.claimSession(t.Context(), nil, run.queue), remember(first, run.queue, localRun{ID: "fix"})); err != nil {
		t.Fatal(err)
	}
	equal(t, "left while it is served", second.isLeft(run), false)
	err := second.claimSession(t.Context(), nil, privateQueue("next", agent.Scope{Session: "chat"}))
	if !hasCode(err, agent.CodeSessionBusy) || !strings.Contains(err.Error(), "reckon steer fix") {
		t.Errorf("a second command in the session gets %v", err)
	}

	endCommand(first)
	equal(t, "left afterwards", second.isLeft(run), true)
}

func TestResumedRunKeepsTheSettingsThatItBeganWith(t *testing.T) {
	t.Setenv(modelVariable, "of this terminal")
	t.Setenv(baseURLVariable, "of this terminal")
	a := localApp(t, t.TempDir())
	a.config.WorkspaceRoots = []string{"/"}
	run := localRun{ID: "fix", Root: t.TempDir(), Model: "original", ConfigFile: writeFile(t, "config.yaml", "permissions: {deny: [run_command]}")}
	if err := remember(a, "queue", run); err != nil {
		t.Fatal(err)
	}
	config, err := a.restore("queue")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "rules", config.Permissions.Deny, []string{"run_command"})
	equal(t, "roots", config.WorkspaceRoots, []string{run.Root})
	equal(t, "model", os.Getenv(modelVariable), "original")
	equal(t, "endpoint", os.Getenv(baseURLVariable), "")
}

func TestRunIsNotResumedWithoutItsRules(t *testing.T) {
	a := localApp(t, t.TempDir())
	if err := remember(a, "queue", localRun{ID: "fix", ConfigFile: filepath.Join(t.TempDir(), "deleted.yaml")}); err != nil {
		t.Fatal(err)
	}
	_, err := a.restore("queue")
	expect.Contains(t, fmt.Sprint(err), "deleted.yaml", "name another with --config")

	if err := os.WriteFile(a.localPath("queue", ".json"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = a.restore("queue")
	expect.Contains(t, fmt.Sprint(err), a.localPath("queue", ".json"))
}

func TestCaretakerRecordsAndStopsButNeverActsOrAsksAModel(t *testing.T) {
	for name, allowed := range map[string]bool{
		string(wire.Decide):   true,
		string(wire.Halt):     true,
		string(wire.Finish):   true,
		string(wire.AskModel): false,
		string(wire.Compact):  false,
		string(wire.CallTool): false,
	} {
		var suite testsuite.WorkflowTestSuite
		suite.SetLogger(logs.Temporal(zap.NewNop()))
		env := suite.NewTestActivityEnvironment()
		env.SetWorkerOptions(temporalworker.Options{Interceptors: []interceptor.WorkerInterceptor{&caretaker{}}})
		ran := false
		env.RegisterActivityWithOptions(func(context.Context) error {
			ran = true
			return nil
		}, activity.RegisterOptions{Name: name})

		_, err := env.ExecuteActivity(name)
		equal(t, name+" ran", ran, allowed)
		failure, failed := errors.AsType[*temporal.ApplicationError](err)
		equal(t, name+" stalls, and so uses up no try", failed && failure.Type() == wire.ErrorStalled, !allowed)
	}
}
