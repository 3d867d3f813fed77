package turn_test

import (
	"context"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
)

// priced makes each token of input cost half a dollar, and each of output a dollar.
var priced = coretest.WithProfile("default", llm.Profile{Price: &llm.Price{Input: 1e6 / 2, Output: 1e6}})

// spender makes a call in each reply, which the provider says costs a dollar.
func spender(r testsuite.ModelRequest) testsuite.Reply {
	return testsuite.Reply{CostUSD: 1}.And("page", page{r.Turn(), 10})
}

func TestCostIsTheProvidersFigureOrElseFollowsFromThePrice(t *testing.T) {
	w := setUp(t, coretest.InOrder(testsuite.Reply{Text: "a", CostUSD: 0.25}, testsuite.Reply{Text: "b", Reasoning: "a long line of thought"}),
		priced, coretest.WithProfile("unpriced", llm.Profile{}))
	told := w.Succeed(agent.Request{Prompt: "go"}).Usage
	counted := w.Succeed(agent.Request{Prompt: "go"}).Usage
	unknown := w.Succeed(agent.Request{Prompt: "go", Model: "unpriced"}).Usage
	if want := float64(counted.PromptTokens)/2 + float64(counted.CompletionTokens); told.CostUSD != 0.25 || counted.CostUSD != want {
		t.Errorf("the costs are %v and %v, want 0.25 and %v", told.CostUSD, counted.CostUSD, want)
	}
	if unknown.CostUSD != 0 || unknown.UnpricedCalls != 1 || counted.UnpricedCalls != 0 {
		t.Errorf("without a price the usage is %+v", unknown)
	}
	var ledger float64
	totals, err := w.Engine.Admin.SumUsage(t.Context(), w.Operator(), wire.UsageInput{})
	expect.NoError(t, err)
	for _, total := range totals.Items {
		ledger += total.Usage.CostUSD
	}
	if ledger != told.CostUSD+counted.CostUSD {
		t.Errorf("the ledger has $%v", ledger)
	}
}

func TestCostCapStopsARunAndIsSharedWithItsChildren(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Prompt() == "go" && r.Turn() == 0 {
			return testsuite.Reply{CostUSD: 1}.And("delegate", args{"role": "helper", "task": "spend"})
		}
		return spender(r)
	}, priced, coretest.WithTools(pages()))
	result := w.Finish(agent.Request{Prompt: "go", Roles: []agent.Role{{Name: "helper", Tools: []string{"page"}}}, Budget: agent.Budget{MaxCostUSD: new(9.0)}})
	coretest.WantFailure(t, result, agent.CodeBudgetExceeded, "max_cost_usd")
	expect.Contains(t, coretest.Conversation(w.LastRequest()), "max_cost_usd")
	w.WantRequests(9)
	if result.Usage.CostUSD != 9 {
		t.Errorf("the run cost $%v", result.Usage.CostUSD)
	}
}

func TestOutputOfABrokenStreamIsCharged(t *testing.T) {
	broken := testsuite.Reply{Text: strings.Repeat("word ", 8000), Cut: true}
	w := setUp(t, coretest.Always(broken), coretest.WithProfile("default", llm.Profile{Price: &llm.Price{Input: 1, Output: 15}}))
	coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "go", Budget: agent.Budget{MaxCostUSD: new(0.05)}}), agent.CodeBudgetExceeded, "max_cost_usd")
	w.WantRequests(1)
}

func TestMonthlyLimitStopsOnlyItsTenant(t *testing.T) {
	w := setUp(t, spender, priced, coretest.WithTools(pages()), func(s *coretest.Settings) {
		s.Config.Tenants = map[string]policy.Tenant{"acme": {MonthlyCostUSD: new(3.0)}, "*": {MonthlyCostUSD: new(1.0)}}
	})
	asked := 0
	for _, c := range []struct {
		tenant string
		calls  int
	}{{"acme", 3}, {"acme", 0}, {"other", 1}, {"third", 1}} {
		coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "go", Scope: agent.Scope{Tenant: c.tenant}}), agent.CodeBudgetExceeded, "monthly_cost_usd")
		asked += c.calls
		w.WantRequests(asked)
	}
}

func TestReplyWithoutCountsIsChargedByEstimate(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Reply{Text: strings.Repeat("word ", 1000), NoUsage: true}), priced)
	usage := w.Succeed(agent.Request{Prompt: strings.Repeat("text ", 4000)}).Usage
	near := func(got, want int) bool { return got > want/2 && got < want*2 }
	if !near(usage.PromptTokens, w.LastRequest().Tokens) || !near(usage.CompletionTokens, 1250) || usage.CostUSD == 0 {
		t.Errorf("a request of %d tokens was charged %+v", w.LastRequest().Tokens, usage)
	}
}

func TestCappedRunStopsOnceItsModelHasLostItsPrice(t *testing.T) {
	w := setUp(t, spender, priced, coretest.WithTools(pages()))
	run := w.Start(agent.Request{Prompt: "go", Budget: agent.Budget{MaxCostUSD: new(100.0)}})
	w.takeStep(run, 1)
	w.Reconfigure("default", func(m *llm.Profile) { m.Price = nil })
	coretest.WantFailure(t, run.End(agent.Failed), agent.CodeUnenforceable, "models.default.price")
	w.WantRequests(1)
}

func TestCallThatIsLostInFlightIsChargedByTheNextAttempt(t *testing.T) {
	lost, lose := context.WithCancel(t.Context())
	defer lose()
	w := setUp(t, func(testsuite.ModelRequest) testsuite.Reply {
		if lost.Err() != nil {
			return testsuite.Say("done")
		}
		lose()
		return testsuite.Reply{Text: "half", Hold: make(chan struct{})}
	})
	run := w.Start(agent.Request{Prompt: "go"})
	context.AfterFunc(lost, w.Engine.Leave)
	if _, err := coretest.Do(run, w.Engine.Asker.AskModel, wire.AskModelInput{Ref: run.Opened.Ref, Step: 1}); err == nil {
		t.Fatal("the attempt outlived its worker")
	}
	w.Restart()
	usage := run.End(agent.Succeeded).Usage
	if usage.UnknownCalls != 1 || usage.ModelCalls != 1 || usage.PromptTokens <= w.LastRequest().Tokens {
		t.Errorf("the usage is %+v", usage)
	}
}
