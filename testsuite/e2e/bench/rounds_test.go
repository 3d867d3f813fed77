package bench

import (
	"path/filepath"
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
func contenders(b *testing.B, server *rig.Server, store string, j job, onRound func(n int)) (*testsuite.Harness, *baseline, func() string) {
	models := map[string]worker.Model{"default": j.serve(b, onRound)}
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
		b.Run(c[0], func(b *testing.B) { measureRounds(b, rig.Shared(b), job{Tool: c[1], Rounds: 50}, 25) })
	}
}

// lap is one contender's time for a job.
type lap struct {
	// rounds is from the model's first request to its last. whole has the run's start and end too.
	rounds, whole time.Duration
}

// measureRounds compares each lap with bare's of the same minute, since the machine's speed drifts.
func measureRounds(b *testing.B, server *rig.Server, j job, laps int) {
	asked := make(chan time.Time, 2)
	_, base, reckon := contenders(b, server, "", j, func(n int) {
		if n == 0 || n == j.Rounds {
			asked <- time.Now()
		}
	})
	timed := func(run func()) lap {
		began := time.Now()
		run()
		whole := time.Since(began)
		if len(asked) < 2 {
			b.Fatal("a run did not reach its last round")
		}
		first := <-asked
		last := <-asked
		return lap{rounds: last.Sub(first), whole: whole}
	}
	figures := map[string][]float64{}
	for i := range laps + 1 {
		ours := timed(func() { reckon() })
		bare := timed(func() { base.run(false) })
		floor := timed(func() { base.runFloor(false) })
		durable := timed(func() { base.runFloor(true) })
		if i == 0 {
			continue // the warm-up
		}
		for unit, figure := range map[string]float64{
			"ms/round":       milliseconds(ours.rounds) / float64(j.Rounds),
			"bare-ms/round":  milliseconds(bare.rounds) / float64(j.Rounds),
			"x-bare":         ours.rounds.Seconds() / bare.rounds.Seconds(),
			"run-x-bare":     ours.whole.Seconds() / bare.whole.Seconds(),
			"durable-x-bare": durable.rounds.Seconds() / bare.rounds.Seconds(),
			"floor-x-bare":   floor.rounds.Seconds() / bare.rounds.Seconds(),
		} {
			figures[unit] = append(figures[unit], figure)
		}
	}
	for unit, all := range figures {
		b.ReportMetric(median(all), unit)
	}
}

func BenchmarkRunsAtOnce(b *testing.B) {
	measureThroughput(b, func(b testing.TB) string { return filepath.Join(b.TempDir(), "store.db") })
}

// measureThroughput gives each contender a server of its own, since a server slows down as it fills.
func measureThroughput(b *testing.B, newStore func(testing.TB) string) {
	j := job{Tool: "act", Rounds: 20}
	for _, c := range []struct{ runs, laps int }{{50, 5}, {500, 1}} {
		b.Run(strconv.Itoa(c.runs), func(b *testing.B) {
			_, _, reckon := contenders(b, rig.NewServer(b), newStore(b), j, func(int) {})
			_, base, _ := contenders(b, rig.NewServer(b), "", j, func(int) {})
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
	h, base, reckon := contenders(b, rig.Shared(b), "", j, func(int) {})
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
