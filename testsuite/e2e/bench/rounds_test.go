package bench

import (
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// contenders returns reckon and the baselines, on one server and one model.
func contenders(b *testing.B, j job) (*testsuite.Harness, *baseline, func() string) {
	models := map[string]worker.Model{"default": j.serve(b, func(int) {})}
	h := rig.InProcess(b, nil, worker.Options{Tools: tools, Config: worker.Config{Models: models}})
	return h, newBaseline(b, h), func() string {
		result := h.Run(j.request())
		if result.Outcome != agent.Succeeded || result.Usage.ToolCalls != j.Rounds {
			b.Errorf("the run ended %s (%v) after %d of %d rounds", result.Outcome, result.Error, result.Usage.ToolCalls, j.Rounds)
		}
		return result.RunID
	}
}

func BenchmarkTrivialRound(b *testing.B) {
	for class, tool := range map[string]string{"read": "look", "effect": "act"} {
		b.Run(class, func(b *testing.B) {
			j := job{Tool: tool, Rounds: 50}
			_, base, reckon := contenders(b, j)
			times := race(5, func() { reckon() }, func() { base.run(false) })
			b.ReportMetric(milliseconds(times[0])/float64(j.Rounds), "ms/round")
			b.ReportMetric(milliseconds(times[1])/float64(j.Rounds), "bare-ms/round")
			b.ReportMetric(times[0].Seconds()/times[1].Seconds(), "x-bare")
		})
	}
}

func BenchmarkFiftyRunsAtOnce(b *testing.B) {
	const runs = 50
	j := job{Tool: "act", Rounds: 20}
	_, base, reckon := contenders(b, j)
	together := func(run func()) func() {
		return func() {
			var all sync.WaitGroup
			for range runs {
				all.Go(run)
			}
			all.Wait()
		}
	}
	times := race(1, together(func() { reckon() }), together(func() { base.run(false) }))
	b.ReportMetric(float64(runs*j.Rounds)/times[0].Seconds(), "rounds/s")
	b.ReportMetric(float64(runs*j.Rounds)/times[1].Seconds(), "bare-rounds/s")
	b.ReportMetric(times[1].Seconds()/times[0].Seconds(), "x-bare")
}

func BenchmarkHundredRoundsOf8KiB(b *testing.B) {
	j := job{Tool: "look", Rounds: 100, Size: 8 << 10}
	h, base, reckon := contenders(b, j)
	var id string
	times := race(3, func() { id = reckon() }, func() { base.run(true) })
	described, err := h.Temporal.DescribeWorkflowExecution(b.Context(), id, "")
	if err != nil {
		b.Fatal(err)
	}
	history := described.GetWorkflowExecutionInfo()
	b.ReportMetric(times[0].Seconds(), "s")
	b.ReportMetric(times[1].Seconds(), "naive-s")
	b.ReportMetric(times[0].Seconds()/times[1].Seconds(), "x-naive")
	b.ReportMetric(float64(history.GetHistoryLength())/float64(j.Rounds), "events/round")
	b.ReportMetric(float64(history.GetHistorySizeBytes())/float64(j.Rounds), "history-B/round")
}
