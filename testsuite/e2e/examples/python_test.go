//go:build interop

package examples

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestInteropPythonStartsAndReconcilesARun(t *testing.T) {
	for verdict, want := range map[string]struct {
		outcome agent.Outcome
		status  int
	}{"applied": {agent.Succeeded, 0}, "abandon": {agent.Unknown, 3}} {
		t.Run(verdict, func(t *testing.T) {
			t.Parallel()
			var deploys atomic.Int32
			deploy := agent.NewTool("deploy", "Deploy.", func(context.Context, agent.Call, struct{}) (string, error) {
				deploys.Add(1)
				return "", os.ErrDeadlineExceeded
			})
			h := rig.InProcess(t, testsuite.Script(testsuite.Use("deploy", nil), testsuite.Say("deployed")), worker.Options{Tools: []agent.Tool{deploy}})

			ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
			defer cancel()
			python := exec.CommandContext(ctx, cmp.Or(os.Getenv("RECKON_TEST_PYTHON"), "python3"), source("python/run.py"), "--task-queue", h.Options.Config.TaskQueue, "Deploy.")
			var asked strings.Builder
			python.Env, python.Stderr = append(os.Environ(), temporalEnv(t)...), &asked
			python.Stdin = strings.NewReader("perhaps\nnothing\nno\n" + verdict + "\nthe dashboard\nyes\n")
			output, err := python.Output()

			var result agent.Result
			if json.Unmarshal(output, &result) != nil || result.Outcome != want.outcome || python.ProcessState.ExitCode() != want.status {
				t.Fatalf("%v\n%s%s", err, output, &asked)
			}
			if !strings.Contains(asked.String(), "Refused") || deploys.Load() != 1 {
				t.Errorf("after %d deploys the script had said:\n%s", deploys.Load(), &asked)
			}
		})
	}
}

func TestInteropPythonsActivityAndWorkflowAreTools(t *testing.T) {
	t.Parallel()
	config, err := worker.LoadConfig(source("python/tools.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	rig.Spawn(t, temporalEnv(t), cmp.Or(os.Getenv("RECKON_TEST_PYTHON"), "python3"), source("python/tools.py"))
	script := testsuite.Script(
		testsuite.Use("quote", `{"order": "A7", "kilos": 2}`).And("ship", `{"order": "A7", "kilos": 2}`).And("ship", `{"order": "A8", "kilos": 90}`),
		testsuite.Say("shipped"))
	h := rig.InProcess(t, script, worker.Options{Config: worker.Config{TemporalTools: config.TemporalTools}})
	rig.Result(t, h.Start(agent.Request{Prompt: "Ship both."}), agent.Succeeded)

	var told []string
	for _, message := range h.Model.Requests()[1].Messages {
		if message.Role == "tool" {
			told = append(told, message.Text)
		}
	}
	if want := []string{`{"cents":400}`, "A7 is on its way", "Error: no parcel over 30 kg is taken"}; !slices.Equal(told, want) {
		t.Errorf("the model was told %q, want %q", told, want)
	}
}
