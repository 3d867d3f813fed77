// Package telemetry reports what a worker does: Prometheus metrics, health endpoints and
// OpenTelemetry spans. None of them carries a prompt, an argument or a result.
package telemetry

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

const maxLabelBytes = 128

// Metrics counts one worker's work. A nil *Metrics counts nothing.
type Metrics struct {
	registry   *prometheus.Registry
	tokens     *prometheus.CounterVec
	cost       *prometheus.CounterVec
	modelCalls *prometheus.HistogramVec
	toolCalls  *prometheus.HistogramVec
	runs       *prometheus.CounterVec
	recovered  *prometheus.CounterVec
	oldestWait atomic.Pointer[func() time.Duration]
}

// NewMetrics returns metrics in a registry of their own, so that a process can hold several.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	m := &Metrics{
		registry: registry,
		tokens: with.NewCounterVec(prometheus.CounterOpts{
			Name: "reckon_model_tokens_total",
			Help: "Tokens billed. Cached and cache_write tokens are part of prompt, and reasoning tokens part of completion.",
		}, []string{"model", "type"}),
		cost: with.NewCounterVec(prometheus.CounterOpts{
			Name: "reckon_model_cost_usd_total",
			Help: "Dollars that the replies cost, as far as providers and prices say.",
		}, []string{"model"}),
		modelCalls: with.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "reckon_model_call_duration_seconds",
			Help:    "Time taken by each attempt at a model call.",
			Buckets: prometheus.ExponentialBuckets(0.25, 2, 12),
		}, []string{"model", "status"}),
		toolCalls: with.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "reckon_tool_call_duration_seconds",
			Help:    "Time taken by each tool call.",
			Buckets: prometheus.ExponentialBuckets(0.005, 4, 10),
		}, []string{"tool", "status"}),
		runs: with.NewCounterVec(prometheus.CounterOpts{
			Name: "reckon_runs_total",
			Help: "Runs that ended.",
		}, []string{"outcome"}),
		recovered: with.NewCounterVec(prometheus.CounterOpts{
			Name: "reckon_effects_recovered_total",
			Help: "Lost effects that were settled, by what settled them.",
		}, []string{"how"}),
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "reckon_oldest_wait_seconds",
		Help: "Age of the oldest wait for a person; 0 if there is none.",
	}, func() float64 {
		if age := m.oldestWait.Load(); age != nil {
			return (*age)().Seconds()
		}
		return 0
	})
	// An alert on increase() misses the first event of a series that did not start at zero.
	for _, outcome := range []agent.Outcome{agent.Succeeded, agent.Failed, agent.Canceled, agent.Unknown} {
		m.runs.WithLabelValues(string(outcome))
	}
	return m
}

// ModelCall counts one attempt at a model call.
func (m *Metrics) ModelCall(model string, tokens agent.Tokens, took time.Duration, ok bool) {
	if m == nil {
		return
	}
	model = label(model)
	m.modelCalls.WithLabelValues(model, status(ok)).Observe(took.Seconds())
	add := func(kind string, count int) {
		// The count is the provider's, and a negative one would panic.
		m.tokens.WithLabelValues(model, kind).Add(float64(max(count, 0)))
	}
	add("prompt", tokens.PromptTokens)
	add("completion", tokens.CompletionTokens)
	add("cached", tokens.CachedTokens)
	add("cache_write", tokens.CacheWriteTokens)
	add("reasoning", tokens.ReasoningTokens)
	m.cost.WithLabelValues(model).Add(max(tokens.CostUSD, 0))
}

// ToolCall counts one call. Each tool name makes a series, so pass only tools that exist.
func (m *Metrics) ToolCall(tool string, failed bool, took time.Duration) {
	if m != nil {
		m.toolCalls.WithLabelValues(label(tool), status(!failed)).Observe(took.Seconds())
	}
}

// RunEnded counts a run's outcome.
func (m *Metrics) RunEnded(outcome agent.Outcome) {
	if m != nil {
		m.runs.WithLabelValues(string(outcome)).Inc()
	}
}

// Recovered counts a lost effect that was settled; how is a word such as "receipt" or "probe".
func (m *Metrics) Recovered(how string) {
	if m != nil {
		m.recovered.WithLabelValues(label(how)).Inc()
	}
}

// OldestWait sets the function that each scrape asks for the age of the oldest wait.
func (m *Metrics) OldestWait(age func() time.Duration) {
	if m != nil {
		m.oldestWait.Store(&age)
	}
}

// label bounds a name and makes it valid UTF-8, without which Prometheus panics.
func label(name string) string {
	return text.Clip(strings.ToValidUTF8(name, "\uFFFD"), maxLabelBytes)
}

func status(ok bool) string {
	if ok {
		return "ok"
	}
	return "error"
}
