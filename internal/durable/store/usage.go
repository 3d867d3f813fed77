package store

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/policy"
)

const (
	day = 24 * time.Hour
	// usageShards is how many rows a tenant's total for one day and model is spread over.
	usageShards = 8

	usageAmounts = `prompt_tokens, completion_tokens, cached_tokens, reasoning_tokens, cache_write_tokens, cost,
		model_calls, unknown_calls, unpriced_calls, tool_calls, sandbox_seconds`
)

// Charge adds to a run's usage, and to the ledger that outlives the run. The usage is of one model
// at most. The caller stores the run.
func (tx *Tx) Charge(r *Run, u agent.Usage) {
	r.Usage = policy.Sum(r.Usage, u)
	tx.Book(r, u)
}

// Book is [Tx.Charge] for what the run's usage has already.
func (tx *Tx) Book(r *Run, u agent.Usage) {
	r.Charges++
	now := tx.Now()
	amounts := []any{
		u.PromptTokens, u.CompletionTokens, u.CachedTokens, u.ReasoningTokens, u.CacheWriteTokens, costOf(u),
		u.ModelCalls, u.UnknownCalls, u.UnpricedCalls, u.ToolCalls, u.SandboxSeconds,
	}
	tx.exec(`INSERT INTO usage (run_key, seq, tenant, charged, model, `+usageAmounts+`)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)`,
		slices.Concat([]any{r.Key, r.Charges, r.Scope.Tenant, millis(now), modelOf(u)}, amounts)...)

	shard := crc32.ChecksumIEEE([]byte(r.Key)) % usageShards
	tx.exec(`INSERT INTO daily_usage AS total (tenant, charged, model, shard, `+usageAmounts+`)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
		ON CONFLICT (tenant, charged, model, shard) DO UPDATE SET
			prompt_tokens = total.prompt_tokens + excluded.prompt_tokens,
			completion_tokens = total.completion_tokens + excluded.completion_tokens,
			cached_tokens = total.cached_tokens + excluded.cached_tokens,
			reasoning_tokens = total.reasoning_tokens + excluded.reasoning_tokens,
			cache_write_tokens = total.cache_write_tokens + excluded.cache_write_tokens,
			cost = total.cost + excluded.cost,
			model_calls = total.model_calls + excluded.model_calls,
			unknown_calls = total.unknown_calls + excluded.unknown_calls,
			unpriced_calls = total.unpriced_calls + excluded.unpriced_calls,
			tool_calls = total.tool_calls + excluded.tool_calls,
			sandbox_seconds = total.sandbox_seconds + excluded.sandbox_seconds`,
		slices.Concat([]any{r.Scope.Tenant, millis(now.Truncate(day)), modelOf(u), shard}, amounts)...)
}

func modelOf(u agent.Usage) string {
	for model := range u.ByModel {
		return model
	}
	return ""
}

func costOf(u agent.Usage) int64 { return int64(policy.Dollars(u.CostUSD)) }

// Spending returns what a tenant has been charged in the calendar month, in UTC, of a time.
func (tx *Tx) Spending(tenant string, in time.Time) policy.Money {
	year, month, _ := in.UTC().Date()
	from := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	return scalar[policy.Money](tx, `SELECT CAST(COALESCE(SUM(cost), 0) AS BIGINT) FROM daily_usage WHERE tenant = $1 AND charged >= $2 AND charged < $3`,
		tenant, millis(from), millis(from.AddDate(0, 1, 0)))
}

// DayUsage is what a tenant was charged for one model, or for none, on one day in UTC.
type DayUsage struct {
	Tenant string
	Day    time.Time
	Usage  agent.Usage
}

// UsageByDay sums the ledger from one time up to another: a tenant's, or with nil all. Whole days
// come from their totals, so the cost does not depend on the number of runs.
func (tx *Tx) UsageByDay(tenant *string, from, to time.Time) []DayUsage {
	firstWhole := from.Add(day - 1).Truncate(day)
	endOfWhole := to.Truncate(day)
	if !firstWhole.Before(endOfWhole) {
		return tx.sumUsage("usage", tenant, from, to)
	}
	return slices.Concat(
		tx.sumUsage("usage", tenant, from, firstWhole),
		tx.sumUsage("daily_usage", tenant, firstWhole, endOfWhole),
		tx.sumUsage("usage", tenant, endOfWhole, to),
	)
}

func (tx *Tx) sumUsage(table string, tenant *string, from, to time.Time) []DayUsage {
	query := `SELECT tenant, charged - charged % 86400000, model,
		CAST(SUM(prompt_tokens) AS BIGINT), CAST(SUM(completion_tokens) AS BIGINT), CAST(SUM(cached_tokens) AS BIGINT),
		CAST(SUM(reasoning_tokens) AS BIGINT), CAST(SUM(cache_write_tokens) AS BIGINT), CAST(SUM(cost) AS BIGINT),
		CAST(SUM(model_calls) AS BIGINT), CAST(SUM(unknown_calls) AS BIGINT), CAST(SUM(unpriced_calls) AS BIGINT),
		CAST(SUM(tool_calls) AS BIGINT), CAST(SUM(sandbox_seconds) AS BIGINT)
		FROM ` + table + ` WHERE charged >= $1 AND charged < $2`
	args := []any{from.UnixMilli(), to.UnixMilli()}
	if tenant != nil {
		query += ` AND tenant = $3`
		args = append(args, *tenant)
	}
	type sum struct {
		tenant, model string
		day           int64
		cost          policy.Money
		usage         agent.Usage
	}
	fields := func(s *sum) []any {
		u := &s.usage
		return []any{
			&s.tenant, &s.day, &s.model,
			&u.PromptTokens, &u.CompletionTokens, &u.CachedTokens, &u.ReasoningTokens, &u.CacheWriteTokens, &s.cost,
			&u.ModelCalls, &u.UnknownCalls, &u.UnpricedCalls, &u.ToolCalls, &u.SandboxSeconds,
		}
	}
	var days []DayUsage
	for _, s := range rows(tx, fields, query+` GROUP BY 1, 2, 3`, args...) {
		s.usage.CostUSD = s.cost.Dollars()
		if s.model != "" {
			s.usage.ByModel = map[string]agent.Tokens{s.model: s.usage.Tokens}
		}
		days = append(days, DayUsage{Tenant: s.tenant, Day: time.UnixMilli(s.day).UTC(), Usage: s.usage})
	}
	return days
}
