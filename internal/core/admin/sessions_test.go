package admin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func fork(from, to string) wire.ForkInput {
	return wire.ForkInput{From: agent.Scope{Session: from}, To: agent.Scope{Session: to}}
}

func TestForkGoesItsOwnWayAndOutlivesItsSource(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"the past": {write("a", "1"), delegation}})
	a := c.admin()
	request := managed("source", "the past")
	request.Roles = aide
	r := c.succeed(request)
	must(c, a.ForkSession, fork("source", "fork"))
	c.succeed(managed("source", "only in the source"))
	refuses(c, a.ForkSession, fork("source", "fork"), agent.CodeConflict)
	refuses(c, a.ForkSession, fork("missing", "x"), agent.CodeNotFound)
	expect.Equal(t, "sessions", c.sessionNames(), []string{"fork", "source"})

	spent := must(c, a.SumUsage, wire.UsageInput{})
	expect.Equal(t, "workspaces", len(c.dataFiles("workspaces/*/a")), 1)
	expect.Equal(t, "copies", len(c.dataFiles("copies/*")), 1)
	must(c, a.DeleteSession, request.Scope)
	expect.Equal(t, "workspaces", c.dataFiles("workspaces/*"), nil)
	expect.Equal(t, "copies", c.dataFiles("copies/*"), nil)
	expect.Equal(t, "usage", must(c, a.SumUsage, wire.UsageInput{}), spent)
	expect.Equal(t, "sessions", c.sessionNames(), []string{"fork"})
	refuses(c, a.ReadTranscript, named(r, ""), agent.CodeNotFound)
	refuses(c, a.ReadTranscript, named(r.Children()[0], ""), agent.CodeNotFound)
	refuses(c, a.DeleteSession, request.Scope, agent.CodeNotFound)

	c.succeed(managed("fork", "in the fork"))
	expect.Contains(t, c.lastHeard(), "the past")
	lacks(t, c.lastHeard(), "only in the source")
	c.succeed(managed("source", "afresh"))
	expect.Equal(t, "a new session of the old name", c.lastHeard(), "afresh")
}

func TestForkCanBeRepeatedButNeverReplacesASession(t *testing.T) {
	t.Parallel()
	c := newConsole(t, nil)
	forkSession := c.admin().ForkSession
	c.succeed(talk("source", "hello"))
	must(c, forkSession, fork("source", "fork"))
	must(c, forkSession, fork("source", "fork"))
	refuses(c, forkSession, fork("fork", "fork"), agent.CodeConflict)

	c.succeed(talk("fork", "the fork's own"))
	refuses(c, forkSession, fork("source", "fork"), agent.CodeConflict)
	c.succeed(talk("fork", "more"))
	expect.Equal(t, "the fork's conversation", c.lastHeard(), "hello\ndone\nthe fork's own\ndone\nmore")
}

func TestForkAndDeleteRefuseNamesThatNoRunCouldUse(t *testing.T) {
	t.Parallel()
	c := newConsole(t, nil)
	c.succeed(talk("source", "hello"))
	for _, in := range []wire.ForkInput{fork("", "fork"), fork("source", ""), fork("source", strings.Repeat("x", 5000))} {
		refuses(c, c.admin().ForkSession, in, agent.CodeInvalidRequest)
	}
	refuses(c, c.admin().DeleteSession, agent.Scope{}, agent.CodeInvalidRequest)
	expect.Equal(t, "sessions", c.sessionNames(), []string{"source"})
}

func TestRetriedDeletionSucceedsAndTheUsersOwnFilesStay(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {write("a", "1")}})
	request := c.in("s", "go")
	c.succeed(request)
	caller := c.Operator()
	for attempt := 1; attempt <= 2; attempt++ {
		caller.Task.Attempt = attempt
		c.Check(errorOf(c.admin().DeleteSession(t.Context(), caller, request.Scope)))
	}
	expect.Equal(t, "sessions", c.sessionNames(), nil)
	expect.Equal(t, "the file", c.File("a"), "1")
}

func TestSessionListShowsWhatIsLiveAndWhatIsInDoubt(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"ask": {question}, "lose": {testsuite.Use("lose", nil)}})
	c.succeed(talk("", "unnamed"))
	c.succeed(talk("idle", "earlier"))
	idle := c.succeed(talk("idle", "later"))
	live := c.park(talk("live", "ask"))
	doubt, _ := c.leaveOpen(talk("doubt", "lose"))

	got := map[string]string{}
	for _, s := range must(c, c.admin().ListSessions, "").Items {
		got[s.Scope.Session] = fmt.Sprint(s.RunID, " ", s.Live, " ", s.OpenEffects)
	}
	expect.Equal(t, "sessions", got, map[string]string{"idle": idle.ID + " false 0", "live": live.ID + " true 0", "doubt": doubt.ID + " false 1"})
}

