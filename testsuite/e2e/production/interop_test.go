//go:build interop

package production

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestInteropHostsOnPostgreSQL(t *testing.T) {
	t.Run("load", TestHostsShareTheLoadAndKeepTheirWorkspaces)
	t.Run("away", TestRunsWaitForTheirHostAndCancelDoesNot)
	t.Run("reconcile", TestParkedRunIsReconciledWithoutTheHostThatActed)
	t.Run("retire", TestHostRetireSettlesFortyRuns)
	t.Run("stores", TestWorkerWithAnotherStoreSaysSoAndTouchesNothing)
	t.Run("tenants", TestTenantLimitHoldsUnderARaceAndFreesUp)
}

func TestInteropComposeTopologyAsProcesses(t *testing.T) {
	gate, open := newGate()
	db, temporal := startPostgres(t), startTemporal(t)
	f := rig.NewFleet(t, &temporal.Server, byPrompt(map[string][]testsuite.Reply{"write": {held(write, gate), done}, "ask": {question}}))
	config, err := worker.LoadConfig(deployed("compose/worker.yaml"))
	expect.NoError(t, err)
	store, _ := url.Parse(db.url)
	password, _ := store.User.Password()
	store.User = url.User(store.User.Username())
	config.Store, config.TaskQueue = store.String(), f.Config.TaskQueue
	f.Config, f.Env = config, []string{"PGPASSWORD=" + password, "RECKON_MODEL=scripted", "OPENAI_BASE_URL=" + f.Model.URL}
	var last rig.Worker
	for range 2 {
		f.Config.DataDir, f.Config.Telemetry.Listen = t.TempDir(), rig.FreeAddress(t)
		last = f.Worker()
		awaitReadiness(t, f.Config.Telemetry.Listen, http.StatusOK)
	}

	run := f.Start(agent.Request{Prompt: "write", Workspace: &agent.Workspace{Host: last.Host}})
	rig.Eventually(t, "the model is asked", func() bool { return len(f.Model.Requests()) > 0 })
	db.do("crash")
	open()
	awaitReadiness(t, f.Config.Telemetry.Listen, http.StatusServiceUnavailable)
	late := f.Start(asking("ask"))
	rig.Eventually(t, "a new run stalls", func() bool { return stalls(t, f.Temporal, late) > 3 })
	notes := filepath.Join(f.Config.DataDir, "workspaces", "*", "note")
	if written, _ := filepath.Glob(notes); len(written) > 0 {
		t.Error("an effect started while the store was down")
	}
	db.do("start")
	result := rig.Result(t, run, agent.Succeeded)
	if written, _ := filepath.Glob(notes); len(written) != 1 || result.Usage.ModelCalls != 2 {
		t.Errorf("the run wrote %q and used %+v", written, result.Usage)
	}

	request := asking("ask")
	request.Workspace = &agent.Workspace{Host: last.Host}
	stranded := f.Start(request)
	rig.State(t, stranded, agent.StateNeedsApproval)
	last.Kill()
	query := "ExecutionStatus = 'Running' AND ReckonHost = '" + last.Host + "'"
	cli := func(args ...string) string {
		command := rig.Spawn(t, nil, temporal.program, append(args, "--query", query, "--address", temporal.Address)...)
		if command.Wait(t) != 0 {
			t.Fatal(command.Stderr())
		}
		return command.Stdout()
	}
	rig.Eventually(t, "the run is listed by its host", func() bool { return strings.Contains(cli("workflow", "list"), stranded.ID()) })
	cli("workflow", "signal", "--yes", "--reason", "retired", "--name", "host_lost", "--input", `{"host": "`+last.Host+`", "evidence": "its disk is gone"}`)
	if result := rig.Result(t, stranded, agent.Failed); result.Error.Code != agent.CodeHostLost {
		t.Errorf("after the batch signal the run ended with %v", result.Error)
	}
}

// persistent makes each call in turn, and again whenever it hears that nothing happened.
func persistent(replies ...testsuite.Reply) func(testsuite.ModelRequest) testsuite.Reply {
	return func(r testsuite.ModelRequest) testsuite.Reply {
		made := 0
		for _, m := range r.Messages {
			if m.Role == "tool" && !strings.Contains(m.Text, "did not take effect") && !strings.Contains(m.Text, "before it could take effect") {
				made++
			}
		}
		return replies[made]
	}
}

