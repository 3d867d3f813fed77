package preflight_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

func TestEqualScopesShareATranscriptAndOthersNothing(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("noted")))
	scopes := []agent.Scope{
		{Tenant: "a/b", Project: "c", Session: "s"}, {Tenant: "a", Project: "b/c", Session: "s"},
		{Tenant: "a", Project: "b", Session: "c/s"}, {Tenant: "a"}, {Tenant: "a"},
	}
	for i, scope := range scopes {
		w.Succeed(agent.Request{Prompt: fmt.Sprint("secret ", i), Scope: scope})
		coretest.WantRoles(t, w.LastRequest(), "user")
	}
	w.Succeed(agent.Request{Prompt: "again", Scope: scopes[1]})
	if got := coretest.Conversation(w.LastRequest()); got != "secret 1\nnoted\nagain\n" {
		t.Errorf("the session holds %q", got)
	}
}

func TestArtifactIsReadOnlyWithinItsSession(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if id, read := strings.CutPrefix(coretest.LastText(r), "read "); read {
			return testsuite.Use("read_artifact", args{"id": id})
		}
		return testsuite.Say("done")
	})
	request := w.InWorkspace("go")
	request.Scope.Session = "s"
	request.Checks = []agent.Check{{Name: "c", Command: "echo sesame"}}
	request = coretest.InSession("read " + w.Succeed(request).Checks[0].Artifact)
	w.Succeed(request)
	expect.Contains(t, coretest.LastText(w.LastRequest()), "sesame")
	request.Scope.Tenant = "other"
	w.Succeed(request)
	expect.Contains(t, coretest.LastText(w.LastRequest()), "no artifact")
}

func (w *world) database() *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(w.Options.Config.DataDir, "store.db")+"?_pragma=busy_timeout(60000)")
	expect.NoError(w.t, err)
	w.t.Cleanup(func() { db.Close() })
	return db
}

func TestAlteredEntryFailsClosedAndIsNamed(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("noted")))
	w.Succeed(coretest.InSession("pay 10"))
	var hash string
	expect.NoError(t, w.database().QueryRow(`UPDATE entries SET body = replace(body, 'pay 10', 'pay 99') WHERE body LIKE '%pay 10%' RETURNING hash`).Scan(&hash))
	coretest.WantFailure(t, w.Finish(coretest.InSession("go on")), agent.CodeSessionCorrupt, hash)
	w.WantRequests(1)
}

func TestSessionRecordWithAnotherIdentityIsNotAdopted(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("noted")))
	w.Succeed(coretest.InSession("mine"))
	for _, scope := range []string{`{"session": "theirs"}`, `{}`} {
		_, err := w.database().Exec(`UPDATE sessions SET body = json_set(body, '$.scope', json($1))`, scope)
		expect.NoError(t, err)
		coretest.WantFailure(t, w.Finish(coretest.InSession("go on")), agent.CodeSessionCorrupt, "identity")
	}
	w.WantRequests(1)
}

func TestSecondRunFindsTheSessionOrTheWorkspaceBusy(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	w.Put("sub/file", "")
	request := w.InWorkspace("hold")
	request.Scope.Session = "s"
	owner := w.Start(request)

	below := agent.Request{Prompt: "intrude", Workspace: &agent.Workspace{Root: filepath.Join(w.Workspace, "sub")}}
	for code, request := range map[agent.Code]agent.Request{agent.CodeSessionBusy: coretest.InSession("intrude"), agent.CodeWorkspaceBusy: below} {
		result := w.Finish(request)
		coretest.WantFailure(t, result, code, owner.ID)
		if result.SideEffects != agent.EffectsNone || !result.Retryable {
			t.Errorf("got %+v", result)
		}
	}
	w.WantRequests(0)
	below.Tools.Only = []string{"read_file"}
	w.Succeed(below)

	owner.End(agent.Succeeded)
	request.Prompt = "next"
	w.Succeed(request)
	coretest.WantRoles(t, w.LastRequest(), "user assistant user")
}
