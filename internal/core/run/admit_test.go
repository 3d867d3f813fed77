package run_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
)

func TestSessionHasOneLiveRunAndARefusedPromptLeavesNoTrace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"ask": {question}})
	holder := w.park(talk("s", "ask"))
	refusal := w.Run(talk("s", "turned away"), agent.Failed).Error
	refused(t, refusal, agent.CodeSessionBusy)
	expect.Equal(t, "the holder", refusal.Holder, holder.ID)

	answer(t, holder)
	holder.End(agent.Succeeded)
	w.Run(talk("s", "let in"), agent.Succeeded)
	expect.Contains(t, w.lastHeard(), "ask", "let in")
	lacks(t, w.lastHeard(), "turned away")
}

func TestSessionsOfOneNameAreApartByTenantAndProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"ask": {question}})
	w.park(agent.Request{Prompt: "ask", Scope: agent.Scope{Tenant: "a", Project: "b", Session: "s"}})
	for _, scope := range []agent.Scope{{Session: "s"}, {Tenant: "a", Session: "s"}, {Tenant: "b", Project: "a", Session: "s"}, {Tenant: "ab", Session: "s"}} {
		w.Run(agent.Request{Prompt: "hello", Scope: scope}, agent.Succeeded)
		expect.Equal(t, fmt.Sprint("the conversation of ", scope), w.lastHeard(), "hello")
	}
}

func TestWriterKeepsOtherWritersOutOfDirectoriesThatOverlap(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"ask": {question}})
	in := func(dir, prompt string) agent.Request {
		w.Put(filepath.Join(dir, "file"), "")
		return agent.Request{Prompt: prompt, Workspace: &agent.Workspace{Root: filepath.Join(w.Workspace, dir)}}
	}
	w.park(in("app", "ask"))
	for _, dir := range []string{"app", "app/inside", "."} {
		refused(t, w.Run(in(dir, "go"), agent.Failed).Error, agent.CodeWorkspaceBusy)
	}
	w.Run(in("application", "go"), agent.Succeeded)

	reader := in("app", "go")
	reader.Tools.Only = []string{"read_file"}
	w.Run(reader, agent.Succeeded)
}

func TestNewRunEndsATerminatedOneThatIsInItsWay(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"ask": {question.And("mail", nil)}})
	terminated := w.park(talk("s", "ask"))
	terminated.Terminate()
	w.Run(talk("s", "next"), agent.Succeeded)

	refused(t, w.record(terminated).Result.Error, agent.CodeTerminated)
	expect.Contains(t, w.lastHeard(), "Not run: the run ended first")
	if _, err := coretest.Do(terminated, w.Engine.Asker.AskModel, wire.AskModelInput{Ref: terminated.Opened.Ref, Step: 2}); !errors.Is(err, store.ErrEnded) {
		t.Errorf("a late activity of the terminated run got %v", err)
	}
	w.hasSent(0)
}

func TestTenantsLimitCountsItsOwnLiveRootsOnly(t *testing.T) {
	t.Parallel()
	w := worldWith(t, plays{"ask": {question}, "lead": {delegation, question}}.respond, config.Config{MaxRunsPerTenant: 2})
	of := func(tenant, prompt string) agent.Request {
		return agent.Request{Prompt: prompt, Scope: agent.Scope{Tenant: tenant}, Roles: aide}
	}
	first := w.park(of("a", "ask"))
	second := w.park(of("a", "lead"))
	second.Children()[0].End(agent.Succeeded)
	refused(t, w.Run(of("a", "go"), agent.Failed).Error, agent.CodeTenantBusy)
	w.Run(of("b", "go"), agent.Succeeded)

	first.Terminate()
	w.Run(of("a", "go"), agent.Succeeded)
}

func TestTenantThatHasSpentItsMonthIsNotLetIn(t *testing.T) {
	t.Parallel()
	costly := testsuite.Reply{Text: "done", CostUSD: 2}
	w := worldWith(t, plays{"go": {costly}}.respond, config.Config{
		Models:  map[string]llm.Profile{"default": {Price: &llm.Price{}}},
		Tenants: map[string]policy.Tenant{"a": {MonthlyCostUSD: new(1.0)}},
	})
	request := agent.Request{Prompt: "go", Scope: agent.Scope{Tenant: "a"}}
	w.Run(request, agent.Succeeded)
	refused(t, w.Run(request, agent.Failed).Error, agent.CodeBudgetExceeded)
	expect.Equal(t, "requests", len(w.Model.Requests()), 1)
	w.Run(talk("", "go"), agent.Succeeded)
}

func TestRepeatedAdmissionTellsThePromptOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.Put("AGENTS.md", "Mind the gap.")
	request := w.InWorkspace("the prompt with " + secret)
	r := w.Start(request)
	w.Restart()
	w.Check(errorOf(coretest.Do(r, w.Engine.Planner.Preflight, wire.PreflightInput{Key: r.Key, Request: plainjson.Must(request)})))
	r.End(agent.Succeeded)

	expect.Equal(t, "prompts", strings.Count(w.lastHeard(), "the prompt with"), 1)
	expect.Equal(t, "guides", strings.Count(w.lastHeard(), "Mind the gap."), 1)
	lacks(t, w.lastHeard(), secret)
}

func TestGuideIsShownOnceASessionWhenItsDirectoryIsFirstTouched(t *testing.T) {
	t.Parallel()
	read := testsuite.Use("read_file", args{"path": "sub/file"})
	w := newWorld(t, plays{"go": {read}})
	w.Put("AGENTS.md", "the top guide")
	w.Put("sub/AGENTS.md", "the sub guide")
	w.Put("other/AGENTS.md", "the other guide")
	w.Put("sub/file", "content")
	request := w.InWorkspace("go")
	request.Scope.Session = "s"
	w.Run(request, agent.Succeeded)
	w.Run(request, agent.Succeeded)

	lacks(t, string(w.Model.Requests()[0].Body), "the sub guide")
	for guide, want := range map[string]int{"the top guide": 1, "the sub guide": 1, "the other guide": 0} {
		expect.Equal(t, guide, strings.Count(w.lastHeard(), guide), want)
	}
}

func TestGuideIsKeptFromAHermeticRunAndFromOneThatMayNotReadIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.Put("AGENTS.md", "the guide")
	hermetic := w.InWorkspace("go")
	hermetic.Hermetic = true
	denied := w.InWorkspace("go")
	denied.Tools.Deny = []string{"read_file(AGENTS.md)"}
	for _, request := range []agent.Request{hermetic, denied} {
		w.Run(request, agent.Succeeded)
		expect.Equal(t, "the conversation", w.lastHeard(), "go")
	}
}
