package loop

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestEqualScopesShareATranscriptAndOthersNothing(t *testing.T) {
	w := setUp(t, always(testsuite.Say("noted")))
	scopes := []agent.Scope{
		{Tenant: "a/b", Project: "c", Session: "s"}, {Tenant: "a", Project: "b/c", Session: "s"},
		{Tenant: "a", Project: "b", Session: "c/s"}, {Tenant: "a"}, {Tenant: "a"},
	}
	for i, scope := range scopes {
		w.succeed(agent.Request{Prompt: fmt.Sprint("secret ", i), Scope: scope})
		wantRoles(t, w.last(), "user")
	}
	w.succeed(agent.Request{Prompt: "again", Scope: scopes[1]})
	if got := conversation(w.last()); got != "secret 1\nnoted\nagain\n" {
		t.Errorf("the session holds %q", got)
	}
}

func TestArtifactIsReadOnlyWithinItsSession(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if id, read := strings.CutPrefix(lastText(r), "read "); read {
			return testsuite.Use("read_artifact", args{"id": id})
		}
		return testsuite.Say("done")
	})
	request := w.inWorkspace("go")
	request.Scope.Session, request.Checks = "s", []agent.Check{{Name: "c", Command: "echo sesame"}}
	request = inSession("read " + w.succeed(request).Checks[0].Artifact)
	w.succeed(request)
	wantText(t, lastText(w.last()), "sesame")
	request.Scope.Tenant = "other"
	w.succeed(request)
	wantText(t, lastText(w.last()), "no artifact")
}

func (w *world) database() *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(w.Options.Config.DataDir, "store.db")+"?_pragma=busy_timeout(60000)")
	must(w.t, err)
	w.t.Cleanup(func() { db.Close() })
	return db
}

func TestAlteredEntryFailsClosedAndIsNamed(t *testing.T) {
	w := setUp(t, always(testsuite.Say("noted")))
	w.succeed(inSession("pay 10"))
	var hash string
	must(t, w.database().QueryRow(`UPDATE entries SET body = replace(body, 'pay 10', 'pay 99') WHERE body LIKE '%pay 10%' RETURNING hash`).Scan(&hash))
	wantFailure(t, w.run(inSession("go on")), agent.CodeSessionCorrupt, hash)
	w.wantRequests(1)
}

func TestSessionRecordWithAnotherIdentityIsNotAdopted(t *testing.T) {
	w := setUp(t, always(testsuite.Say("noted")))
	w.succeed(inSession("mine"))
	for _, scope := range []string{`{"session": "theirs"}`, `{}`} {
		_, err := w.database().Exec(`UPDATE sessions SET body = json_set(body, '$.scope', json($1))`, scope)
		must(t, err)
		wantFailure(t, w.run(inSession("go on")), agent.CodeSessionCorrupt, "identity")
	}
	w.wantRequests(1)
}

// holdFirst makes the run whose prompt is "hold" wait at a gate, and answers all else at once.
func holdFirst(r testsuite.ModelRequest) testsuite.Reply {
	if lastText(r) == "hold" {
		return testsuite.Use("wait", nil)
	}
	return testsuite.Say("done")
}

func TestSecondRunFindsTheSessionOrTheWorkspaceBusy(t *testing.T) {
	hold := newGate()
	w := setUp(t, holdFirst, tools(hold.tool()))
	w.put("sub/file", "")
	request := w.inWorkspace("hold")
	request.Scope.Session = "s"
	owner := w.Start(request)
	hold.await(t, 1)

	below := agent.Request{Prompt: "intrude", Workspace: &agent.Workspace{Root: filepath.Join(w.Workspace, "sub")}}
	for code, request := range map[agent.Code]agent.Request{agent.CodeSessionBusy: inSession("intrude"), agent.CodeWorkspaceBusy: below} {
		result := w.run(request)
		wantFailure(t, result, code, owner.ID())
		if result.SideEffects != agent.EffectsNone || !result.Retryable {
			t.Errorf("got %+v", result)
		}
	}
	w.wantRequests(1)
	below.Tools.Only = []string{"read_file"}
	w.succeed(below)

	hold.open()
	rig.Result(t, owner, agent.Succeeded)
	request.Prompt = "next"
	w.succeed(request)
	wantRoles(t, w.last(), "user assistant tool assistant user")
}

func TestTerminatedOwnerBlocksNothing(t *testing.T) {
	hold := newGate()
	w := setUp(t, holdFirst, tools(hold.tool()))
	request := w.inWorkspace("hold")
	request.Scope.Session = "s"
	owner := w.Start(request)
	hold.await(t, 1)
	must(t, w.Temporal.TerminateWorkflow(w.ctx, owner.ID(), "", "by an operator"))
	if result := rig.Result(t, owner, agent.Unknown); result.Retryable || result.SideEffects != agent.EffectsPossible {
		t.Errorf("got %+v", result)
	}
	request.Prompt = "next"
	w.succeed(request)
	wantRoles(t, w.last(), "user assistant tool user")
}

func TestSendSteersTheLiveRunOrStartsTheNext(t *testing.T) {
	hold := newGate()
	w := setUp(t, holdFirst, tools(hold.tool()))
	send := func(prompt string) *client.Run {
		run, err := w.Client.Send(w.ctx, agent.Request{Prompt: prompt, Scope: agent.Scope{Session: w.Options.Config.TaskQueue}})
		must(t, err)
		return run
	}
	first := send("hold")
	hold.await(t, 1)
	if second := send("also"); second.ID() != first.ID() {
		t.Errorf("the message went to %s, while %s was live", second.ID(), first.ID())
	}
	hold.open()
	rig.Result(t, first, agent.Succeeded)
	rig.Result(t, send("later"), agent.Succeeded)
	if got := conversation(w.last()); got != "hold\n\nwaited\nalso\ndone\nlater\n" {
		t.Errorf("the session holds %q", got)
	}
}

func TestSendLosesNoMessageWhileRunsStartAndEnd(t *testing.T) {
	const senders, each = 3, 5
	w := setUp(t, always(testsuite.Say("noted")))
	message := func(sender, n int) string { return fmt.Sprintf("message %d of %d.", n, sender) }
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for n := range each {
				run, err := w.Client.Send(w.ctx, agent.Request{Prompt: message(sender, n), Scope: agent.Scope{Session: w.Options.Config.TaskQueue}})
				var result agent.Result
				if err == nil && (sender > 0 || n == each-1) { // The first sender does not wait, and so meets every moment of a run.
					result, err = run.Wait(w.ctx)
				}
				if err != nil || result.Error != nil {
					t.Errorf("%s %v %v", message(sender, n), err, result.Error)
				}
			}
		})
	}
	sending.Wait()
	seen := conversation(w.last())
	for i := range senders * each {
		if sent := message(i/each, i%each); strings.Count(seen, sent) != 1 {
			t.Errorf("the model saw %q %d times", sent, strings.Count(seen, sent))
		}
	}
}
