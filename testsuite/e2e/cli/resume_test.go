package cli_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

const gatedCommand = "echo once >> ledger; until [ -e gate ]; do sleep 0.05; done; echo finished"

func TestResumeAfterKillCollectsTheCommandWithTheOriginalSettings(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "terminated": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, thenEcho(command(gatedCommand)))
			run := u.start("run", "go", "--id", name, "--model", "chosen")
			rig.Eventually(t, "the command has begun", func() bool { return u.read("ledger") != "" })
			run.Signal(signal)
			run.Wait(t)
			u.write("gate", "")

			expect.Contains(t, u.do(0, "status", name).Stderr(), "reckon resume "+name)
			expect.Contains(t, u.do(1, "run", "--continue", "more").Stderr(), "session_busy", "reckon resume "+name)
			if n := len(u.model.Requests()); n != 1 {
				t.Fatalf("the model was asked %d times before the run was resumed", n)
			}
			elsewhere := u.with("RECKON_MODEL=", "OPENAI_BASE_URL="+testsuite.NewModel(t, testsuite.Script()).URL)
			elsewhere.dir = t.TempDir()
			expect.Contains(t, elsewhere.do(0, "resume", name).Stdout(), "finished")
			if ledger, model := u.read("ledger"), u.model.Requests()[1].Model; ledger != "once\n" || model != "chosen" {
				t.Errorf("the ledger is %q, and the model %q", ledger, model)
			}
		})
	}
}

func TestCancelEndsARunThatNobodyServes(t *testing.T) {
	u := newUser(t, thenEcho(command(gatedCommand)))
	run := u.start("run", "go", "--id", "left")
	rig.Eventually(t, "the command has begun", func() bool { return u.read("ledger") != "" })
	run.Kill()
	rig.Eventually(t, "the run is listed as paused", func() bool { return strings.Contains(u.do(0, "list").Stdout(), "(paused)") })

	u.do(0, "cancel", "left")
	result := decode[agent.Result](t, u.do(4, "wait", "left", "--json").Stdout())
	if n := len(u.model.Requests()); n != 1 || len(result.Unresolved) > 0 {
		t.Errorf("the model was asked %d times, and %v is unresolved", n, result.Unresolved)
	}
}

func TestApprovalSurvivesKillOfWorkerAndServerAndRunsOnce(t *testing.T) {
	u := newLoner(t, thenEcho(command("echo once >> ledger")))
	run := u.configure(askForCommands).start("run", "go", "--id", "asks")
	pending := run.Await(t, `reckon approve asks (\S+)\n`)[1]
	run.Kill()
	u.killServer()

	if status := u.status("asks"); status.State != agent.StateNeedsApproval || status.Pending[0].ID != pending {
		t.Fatalf("after the crash the status is %+v", status)
	}
	expect.Contains(t, u.do(1, "approve", "asks", "--digest", "0123").Stderr(), "stale_digest")
	u.do(0, "steer", "asks", "and be brief")
	expect.Contains(t, u.do(0, "approve", "asks").Stderr(), "reckon resume asks")
	expect.Contains(t, u.do(1, "deny", "asks", pending).Stderr(), "not_pending")
	if ledger := u.read("ledger"); ledger != "" {
		t.Fatalf("the command ran before the run was resumed: %q", ledger)
	}
	u.do(0, "resume", "asks")
	if ledger := u.read("ledger"); ledger != "once\n" {
		t.Errorf("the ledger is %q", ledger)
	}
	expect.Contains(t, string(u.model.Requests()[1].Body), "and be brief")
}

// loseCommand calls a command that kills its own supervisor, so that no result is recorded.
func loseCommand() script { return thenEcho(command("echo once >> ledger; kill -9 $PPID")) }

const unconfined = "commands: {confine: false}\npermissions: {allow: ['*']}"

func TestUnknownOutcomeExitsThreeAndIsReconciledAfterTheEnd(t *testing.T) {
	u := newUser(t, loseCommand()).configure(unconfined)
	file := u.write("request.yaml", "{prompt: go, on_unknown: stop, scope: {session: lost}}")
	run := u.do(3, "run", "-f", file, "--workspace", ".", "--id", "lost")
	digest := run.Await(t, `reckon reconcile lost \S+ --digest (\w+)`)[1]

	expect.Contains(t, u.do(2, "reconcile", "lost").Stderr(), "--verdict")
	verdict := []string{"reconcile", "lost", "--verdict", "applied", "--effects-stopped", "--evidence", "the ledger has it", "--json", "--digest"}
	if ack := decode[agent.Ack](t, u.do(1, append(verdict, "0123")...).Stdout()); ack.Accepted || ack.Code != agent.CodeStaleDigest {
		t.Errorf("a stale digest gives %+v", ack)
	}
	u.do(0, append(verdict, digest)...)
	u.do(0, "run", "--continue", "and now?")
	if ledger := u.read("ledger"); ledger != "once\n" {
		t.Errorf("the ledger is %q", ledger)
	}
}
