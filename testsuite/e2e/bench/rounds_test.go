package bench

import (
	"path/filepath"
	"strconv"
	"sync"
	"testing"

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

func BenchmarkRunsAtOnce(b *testing.B) {
	measureThroughput(b, func(b testing.TB) string { return filepath.Join(b.TempDir(), "store.db") })
}

// measureThroughput gives each contender a server of its own, since a server slows down as it fills.
func measureThroughput(b *testing.B, newStore func(testing.TB) string) {
	j := job{Tool: "act", Rounds: 20}
	for _, c := range []struct{ runs, laps int }{{50, 5}, {500, 1}} {
		b.Run(strconv.Itoa(c.runs), func(b *testing.B) {
			_, _, reckon := contenders(b, rig.NewServer(b), newStore(b), j)
			_, base, _ := contenders(b, rig.NewServer(b), "", j)
			together := func(run func()) func() {
				runs := 1 // to warm up
				return func() {
					var all sync.WaitGroup
					for range runs {
						all.Go(run)
					}
					all.Wait()
					runs = c.runs
				}
			}
			times := race(c.laps, together(func() { reckon() }), together(func() { base.run(false) }))
			b.ReportMetric(float64(c.runs*j.Rounds)/times[0].Seconds(), "rounds/s")
			b.ReportMetric(float64(c.runs*j.Rounds)/times[1].Seconds(), "bare-rounds/s")
			b.ReportMetric(times[1].Seconds()/times[0].Seconds(), "x-bare")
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
