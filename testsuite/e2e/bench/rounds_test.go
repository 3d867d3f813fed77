package bench

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// contenders returns reckon and the baselines, on one server and one model. An empty store is SQLite.
func contenders(b *testing.B, server *rig.Server, store string, j job) (*testsuite.Harness, *baseline, func() string) {
	models := map[string]worker.Model{"default": j.serve(b, func(int) {})}
	h := testsuite.NewHarness(b, server.Address, nil, worker.Options{Tools: tools, Config: worker.Config{Store: store, Models: models}})
	return h, newBaseline(b, h), func() string {
		result := h.Run(j.request())
		if result.Outcome != agent.Succeeded || result.Usage.ToolCalls != j.Rounds {
			b.Errorf("the run ended %s (%v) after %d of %d rounds", result.Outcome, result.Error, result.Usage.ToolCalls, j.Rounds)
		}
		return result.RunID
	}
}

func BenchmarkTrivialRound(b *testing.B) {
	for _, c := range [][2]string{{"read", "look"}, {"effect", "act"}, {"workspace", writeFile}} {
		b.Run(c[0], func(b *testing.B) { measureRounds(b, rig.Shared(b), job{Tool: c[1], Rounds: 50}, 15) })
	}
}

func measureRounds(b *testing.B, server *rig.Server, j job, laps int) {
	_, base, reckon := contenders(b, server, "", j)
	times := race(laps, func() { reckon() }, func() { base.run(false) }, func() { base.execute(base.LoopAhead, false) })
	b.ReportMetric(times[2].Seconds()/times[1].Seconds(), "floor-x-bare")
	b.ReportMetric(milliseconds(times[0])/float64(j.Rounds), "ms/round")
	b.ReportMetric(milliseconds(times[1])/float64(j.Rounds), "bare-ms/round")
	b.ReportMetric(times[0].Seconds()/times[1].Seconds(), "x-bare")
}

func BenchmarkRunsAtOnce(b *testing.B) { measureThroughput(b, func(testing.TB) string { return "" }) }

func measureThroughput(b *testing.B, newStore func(testing.TB) string) {
	for _, runs := range []int{50, 500} {
		b.Run(strconv.Itoa(runs), func(b *testing.B) {
			j := job{Tool: "act", Rounds: 20}
			_, base, reckon := contenders(b, rig.NewServer(b), newStore(b), j)
			together := func(run func()) time.Duration {
				began := time.Now()
				var all sync.WaitGroup
				for range runs {
					all.Go(run)
				}
				all.Wait()
				return time.Since(began)
			}
			reckon() // to warm up
			base.run(false)
			ours := together(func() { reckon() })
			bare := together(func() { base.run(false) })
			b.ReportMetric(float64(runs*j.Rounds)/ours.Seconds(), "rounds/s")
			b.ReportMetric(float64(runs*j.Rounds)/bare.Seconds(), "bare-rounds/s")
			b.ReportMetric(bare.Seconds()/ours.Seconds(), "x-bare")
		})
	}
}

func BenchmarkHundredRoundsOf8KiB(b *testing.B) {
	j := job{Tool: "look", Rounds: 100, Size: 8 << 10}
	h, base, reckon := contenders(b, rig.Shared(b), "", j)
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
