// Package examples runs the programs in examples/ as their users would.
package examples

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestMain(m *testing.M) { rig.Main(m, nil) }

func source(name string) string { return filepath.Join(rig.Repository(), "examples", name) }

// build keeps the program in the checkout, so that an unchanged one is not linked again.
func build(t *testing.T, name string) string {
	t.Helper()
	program := filepath.Join(rig.Repository(), "bin", "test", "example-"+name)
	if output, err := exec.Command("go", "build", "-ldflags", "-w", "-o", program, source(name)).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

func temporalEnv(t *testing.T) []string { return []string{"TEMPORAL_ADDRESS=" + rig.Shared(t).Address} }

func TestRefundIsApprovedAndPaidOnceAcrossACrash(t *testing.T) {
	t.Parallel()
	program, payments, config := build(t, "refund"), t.TempDir(), filepath.Join(t.TempDir(), "config.json")
	f := rig.NewFleet(t, rig.Shared(t), func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 0 {
			return testsuite.Use("refund", `{"order": "A-1042", "cents": 14900}`)
		}
		return testsuite.Say(r.Results()[0])
	})
	settings, err := json.Marshal(f.Config)
	expect.NoError(t, err)
	rig.WriteFile(t, config, string(settings))
	env := append(temporalEnv(t), "RECKON_CONFIG="+config)
	request, err := agent.ParseRequest([]byte(rig.ReadFile(t, source("refund/request.json"))))
	expect.NoError(t, err)

	crashing := rig.Spawn(t, env, program, "-payments", payments, "-crash")
	run := f.Start(request)
	pending := rig.State(t, run, agent.StateNeedsApproval).Pending[0]
	if !strings.Contains(pending.Reason, "14900 cents to cus_81") {
		t.Errorf("the person is asked %q", pending.Reason)
	}
	expect.NoError(t, f.Temporal.SignalWorkflow(t.Context(), run.ID(), "", "approve", agent.Approval{ID: pending.ID, Approved: true}))
	crashing.Wait(t)
	rig.Spawn(t, env, program, "-payments", payments)

	const paid = `{"customer":"cus_81","order":"A-1042","cents":14900}`
	if told := rig.Result(t, run, agent.Succeeded).Text; !strings.Contains(told, paid) {
		t.Errorf("the model was told %q", told)
	}
	if files, _ := filepath.Glob(filepath.Join(payments, "*")); len(files) != 1 || rig.ReadFile(t, files[0]) != paid+"\n" {
		t.Errorf("the payments in %q are not one", files)
	}
}

func TestWorkflowGetsItsAgentsOutputOrFailure(t *testing.T) {
	t.Parallel()
	h := rig.InProcess(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Prompt() == "charged twice" {
			return testsuite.Use("submit_result", `{"team": "billing"}`)
		}
		return testsuite.Reply{Status: http.StatusUnauthorized, Text: "bad key"}
	}, worker.Options{})
	program := build(t, "child-workflow")
	for ticket, want := range map[string]string{"charged twice": "goes to billing", "hello": "outcome is failed (model_auth)"} {
		p := rig.Spawn(t, temporalEnv(t), program, "-task-queue", h.Options.Config.TaskQueue, ticket)
		if status := p.Wait(t); status != 0 || !strings.Contains(p.Stdout(), want) {
			t.Errorf("%q gave status %d and %q, want %q", ticket, status, p.Stdout(), want)
		}
	}
}
