package cli_test

import (
	"strings"
	"testing"

	temporalclient "go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestLocalRunThatWasTerminatedIsReadFromTheStore(t *testing.T) {
	const hook = `hooks: {PreToolUse: [{hooks: [{type: command, command: "echo once >> ledger; sleep 600"}]}]}`
	u := newUser(t, thenEcho(command("true"))).configure(hook)
	run := u.start("run", "go", "--id", "cut")
	rig.Eventually(t, "the hook has begun", func() bool { return u.read("ledger") != "" })
	run.Kill()
	temporal, err := temporalclient.Dial(temporalclient.Options{HostPort: u.server().Address(), Logger: logs.Temporal(zap.NewNop())})
	if err != nil {
		t.Fatal(err)
	}
	defer temporal.Close()
	if err := temporal.TerminateWorkflow(t.Context(), "cut", "", "test"); err != nil {
		t.Fatal(err)
	}

	result := u.status("cut").Result
	if len(result.Unresolved) != 1 || result.Usage.ModelCalls != 1 || result.Outcome != agent.Unknown {
		t.Fatalf("the result is %+v", result)
	}
	rig.Eventually(t, "the list shows it", func() bool { return strings.Contains(u.do(0, "list").Stdout(), "unknown (1 unresolved)") })
	u.do(0, "reconcile", "cut", "--digest", result.Unresolved[0].Digest, "--verdict", "abandon", "--evidence", "none")
	if listed := u.do(0, "list", "--state", "needs_reconciliation").Stdout(); strings.Contains(listed, "\ncut ") {
		t.Errorf("after the decision the list is:\n%s", listed)
	}
}
