//go:build upgrade

package upgrade_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func shell(command string) testsuite.Reply {
	return testsuite.Use("run_command", map[string]string{"command": command})
}

// actions has the one call that the model makes for each prompt. Each leaves a trace every time it runs.
var actions = map[string]testsuite.Reply{
	"note":   shell("echo noted | tee -a log"),
	"deploy": shell("echo deployed | tee -a log"),
	"charge": testsuite.Use("mcp__payments__charge", `{"order": "A7"}`),
	"build":  shell("echo began >> log; while [ -e hold ]; do sleep 0.1; done; echo the build is whole"),
	"recall": testsuite.Use("read_file", `{"path": "log"}`),
}

// respond acts on the last prompt, and then answers with what it was told of the action.
func respond(r testsuite.ModelRequest) testsuite.Reply {
	if action, known := actions[r.Messages[len(r.Messages)-1].Text]; known {
		return action
	}
	return testsuite.Say("told: " + strings.Join(r.Results(), "\n"))
}

func TestTodaysBinaryFinishesWhatTheReleaseLeftInFlight(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) { upgradeInFlight(t, "") })
	t.Run("PostgreSQL", func(t *testing.T) {
		database := os.Getenv("RECKON_TEST_POSTGRES")
		if database == "" {
			t.Fatal("RECKON_TEST_POSTGRES is not set; run the test under .ci/with-postgres")
		}
		upgradeInFlight(t, database)
	})
}

// upgradeInFlight is given the store's location, which is empty for the default.
func upgradeInFlight(t *testing.T, store string) {
	released := releasedBinary(t)
	today := rig.Binary(t)
	w := newWorld(t, store, respond)
	session := agent.Scope{Tenant: "acme", Session: "notes"}

	before := w.startDev(released)
	note := before.start("note", agent.Request{Prompt: "note", Scope: session, Workspace: w.workspace("note")})
	noted := rig.Result(t, note, agent.Succeeded)

	asking := agent.ToolSet{Ask: []string{"run_command"}}
	deploy := before.start("deploy", agent.Request{Prompt: "deploy", Tools: asking, Workspace: w.workspace("deploy")})
	approval := rig.State(t, deploy, agent.StateNeedsApproval).Pending[0]

	charge := before.start("charge", agent.Request{Prompt: "charge"})
	unknown := rig.State(t, charge, agent.StateNeedsReconciliation).Pending[0]

	rig.WriteFile(t, w.path("build", "hold"), "")
	before.start("build", agent.Request{Prompt: "build", Workspace: w.workspace("build")})
	rig.Eventually(t, "the build begins", func() bool { return rig.ReadFile(t, w.path("build", "log")) != "" })
	before.stop()

	after := w.startDev(today)
	if after.host != before.host {
		t.Errorf("the host %s has become %s", before.host, after.host)
	}
	if got := rig.ReadFile(t, w.path("deploy", "log")); got != "" {
		t.Errorf("before its approval the deployment left %q", got)
	}

	// A person decides by the ids and digests that the release showed.
	after.reckon("approve", "deploy", approval.ID, "--digest", approval.Digest)
	wantAnswer(t, after, "deploy", "deployed")

	after.reckon("reconcile", "charge", unknown.ID, "--digest", unknown.Digest, "--verdict", "applied", "--effects-stopped",
		"--evidence", "the service lists one charge", "--result", "charge ch_81")
	wantAnswer(t, after, "charge", "charge ch_81")

	expect.NoError(t, os.Remove(w.path("build", "hold")))
	wantAnswer(t, after, "build", "the build is whole")

	after.start("recall", agent.Request{Prompt: "recall", Scope: session, Workspace: w.workspace("note")})
	wantAnswer(t, after, "recall", "noted")
	requests := w.model.Requests()
	isEarlierAnswer := func(m testsuite.ModelMessage) bool { return m.Text == noted.Text }
	if !slices.ContainsFunc(requests[len(requests)-1].Messages, isEarlierAnswer) {
		t.Error("the session's next run was not shown the answer from before the upgrade")
	}
	if diff := after.reckon("diff", "note"); !strings.Contains(diff, "+noted") {
		t.Errorf("the finished run's diff is %q", diff)
	}

	for workspace, want := range map[string]string{"note": "noted\n", "deploy": "deployed\n", "build": "began\n"} {
		if got := rig.ReadFile(t, w.path(workspace, "log")); got != want {
			t.Errorf("the log of %s is %q, want %q", workspace, got, want)
		}
	}
	if charges := w.charges.Load(); charges != 1 {
		t.Errorf("the payment service took %d charges", charges)
	}
	if len(requests) != 2*len(actions) {
		t.Errorf("the model was asked %d times, want twice for each of %d runs", len(requests), len(actions))
	}
	after.stop()

	downgraded := w.spawnDev(released)
	status := downgraded.Wait(t)
	const refusal = "it needs format 2, and this release knows 1; upgrade reckon"
	if status == 0 || !strings.Contains(downgraded.Stderr(), refusal) {
		t.Errorf("on the migrated store the release ended with status %d, and did not say %q", status, refusal)
	}
}

func wantAnswer(t *testing.T, d *dev, id, want string) {
	t.Helper()
	if answer := rig.Result(t, d.runs.Get(id), agent.Succeeded).Text; !strings.Contains(answer, want) {
		t.Errorf("run %s answered %q, which lacks %q", id, answer, want)
	}
}
