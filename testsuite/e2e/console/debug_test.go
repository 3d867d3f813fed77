package console

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestRunIsInspectedReplayedThroughACrashAndForked(t *testing.T) {
	t.Parallel()
	const command = "echo once >> ledger"
	var holding atomic.Bool
	held := make(chan struct{})
	f := rig.NewFleet(t, rig.Shared(t), func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case r.Turn() == 0 && strings.Contains(r.System, "TWICE"):
			return shell("echo twice >> ledger")
		case r.Turn() == 0:
			return shell(command)
		case holding.CompareAndSwap(true, false):
			close(held)
			return testsuite.Reply{Hold: t.Context().Done()}
		}
		return testsuite.Say("done")
	})
	worker := f.Worker()
	run := f.Start(agent.Request{Prompt: "go", Scope: agent.Scope{Tenant: "t", Project: "p", Session: "s"}, Workspace: &agent.Workspace{Root: f.Workspace}})
	rig.Result(t, run, agent.Succeeded)
	id := run.ID()
	reckon := func(status int, args ...string) *rig.Process {
		t.Helper()
		p := f.Command(args...)
		if got := p.Wait(t); got != status {
			t.Fatalf("reckon %q exited with %d, want %d\n%s%s", args, got, status, p.Stdout(), p.Stderr())
		}
		return p
	}

	expect.Equal(t, "the body", reckon(0, "inspect", id, "--turn", "2", "--json").Stdout(), string(f.Model.Requests()[1].Body))
	expect.Contains(t, reckon(0, "inspect", id, "--turn", "2").Stdout(), "[call] run_command")
	expect.Contains(t, reckon(2, "inspect", id, "--turn", "3").Stderr(), "no turn 3")

	// A client on another queue still sends the replay to the run's.
	holding.Store(true)
	replay, err := client.New(f.Temporal, client.WithTaskQueue("unserved"), client.WithTenant("t")).Get(id).Replay(t.Context(), client.ReplayOptions{})
	expect.NoError(t, err)
	<-held
	worker.Kill()
	f.Worker()
	expect.Equal(t, "side effects", rig.Result(t, replay, agent.Succeeded).SideEffects, agent.EffectsNone)
	refused(t, second(client.New(f.Temporal, client.WithTenant("other")).Get(id).Replay(t.Context(), client.ReplayOptions{})), agent.CodeNotFound)

	diverged := reckon(1, "replay", id, "--instructions", "TWICE", "--json")
	var result agent.Result
	expect.NoError(t, json.Unmarshal([]byte(diverged.Stdout()), &result))
	expect.Equal(t, "the code", result.Error.Code, agent.CodeReplayDiverged)
	expect.Contains(t, string(result.Divergence.Call.Arguments), "echo twice")
	expect.Contains(t, diverged.Stderr(), "replayed: run_command", "echo twice", "recorded: run_command", "echo once")
	expect.Equal(t, "the ledger", rig.ReadFile(t, filepath.Join(f.Workspace, "ledger")), "once\n")

	reckon(0, "session", "fork", "t/p/s", "t/p/again", "--turn", "1")
	rig.Result(t, f.Start(agent.Request{Prompt: "more", Scope: agent.Scope{Tenant: "t", Project: "p", Session: "again"}}), agent.Succeeded)
	sent := f.Model.Requests()
	expect.Contains(t, sent[len(sent)-1].Messages[1].Text, "still stands", "echo once")
}
