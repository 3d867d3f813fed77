package store

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/policy"
)

func sum(t *testing.T, s *Store, tenant *string, from, to time.Time) agent.Usage {
	t.Helper()
	var total agent.Usage
	for _, charged := range get(t, s, func(tx *Tx) []DayUsage { return tx.UsageByDay(tenant, from, to) }) {
		total = policy.Sum(total, charged.Usage)
	}
	return total
}

func TestEveryAmountOfAChargeComesBack(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	tokens := agent.Tokens{PromptTokens: 1, CompletionTokens: 2, CachedTokens: 3, ReasoningTokens: 4, CacheWriteTokens: 5, CostUSD: 0.000000006}
	charge := agent.Usage{Tokens: tokens, ByModel: map[string]agent.Tokens{"m": tokens}, ModelCalls: 7, UnknownCalls: 8, UnpricedCalls: 9, ToolCalls: 10, SandboxSeconds: 11}
	began := time.Now()
	write(t, s, func(tx *Tx) {
		record := Run{Key: "run", Scope: agent.Scope{Tenant: "acme"}}
		tx.Charge(&record, charge)
		tx.Charge(&record, charge)
	})
	want := policy.Sum(charge, charge)
	wantEqual(t, "from the day's total", sum(t, s, new("acme"), began.Add(-2*day), began.Add(2*day)), want)
	wantEqual(t, "from the charges", sum(t, s, new("acme"), began.Add(-time.Second), time.Now().Add(time.Second)), want)
	wantEqual(t, "another tenant's", sum(t, s, new(""), began.Add(-2*day), began.Add(2*day)), agent.Usage{})
	spent := func(tenant string, in time.Time) policy.Money {
		return get(t, s, func(tx *Tx) policy.Money { return tx.Spending(tenant, in) })
	}
	wantEqual(t, "this month's spending", spent("acme", began), 12)
	wantEqual(t, "a later month's", spent("acme", began.Add(40*day)), 0)
	wantEqual(t, "another tenant's spending", spent("other", began), 0)
}

func TestAnyPeriodSumsExactlyTheChargesInIt(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	// Times fall on quarter days or a millisecond beside them, so that the edges are met.
	someTime := func() int64 { return 1 + (4+random.Int64N(20))*day.Milliseconds()/4 - random.Int64N(3) }
	var times []int64
	var charges []string
	for i := range 60 {
		times = append(times, someTime())
		charges = append(charges, fmt.Sprintf(`('run', %d, 'acme', %d, '{"tool_calls": 1}')`, i, times[i]))
	}
	s := migrated(t, `INSERT INTO charges VALUES `+strings.Join(charges, ", "))
	for range 200 {
		from := someTime()
		to := max(from, someTime())
		want := 0
		for _, charged := range times {
			if from <= charged && charged < to {
				want++
			}
		}
		wantEqual(t, fmt.Sprint("from ", from, " to ", to), sum(t, s, nil, time.UnixMilli(from), time.UnixMilli(to)).ToolCalls, want)
	}
}