func TestInteropTwoHundredRunsOutliveEveryKindOfCrash(t *testing.T) {
	ledger := newLedger(t)
	hold := ledger + ".hold"
	db, temporal := startPostgres(t), startTemporal(t)
	script := persistent(testsuite.Use("post", posting{Ledger: ledger, Hold: hold}),
		testsuite.Use("run_command", `{"command": "echo ran >> tally; sleep 0.3"}`), done)
	c := &cluster{rig.NewFleet(t, &temporal.Server, script), t, map[string]string{}}
	c.Config.Store = db.url
	workers := map[string]rig.Worker{"a": c.host("a"), "b": c.host("b"), "c": c.host("c")}
	restart := func(name string) func() {
		return func() { workers[name].Kill(); workers[name] = c.host(name) }
	}
	restartTemporal := func() { temporal.Kill(); temporal.start() }
	restartPostgres := func() { db.do("crash"); db.do("start") }
	everything := func() { temporal.Kill(); db.do("crash"); db.do("start"); temporal.start(); restart("a")() }

	var runs []*client.Run
	rootOf := map[string]string{}
	for _, crash := range []func(){restart("a"), restartPostgres, restart("b"), restartTemporal, restart("c"), restartPostgres, restart("a"), everything} {
		var wave []string
		for range 25 {
			id := fmt.Sprint("run-", len(runs))
			root := filepath.Join(c.Workspace, id)
			rig.WriteFile(t, filepath.Join(root, "tally"), "")
			var run *client.Run
			rig.Eventually(t, "Temporal takes the run", func() bool {
				var err error
				run, err = c.Client.Start(t.Context(), id, agent.Request{Prompt: "work", Workspace: &agent.Workspace{Root: root}})
				return err == nil
			})
			runs, wave, rootOf[run.ID()] = append(runs, run), append(wave, run.ID()), root
		}
		// The crash finds some runs past their post, and others held inside it.
		posted := func(n int) func() bool {
			return func() bool {
				return len(slices.DeleteFunc(lines(t, ledger), func(id string) bool { return !slices.Contains(wave, id) })) >= n
			}
		}
		rig.Eventually(t, "the wave has begun", posted(5))
		rig.WriteFile(t, hold, "")
		rig.Eventually(t, "the wave has posted", posted(22))
		crash()
		expect.NoError(t, os.Remove(hold))
		t.Logf("crashed with %d of %d runs posted", len(lines(t, ledger)), len(runs))
	}

	// An operator looks at the world for each unknown outcome.
	times := func(id, tool string) int {
		if tool == "post" {
			return len(slices.DeleteFunc(lines(t, ledger), func(line string) bool { return line != id }))
		}
		return len(lines(t, filepath.Join(rootOf[id], "tally")))
	}
	reconciled := 0
	for _, run := range runs {
		rig.Eventually(t, run.ID()+" ends", func() bool {
			status, err := run.Status(t.Context())
			if err == nil && status.State == agent.StateNeedsReconciliation {
				decision := applied(status.Pending[0])
				if times(run.ID(), status.Pending[0].Tool) == 0 {
					decision.Verdict = agent.VerdictNotApplied
				}
				if run.Reconcile(t.Context(), decision) == nil {
					reconciled++
				}
			}
			return err == nil && status.State == agent.StateDone
		})
		rig.Result(t, run, agent.Succeeded)
	}
	for _, run := range runs {
		if posted, ran := times(run.ID(), "post"), times(run.ID(), "run_command"); posted != 1 || ran != 1 {
			t.Errorf("%s posted %d times and ran its command %d times", run.ID(), posted, ran)
		}
	}
	store := database(t, db.url)
	if left := count(t, store, `SELECT (SELECT count(*) FROM runs WHERE live = 1) + (SELECT count(*) FROM effects WHERE state IN ('claimed', 'in_doubt'))`); left > 0 {
		t.Errorf("%d runs and effects are still open in the store", left)
	}
	recovered := count(t, store, `SELECT count(*) FROM effects WHERE body LIKE '%"why":"inspection%' OR body LIKE '%"why":"spooled%'`)
	t.Logf("%d runs: %d effects were settled from evidence, and %d by the operator", len(runs), recovered, reconciled)
	if reconciled == 0 {
		t.Error("no crash interrupted an effect")
	}
}
