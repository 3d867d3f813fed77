package loop

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/worker"
)

// priced makes each token of input cost half a dollar, and each of output a dollar.
var priced = profile("default", worker.Model{Price: &worker.Price{Input: 1e6 / 2, Output: 1e6}})

// spender makes a call in each reply, which the provider says costs a dollar.
func spender(r testsuite.ModelRequest) testsuite.Reply {
	return testsuite.Reply{CostUSD: 1}.And("page", page{r.Turn(), 10})
}

func TestCostIsTheProvidersFigureOrElseFollowsFromThePrice(t *testing.T) {
	w := setUp(t, inOrder(testsuite.Reply{Text: "a", CostUSD: 0.25}, testsuite.Reply{Text: "b", Reasoning: "a long line of thought"}),
		priced, profile("unpriced", worker.Model{}))
	told := w.succeed(agent.Request{Prompt: "go"}).Usage
	counted := w.succeed(agent.Request{Prompt: "go"}).Usage
	unknown := w.succeed(agent.Request{Prompt: "go", Model: "unpriced"}).Usage
	if want := float64(counted.PromptTokens)/2 + float64(counted.CompletionTokens); told.CostUSD != 0.25 || counted.CostUSD != want {
		t.Errorf("the costs are %v and %v, want 0.25 and %v", told.CostUSD, counted.CostUSD, want)
	}
	if unknown.CostUSD != 0 || unknown.UnpricedCalls != 1 || counted.UnpricedCalls != 0 {
		t.Errorf("without a price the usage is %+v", unknown)
	}
	var ledger float64
	for total, err := range w.Client.Usage(w.ctx, agent.UsageFilter{}) {
		must(t, err)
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
	}, priced, tools(pages()))
	result := w.run(agent.Request{Prompt: "go", Roles: []agent.Role{{Name: "helper", Tools: []string{"page"}}}, Budget: agent.Budget{MaxCostUSD: new(9.0)}})
	wantFailure(t, result, agent.CodeBudgetExceeded, "max_cost_usd")
	wantText(t, conversation(w.last()), "max_cost_usd")
	w.wantRequests(9)
	if result.Usage.CostUSD != 9 {
		t.Errorf("the run cost $%v", result.Usage.CostUSD)
	}
}

func TestOutputOfABrokenStreamIsCharged(t *testing.T) {
	broken := testsuite.Reply{Text: strings.Repeat("word ", 8000), Cut: true}
	w := setUp(t, always(broken), profile("default", worker.Model{Price: &worker.Price{Input: 1, Output: 15}}))
	wantFailure(t, w.run(agent.Request{Prompt: "go", Budget: agent.Budget{MaxCostUSD: new(0.05)}}), agent.CodeBudgetExceeded, "max_cost_usd")
	w.wantRequests(1)
}

func TestCapOnAModelWithoutAPriceIsUnenforceable(t *testing.T) {
	price := &worker.Price{Input: 1, Output: 1}
	w := setUp(t, always(testsuite.Say("ok")), priced, profile("free", worker.Model{}),
		profile("falling", worker.Model{Price: price, Fallback: []string{"free"}}),
		profile("summing", worker.Model{Price: price, SummaryModel: "free"}),
		func(s *settings) { s.Config.Tenants = map[string]worker.Tenant{"acme": {MonthlyCostUSD: new(5.0)}} })
	capped := agent.Budget{MaxCostUSD: new(1.0)}
	for _, request := range []agent.Request{
		{Model: "free", Budget: capped},
		{Model: "falling", Budget: capped},
		{Model: "summing", Budget: capped},
		{Roles: []agent.Role{{Name: "helper", Model: "free"}}, Budget: capped},
		{Model: "free", Scope: agent.Scope{Tenant: "acme"}},
	} {
		request.Prompt = "go"
		wantFailure(t, w.run(request), agent.CodeUnenforceable, "models.free.price")
	}
	w.wantRequests(0)
}

func TestMonthlyLimitStopsOnlyItsTenant(t *testing.T) {
	w := setUp(t, spender, priced, tools(pages()), func(s *settings) {
		s.Config.Tenants = map[string]worker.Tenant{"acme": {MonthlyCostUSD: new(3.0)}, "*": {MonthlyCostUSD: new(1.0)}}
	})
	asked := 0
	for _, c := range []struct {
		tenant string
		calls  int
	}{{"acme", 3}, {"acme", 0}, {"other", 1}, {"third", 1}} {
		wantFailure(t, w.run(agent.Request{Prompt: "go", Scope: agent.Scope{Tenant: c.tenant}}), agent.CodeBudgetExceeded, "monthly_cost_usd")
		asked += c.calls
		w.wantRequests(asked)
	}
}