func TestSessionListGivesEachSessionOnceAcrossPages(t *testing.T) {
	t.Parallel()
	const sessions = 450
	c := newConsole(t, nil)
	c.Check(c.Engine.Store.Write(t.Context(), func(tx *store.Tx) error {
		for i := range sessions {
			scope := agent.Scope{Session: fmt.Sprint(i)}
			tx.PutSession(store.Session{ID: store.SessionID(scope, ""), Scope: scope})
		}
		return nil
	}))
	seen := map[string]bool{}
	page := must(c, c.admin().ListSessions, "")
	expect.Equal(t, "the first page", len(page.Items), 200)
	for {
		for _, s := range page.Items {
			if seen[s.Scope.Session] {
				t.Fatalf("session %s came twice", s.Scope.Session)
			}
			seen[s.Scope.Session] = true
		}
		if page.Next == "" {
			break
		}
		page = must(c, c.admin().ListSessions, page.Next)
	}
	expect.Equal(t, "sessions", len(seen), sessions)
}

func TestUsageIsSummedByTenantAndPeriod(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {delegation}})
	start := time.Now()
	a := c.Run(agent.Request{Prompt: "go", Scope: agent.Scope{Tenant: "a"}, Roles: aide}, agent.Succeeded)
	// The ledger counts in milliseconds.
	between := time.Now().Add(time.Millisecond)
	time.Sleep(time.Until(between))
	b := c.Run(agent.Request{Prompt: "hello", Scope: agent.Scope{Tenant: "b"}}, agent.Succeeded)
	both := []agent.TenantUsage{{Tenant: "a", Usage: a.Usage}, {Tenant: "b", Usage: b.Usage}}
	usage := func(asker console, filter agent.UsageFilter) []agent.TenantUsage {
		return must(asker, c.admin().SumUsage, wire.UsageInput{Filter: filter}).Items
	}

	expect.Equal(t, "totals", usage(c, agent.UsageFilter{}), both)
	expect.Equal(t, "one tenant's", usage(c, agent.UsageFilter{Tenant: "b"}), both[1:])
	expect.Equal(t, "a bound client's", usage(c.boundTo("a"), agent.UsageFilter{}), both[:1])
	expect.Equal(t, "the earlier", usage(c, agent.UsageFilter{To: between}), both[:1])
	expect.Equal(t, "the later", usage(c, agent.UsageFilter{From: between}), both[1:])
	for by, layout := range map[string]string{"day": time.DateOnly, "month": "2006-01"} {
		period := usage(c, agent.UsageFilter{By: by})[0].Period
		if period != start.UTC().Format(layout) && period != between.UTC().Format(layout) {
			t.Errorf("the %s is %q", by, period)
		}
	}
	for _, filter := range []agent.UsageFilter{{By: "week"}, {From: between, To: start}} {
		refuses(c, c.admin().SumUsage, wire.UsageInput{Filter: filter}, agent.CodeInvalidRequest)
	}
}

func TestBoundCallerReachesNothingOfOtherTenants(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {write("a", "1")}})
	a := c.admin()
	request := managed("s", "go")
	request.Scope.Tenant = "owner"
	r := c.succeed(request)

	for _, tenant := range []string{"other", ""} {
		stranger := c.boundTo(tenant)
		own := agent.Scope{Tenant: tenant, Session: "mine"}
		expect.Equal(t, "sessions", stranger.sessionNames(), nil)
		for _, read := range []operation[wire.ReadInput, wire.Chunk]{a.ReadTranscript, a.ReadFile, a.ReadDiff, a.ReadArtifact} {
			expect.Contains(t, refuses(stranger, read, named(r, "a"), agent.CodeNotFound), "has no run")
		}
		refuses(stranger, a.ReadEvents, wire.WatchInput{Run: r.Name()}, agent.CodeNotFound)
		refuses(stranger, a.ReadResult, wire.ClosedRun{Run: r.Name()}, agent.CodeNotFound)
		refuses(stranger, a.Rewind, toTurn(r, 1), agent.CodeNotFound)

		refuses(stranger, a.DeleteSession, request.Scope, agent.CodeUnauthorized)
		refuses(stranger, a.ForkSession, wire.ForkInput{From: request.Scope, To: own}, agent.CodeUnauthorized)
		refuses(stranger, a.ForkSession, wire.ForkInput{From: own, To: request.Scope}, agent.CodeUnauthorized)
		refuses(stranger, a.SumUsage, wire.UsageInput{Filter: agent.UsageFilter{Tenant: "owner"}}, agent.CodeUnauthorized)
		refuses(stranger, a.ListHosts, "", agent.CodeUnauthorized)
		refuses(stranger, a.RetireHost, agent.HostLoss{Host: "h", Evidence: "e"}, agent.CodeUnauthorized)
		refuses(stranger, a.AbandonSandbox, wire.AbandonInput{Sandbox: "any", Evidence: "gone"}, agent.CodeUnauthorized)
		refuses(stranger, a.SweepSandboxes, wire.SweepInput{}, agent.CodeUnauthorized)
		refuses(stranger, a.CollectRecords, everything(), agent.CodeUnauthorized)
		refuses(stranger, a.CollectFiles, everything(), agent.CodeUnauthorized)
		refuses(stranger, a.Examine, c.Engine.Host.ID, agent.CodeUnauthorized)
	}
	owner := c.boundTo("owner")
	expect.Equal(t, "the owner's sessions", owner.sessionNames(), []string{"s"})
	expect.Equal(t, "the owner's file", owner.whole(a.ReadFile, named(r, "a")), "1")
}
