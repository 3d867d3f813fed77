package crash

import (
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// BenchmarkRecovery kills a worker in the middle of a command and restarts it at once. It times
// from the later of the restart and the command's end until the model has the result.
func BenchmarkRecovery(b *testing.B) {
	for _, c := range []struct {
		name     string
		outlasts time.Duration
	}{{"command ends first", 0}, {"command ends 5s later", 5 * time.Second}} {
		b.Run(c.name, func(b *testing.B) {
			var worst time.Duration
			for b.Loop() {
				worst = max(worst, timeRecovery(b, c.outlasts))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(worst.Seconds(), "worst-s")
		})
	}
}

func timeRecovery(b *testing.B, outlasts time.Duration) time.Duration {
	w := worldOn(b, rig.Shared(b))
	told := make(chan time.Time, 1)
	w.respond.Store(new(func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 0 {
			return testsuite.Use("run_command", echoing("x", awaitGate))
		}
		select {
		case told <- time.Now():
		default:
		}
		return done
	}))
	victim := w.Embedded()
	run := w.start()
	w.awaitLine("x")
	victim.Kill()
	from := time.Now()
	if outlasts == 0 {
		w.openGate()
	}
	defer w.Embedded().Kill()
	if outlasts > 0 {
		time.Sleep(outlasts)
		from = time.Now()
		w.openGate()
	}
	rig.Result(b, run, agent.Succeeded)
	w.wantResults(echoed("x"))
	return (<-told).Sub(from)
}

// BenchmarkCancel times from a cancel until the run has ended, with its command proven stopped.
func BenchmarkCancel(b *testing.B) {
	w := worldOn(b, rig.Shared(b))
	w.Embedded()
	var worst time.Duration
	for b.Loop() {
		sleeper := newSleeper()
		w.script(testsuite.Use("run_command", arguments{"command": sleeper.command()}))
		run := w.start()
		sleeper.await(b, true)
		from := time.Now()
		w.check(run.Cancel(b.Context()))
		rig.Result(b, run, agent.Canceled)
		worst = max(worst, time.Since(from))
		sleeper.wantGone(b)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(worst.Seconds(), "worst-s")
}
