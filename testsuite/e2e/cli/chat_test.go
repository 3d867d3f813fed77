package cli_test

import (
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

func TestRepeatedCommandWithAKeyGivesTheFirstRunsResult(t *testing.T) {
	u := newUser(t, testsuite.Script(testsuite.Say("refunded")))
	file := u.write("request.yaml", "{prompt: Refund it., idempotency_key: m-1, scope: {session: "+t.Name()+"}}")
	first := decode[agent.Result](t, u.do(0, "run", "-f", file, "--json").Stdout())
	again := decode[agent.Result](t, u.do(0, "run", "-f", file, "--json").Stdout())
	if again.RunID != first.RunID || again.Text != "refunded" {
		t.Errorf("run %s was followed by %+v", first.RunID, again)
	}
	expect.Contains(t, u.do(1, "run", "-f", file, "--id", t.Name()).Stderr(), "duplicate", first.RunID)
	if asked := len(u.model.Requests()); asked != 1 {
		t.Errorf("the model was asked %d times", asked)
	}
}
