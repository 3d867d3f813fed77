package cli_test

import (
	"testing"

	"github.com/reckon/reckon/internal/fake/expect"
)

func TestLocalRunIsInspectedAndReplayedWithItsOwnSettings(t *testing.T) {
	u := newUser(t, thenEcho(command("echo once >> ledger; echo finished")))
	u.do(0, "run", "go", "--id", "debugged", "--model", "chosen")

	elsewhere := u.with("RECKON_MODEL=")
	inspected := elsewhere.do(0, "inspect", "debugged", "--turn", "2", "--json")
	if sent := string(u.model.Requests()[1].Body); inspected.Stdout() != sent || inspected.Stderr() != "" {
		t.Errorf("inspect printed\n%s%s\nand the model got\n%s", inspected.Stdout(), inspected.Stderr(), sent)
	}

	expect.Contains(t, elsewhere.do(0, "replay", "debugged", "--from-turn", "2", "--model", "another").Stdout(), "finished")
	expect.Contains(t, elsewhere.do(0, "replay", "debugged").Stdout(), "finished")
	sent := u.model.Requests()
	if ledger := u.read("ledger"); ledger != "once\n" || len(sent) != 5 || sent[2].Model != "another" || sent[4].Model != "chosen" {
		t.Errorf("the ledger is %q after %d requests, the last to %s", ledger, len(sent), sent[len(sent)-1].Model)
	}
}
