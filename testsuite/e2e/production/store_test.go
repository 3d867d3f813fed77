package production

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestWorkerWithAnotherStoreSaysSoAndTouchesNothing(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	gate, open := newGate()
	ledger := newLedger(t)
	c := newCluster(t, testsuite.Script(held(testsuite.Use("post", posting{Ledger: ledger}), gate), done))
	right, rightStore, wrongStore := c.host("right"), c.Config.Store, newStore(t)
	run := c.Start(agent.Request{Prompt: "post"})
	rig.Eventually(t, "the model is asked", func() bool { return len(c.Model.Requests()) > 0 })
	right.Kill()
	open()

	c.Config.Store = wrongStore
	if stores := c.host("wrong").Await(t, `the run is in store (\w+), and the worker on host \w+ uses store (\w+)`); stores[1] == stores[2] {
		t.Errorf("the worker said %q", stores[0])
	}
	c.Config.Store = rightStore
	c.host("right")
	rig.Result(t, run, agent.Succeeded)
	strays := count(t, database(t, wrongStore), `SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM calls) + (SELECT count(*) FROM effects)`)
	if posted := lines(t, ledger); len(posted) != 1 || strays > 0 {
		t.Errorf("the ledger has %q, and the wrong store %d records", posted, strays)
	}
}

func TestFullStoreStallsARunAndLosesNothing(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	for name, c := range map[string]struct {
		refused string
		posted  int
	}{
		"at the start":   {"INSERT ON runs", 0},
		"at the claim":   {"INSERT ON effects", 0},
		"at the receipt": {"UPDATE ON effects", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ledger := newLedger(t)
			h := rig.InProcess(t, testsuite.Script(testsuite.Use("post", posting{Ledger: ledger}), done), worker.Options{Tools: []agent.Tool{post}})
			db := database(t, filepath.Join(h.Options.Config.DataDir, "store.db"))
			_, err := db.ExecContext(t.Context(), fmt.Sprintf(`CREATE TRIGGER full_disk BEFORE %s BEGIN SELECT RAISE(ABORT, 'database or disk is full'); END`, c.refused))
			expect.NoError(t, err)

			run := h.Start(agent.Request{Prompt: "post"})
			rig.Eventually(t, "the run has stalled more often than a call may be lost", func() bool { return stalls(t, h.Temporal, run) > policy.MaxAttempts })
			if posted := lines(t, ledger); len(posted) != c.posted {
				t.Errorf("while the store is full the ledger has %d lines, want %d", len(posted), c.posted)
			}
			_, err = db.ExecContext(t.Context(), `DROP TRIGGER full_disk`)
			expect.NoError(t, err)

			rig.Result(t, run, agent.Succeeded)
			asked := h.Model.Requests()
			if posted, told := lines(t, ledger), asked[len(asked)-1].Results(); len(posted) != 1 || !strings.Contains(told[0], "posted") {
				t.Errorf("the ledger has %q, and the model was told %q", posted, told)
			}
		})
	}
}

// stalls counts the attempts at a run's activities that found the store unavailable.
func stalls(t *testing.T, temporal temporalclient.Client, run *client.Run) (n int) {
	described, err := temporal.DescribeWorkflowExecution(t.Context(), run.ID(), "")
	expect.NoError(t, err)
	for _, activity := range described.GetPendingActivities() {
		if activity.GetLastFailure().GetApplicationFailureInfo().GetType() == "Stalled" {
			n += int(activity.GetAttempt()) - 1
		}
	}
	for _, event := range rig.History(t, temporal, run.ID()) {
		if event.GetActivityTaskFailedEventAttributes().GetFailure().GetApplicationFailureInfo().GetType() == "Stalled" {
			n++
		}
	}
	return n
}
