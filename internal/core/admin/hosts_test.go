package admin_test

import (
	"context"
	"errors"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/testsuite"
)

func TestHostWithoutTheFilesNamesTheOneThatHasThem(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {write("a", "1")}})
	request := managed("s", "go")
	r := c.succeed(request)
	other := c.otherHost()
	a := other.admin()
	id := c.Engine.Host.ID

	for what, err := range map[string]error{
		"a file":     errorOf(try(other, a.ReadFile, named(r, "a"))),
		"the diff":   errorOf(try(other, a.ReadDiff, named(r, ""))),
		"a rewind":   errorOf(try(other, a.Rewind, toTurn(r, 1))),
		"a deletion": errorOf(try(other, a.DeleteSession, request.Scope)),
		"gc":         errorOf(try(other, a.CollectFiles, wire.CollectInput{Host: id})),
		"doctor":     errorOf(try(other, a.Examine, id)),
	} {
		if elsewhere, is := errors.AsType[*admin.Elsewhere](err); !is || elsewhere.Host != id {
			t.Errorf("%s: got %v", what, err)
		}
	}
	expect.Equal(t, "messages, which are in the store", len(other.transcript(r)), 4)
	expect.Equal(t, "the file", c.whole(c.admin().ReadFile, named(r, "a")), "1")
}

func TestRetiringAHostNamesItsLiveRunsAndFreesItsSessionsForDeletion(t *testing.T) {
	t.Parallel()
	gone := newConsole(t, plays{"go": {write("a", "1")}, "ask": {question}})
	ended := gone.succeed(managed("s", "go"))
	live := gone.park(managed("", "ask"))
	gone.park(talk("", "ask"))
	c := gone.otherHost()
	loss := agent.HostLoss{Host: gone.Engine.Host.ID, Evidence: "its disk is shredded"}

	expect.Equal(t, "live runs", must(c, c.admin().RetireHost, loss), []string{live.ID})
	hosts := map[string]agent.Host{}
	for _, h := range must(c, c.admin().ListHosts, "").Items {
		hosts[h.ID] = agent.Host{LiveRuns: h.LiveRuns, Retired: h.Retired}
	}
	expect.Equal(t, "hosts", hosts, map[string]agent.Host{loss.Host: {LiveRuns: 1, Retired: &loss}, c.Engine.Host.ID: {}})
	refuses(c, c.admin().ReadFile, named(ended, "a"), agent.CodeHostLost)
	must(c, c.admin().DeleteSession, agent.Scope{Session: "s"})
	expect.Equal(t, "sessions", c.sessionNames(), nil)
}

func TestRefusedRetirementLeavesEveryHostAtWork(t *testing.T) {
	t.Parallel()
	c := consoleWith(t, nil, engine.Options{Authorize: func(_ context.Context, d agent.Decision) error {
		if d.HostLoss.By != "root" {
			return errors.New("only root may")
		}
		return nil
	}})
	other := c.otherHost().Engine.Host
	for code, loss := range map[agent.Code]agent.HostLoss{
		agent.CodeOwnerAlive:   {Host: c.Engine.Host.ID, Evidence: "e", By: "root"},
		agent.CodeNotFound:     {Host: "nowhere", Evidence: "e", By: "root"},
		agent.CodeMalformed:    {Host: other.ID, By: "root"},
		agent.CodeUnauthorized: {Host: other.ID, Evidence: "e", By: "guest"},
	} {
		refuses(c, c.admin().RetireHost, loss, code)
	}
	c.Check(other.Announce(t.Context()))
	c.Check(c.Engine.Host.Announce(t.Context()))
}

func TestSandboxCanBeReadListedAndClosedAndItsTargetsOutliveIt(t *testing.T) {
	t.Parallel()
	cloud := testsuite.NewE2B(t)
	options := engine.Options{Config: config.Config{E2B: e2b.Config{APIURL: cloud.URL, SandboxURL: cloud.URL, APIKeyEnv: e2bKeyEnv}}}
	c := consoleWith(t, plays{"go": {shell("echo report >report.md; echo note >note"), question}}.respond, options)
	a := c.admin()
	request := talk("s", "go")
	request.Workspace = &agent.Workspace{Sandbox: "e2b"}
	request.Targets = []string{"report.md"}
	r := c.park(request)

	id := cloud.Live()[0].ID
	expect.Equal(t, "a file of the live sandbox", c.whole(a.ReadFile, named(r, "note")), "note\n")
	expect.Equal(t, "sandboxes", must(c, a.ListSandboxes, "").Items, []agent.SessionSandbox{
		{ID: id, Provider: "e2b", Phase: "ready", Generation: 1, Scope: request.Scope, RunID: r.ID},
	})
	expect.Equal(t, "another tenant's sandboxes", must(c.boundTo("other"), a.ListSandboxes, "").Items, nil)
	expect.Equal(t, "orphans", must(c, a.SweepSandboxes, wire.SweepInput{}), nil)
	refuses(c, a.CloseSandbox, id, agent.CodeSessionBusy)

	answer(t, r)
	r.End(agent.Succeeded)
	refuses(c.boundTo("other"), a.CloseSandbox, id, agent.CodeNotFound)
	expect.Equal(t, "runs collected while the sandbox lives", c.collect(everything()).Runs, 0)
	must(c, a.CloseSandbox, id)
	refuses(c, a.Rewind, toTurn(r, 1), agent.CodeConflict)
	expect.Equal(t, "live sandboxes", len(cloud.Live()), 0)
	expect.Equal(t, "the target", c.whole(a.ReadFile, named(r, "report.md")), "report\n")
	c.gitApply(c.Workspace, c.diff(r))
	expect.Equal(t, "a patched file", c.File("note"), "note\n")

	request.Prompt = "again"
	request.Targets = nil
	c.succeed(request)
	expect.Equal(t, "live sandboxes", len(cloud.Live()), 1)
	must(c, a.DeleteSession, request.Scope)
	expect.Equal(t, "sandboxes of a deleted session", len(cloud.Live()), 0)
}
