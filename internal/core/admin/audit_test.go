package admin_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func pendingKinds(page wire.Page[agent.Pending]) (kinds []agent.PendingKind) {
	for _, p := range page.Items {
		kinds = append(kinds, p.Kind)
	}
	return kinds
}

func TestPendingHasWhatEndedRunsLeftOpenAndNoQuestionOfATerminatedRun(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"ask": {question}, "lose": {testsuite.Use("lose", nil)}})
	lost := c.Start(agent.Request{Prompt: "lose", OnUnknown: agent.Stop})
	lost.End(agent.Unknown)
	asking := c.Start(agent.Request{Prompt: "ask", Tools: agent.ToolSet{Only: []string{"ask_user"}}, Scope: agent.Scope{Tenant: "acme"}})
	asking.Await(agent.PendingQuestion)

	both := []agent.PendingKind{agent.PendingEffect, agent.PendingQuestion}
	expect.Equal(t, "all", pendingKinds(must(c, c.admin().ListPending, wire.PendingInput{})), both)
	expect.Equal(t, "a tenant's", pendingKinds(must(c.boundTo("acme"), c.admin().ListPending, wire.PendingInput{})), both[1:])
	refuses(c.boundTo("other"), c.admin().ListPending, wire.PendingInput{Tenant: "acme"}, agent.CodeUnauthorized)
	refuses(c, c.admin().ListPending, wire.PendingInput{Paging: wire.Paging{After: "x"}}, agent.CodeMalformed)
	first := must(c, c.admin().ListPending, wire.PendingInput{Paging: wire.Paging{Limit: 1}})
	second := must(c, c.admin().ListPending, wire.PendingInput{Paging: wire.Paging{Limit: 1, After: first.Next}})
	expect.Equal(t, "by pages", append(pendingKinds(first), pendingKinds(second)...), both)
	expect.Equal(t, "the last page's next", second.Next, "")

	asking.Terminate()
	expect.Equal(t, "after a termination", pendingKinds(must(c, c.admin().ListPending, wire.PendingInput{})), both[:1])
}

func TestErasureLeavesOnlyOutlinesAndOtherSessionsCheckpoints(t *testing.T) {
	t.Parallel()
	const marker = "zebrafinch"
	c := newConsole(t, plays{"secret": {write("note", marker), write("other", "x")}, "plain": {write("kept", "first"), write("kept", "second")}})
	c.succeed(managed("erased", "secret"))
	kept := c.succeed(managed("kept", "plain"))
	found := must(c, c.admin().ListErasable, wire.ErasableInput{Scope: agent.Scope{Session: "erased"}}).Items
	expect.Equal(t, "sessions", len(found), 1)

	for range 2 {
		must(c, c.admin().EraseSession, found[0].Session)
		must(c, c.admin().EraseFiles, wire.EraseFilesInput{Sessions: []string{found[0].Session}})
		must(c, c.admin().Scrub, "")
	}
	for name, content := range c.tree(c.Engine.Config.DataDir) {
		if strings.Contains(content, marker) {
			t.Errorf("%s still has the content", name)
		}
	}
	expect.Contains(t, c.diff(kept), "+second")
	var outlines []string
	for _, e := range must(c, c.admin().ListEffects, wire.EffectsInput{}).Items {
		outlines = append(outlines, fmt.Sprint(e.Tool, " ", e.Outcome, " ", e.Deleted, " ", len(e.Arguments) > 4))
	}
	gone := "write_file applied true false"
	whole := "write_file applied false true"
	expect.Equal(t, "the journal", outlines, []string{gone, gone, whole, whole})
}

func TestRetentionDeletesOldRunsByItself(t *testing.T) {
	t.Parallel()
	var options engine.Options
	options.Config.Retention.Runs = agent.Duration(time.Nanosecond)
	c := consoleWith(t, plays{}.respond, options)
	single := c.succeed(agent.Request{Prompt: "go"})
	named := c.succeed(talk("chat", "go"))

	ctx, stop := context.WithCancel(t.Context())
	var retaining sync.WaitGroup
	retaining.Go(func() { c.Engine.Retain(ctx) })
	isKept := func(key string) (kept bool) {
		c.Read(func(tx *store.Tx) { kept = tx.Kept(key) })
		return kept
	}
	for isKept(single.Key) {
		time.Sleep(10 * time.Millisecond)
	}
	stop()
	retaining.Wait()
	if !isKept(named.Key) {
		t.Error("a named session has lost its last run, though retention.sessions is not set")
	}
}
