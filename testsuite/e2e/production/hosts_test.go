package production

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// cluster is a fleet whose hosts share a store.
type cluster struct {
	*rig.Fleet
	t        *testing.T
	dataDirs map[string]string
}

func newCluster(t *testing.T, respond func(testsuite.ModelRequest) testsuite.Reply) *cluster {
	c := &cluster{rig.NewFleet(t, rig.Shared(t), respond), t, map[string]string{}}
	c.Config.Store = newStore(t)
	return c
}

// host starts a worker on the named host, which it makes if need be.
func (c *cluster) host(name string) rig.Worker {
	c.t.Helper()
	if c.dataDirs[name] == "" {
		c.dataDirs[name] = c.t.TempDir()
	}
	c.Config.DataDir = c.dataDirs[name]
	return c.Embedded()
}

var write = testsuite.Use("write_file", `{"path": "note", "content": "written"}`)

func TestHostsShareTheLoadAndKeepTheirWorkspaces(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	ledger := newLedger(t)
	c := newCluster(t, testsuite.Script(testsuite.Use("post", posting{Ledger: ledger}), write, done))
	hosts := map[string]rig.Worker{"a": c.host("a"), "b": c.host("b")}
	var ids []string
	for name, host := range hosts {
		var runs []*client.Run
		for range 12 {
			runs = append(runs, c.Start(agent.Request{Prompt: "work", Workspace: &agent.Workspace{Host: host.Host}}))
		}
		for _, run := range runs {
			ids = append(ids, rig.Result(t, run, agent.Succeeded).RunID)
		}
		if notes, _ := filepath.Glob(filepath.Join(c.dataDirs[name], "workspaces", "*", "note")); len(notes) != len(runs) {
			t.Errorf("host %s has %d notes of its %d runs", name, len(notes), len(runs))
		}
	}
	if posted := lines(t, ledger); !slices.Equal(slices.Sorted(slices.Values(posted)), slices.Sorted(slices.Values(ids))) {
		t.Errorf("the ledger has %q, want each of %q once", posted, ids)
	}
	db := database(t, c.Config.Store)
	for name, host := range hosts {
		if count(t, db, fmt.Sprintf(`SELECT count(*) FROM effects WHERE body LIKE '%%"tool":"post"%%"host":"%s"%%'`, host.Host)) == 0 {
			t.Errorf("host %s took none of the shared work", name)
		}
	}
}

func TestRunsWaitForTheirHostAndCancelDoesNot(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	gate, open := newGate()
	ledger, hold := newLedger(t), newHold(t)
	c := newCluster(t, byPrompt(map[string][]testsuite.Reply{
		"write": {held(write, gate), done},
		"post":  {testsuite.Use("post", posting{Ledger: ledger, Hold: hold}), done},
	}))
	home := c.host("home")
	start := func(prompt string) *client.Run {
		return c.Start(agent.Request{Prompt: prompt, Workspace: &agent.Workspace{Host: home.Host}})
	}
	patient, canceled, inDoubt := start("write"), start("write"), start("post")
	rig.Eventually(t, "all three are under way", func() bool { return len(c.Model.Requests()) >= 3 && len(lines(t, ledger)) == 1 })
	home.Kill()
	open()
	c.host("other")
	unplanned := start("write")
	for _, run := range []*client.Run{patient, canceled, inDoubt, unplanned} {
		if status := rig.State(t, run, agent.StateWaitingForHost); status.Host != home.Host {
			t.Errorf("run %s waits for host %q, want %s", run.ID(), status.Host, home.Host)
		}
	}

	expect.NoError(t, canceled.Cancel(t.Context()))
	expect.NoError(t, inDoubt.Cancel(t.Context()))
	rig.Result(t, canceled, agent.Canceled)
	unresolved := rig.Result(t, inDoubt, agent.Canceled).Unresolved
	if len(unresolved) != 1 {
		t.Fatalf("the run that was posting left %v unresolved", unresolved)
	}
	expect.NoError(t, inDoubt.Reconcile(t.Context(), applied(unresolved[0])))

	c.host("home")
	rig.Result(t, patient, agent.Succeeded)
	rig.Result(t, unplanned, agent.Succeeded)
	notes, _ := filepath.Glob(filepath.Join(c.dataDirs["home"], "workspaces", "*", "note"))
	if posted := lines(t, ledger); len(notes) != 2 || len(posted) != 1 {
		t.Errorf("the host has the notes %q and the ledger %q, want two and one", notes, posted)
	}
}

func TestParkedRunIsReconciledWithoutTheHostThatActed(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	ledger := newLedger(t)
	c := newCluster(t, testsuite.Script(testsuite.Use("post", posting{Ledger: ledger, Hold: newHold(t)}), done))
	first := c.host("first")
	run := c.Start(agent.Request{Prompt: "post"})
	rig.Eventually(t, "the call has posted", func() bool { return len(lines(t, ledger)) == 1 })
	first.Kill()
	c.host("second")

	pending := rig.State(t, run, agent.StateNeedsReconciliation).Pending[0]
	if pending.Host != first.Host {
		t.Errorf("the record names host %q, want %s", pending.Host, first.Host)
	}
	expect.NoError(t, run.Reconcile(t.Context(), applied(pending)))
	rig.Result(t, run, agent.Succeeded)
	if posted := lines(t, ledger); len(posted) != 1 {
		t.Errorf("the ledger has %q", posted)
	}
}
