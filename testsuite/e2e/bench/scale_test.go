package bench

import (
	"database/sql"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

var longRounds = flag.Int("rounds", 5000, "the length of BenchmarkLongRun")

// sample is the worker at one round of a long run.
type sample struct {
	at             time.Time
	memory, stored float64
}

// BenchmarkLongRun goes through compactions and continue-as-new, and is killed near its end.
func BenchmarkLongRun(b *testing.B) {
	f := rig.NewFleet(b, rig.Shared(b), nil)
	j := job{Tool: "act", Rounds: *longRounds + 20, Size: 8 << 10, Log: filepath.Join(b.TempDir(), "executions")}
	tenth := *longRounds / 10
	var (
		mutex   sync.Mutex
		w       rig.Worker
		samples = map[int]sample{}
		late    = make(chan struct{})
	)
	profile := j.serve(b, func(n int) {
		mutex.Lock()
		defer mutex.Unlock()
		if _, taken := samples[n]; n%(tenth/10) == 0 && n <= *longRounds && !taken {
			samples[n] = sample{at: time.Now(), memory: residentMB(b, w.PID()), stored: storedBytes(b, f.Config.DataDir)}
			if n == *longRounds {
				close(late)
			}
		}
	})
	profile.ContextWindow = 128_000
	f.Config.Models["default"] = profile
	mutex.Lock()
	w = f.Embedded()
	mutex.Unlock()
	run := f.Start(j.request())
	go func() { // a run that fails early must not leave the benchmark waiting
		if result, err := run.Wait(b.Context()); err == nil && result.Outcome != agent.Succeeded {
			b.Errorf("the run ended %s: %v", result.Outcome, result.Error)
			close(late)
		}
	}()
	if <-late; b.Failed() {
		return
	}
	f.Arm("after-receipt")()
	w.Kill()
	f.Embedded()
	rig.Result(b, run, agent.Succeeded)
	if executions := strings.Count(rig.ReadFile(b, j.Log), "\n"); executions != j.Rounds {
		b.Fatalf("%d executions in %d rounds", executions, j.Rounds)
	}

	took := func(from, to int) float64 { return samples[to*tenth].at.Sub(samples[from*tenth].at).Seconds() }
	memory := func(nth int) (mean float64) {
		for i := 1; i <= 10; i++ {
			mean += samples[(nth-1)*tenth+i*tenth/10].memory / 10
		}
		return mean
	}
	b.ReportMetric(took(0, 10)*1000/float64(*longRounds), "ms/round")
	b.ReportMetric(took(9, 10)/took(1, 2), "last/second-tenth-time")
	b.ReportMetric(memory(10)/memory(2), "last/second-tenth-memory")
	b.ReportMetric(memory(10), "worker-MB")
	b.ReportMetric(took(0, 10)/took(0, 1), "x-time-for-10x-rounds")
	b.ReportMetric(samples[10*tenth].stored/samples[tenth].stored, "x-store-for-10x-rounds")
	b.ReportMetric(samples[10*tenth].stored/float64(*longRounds*j.Size), "store/content")
}

// storedBytes counts the pages that are still in the store's log too, which the file's size leaves out.
func storedBytes(b *testing.B, dataDir string) (size float64) {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(dataDir, "store.db")+"?mode=ro")
	if err == nil {
		defer db.Close()
		err = db.QueryRowContext(b.Context(), "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").Scan(&size)
	}
	if err != nil {
		b.Error(err)
	}
	return size
}

func BenchmarkThousandParkedRuns(b *testing.B) {
	measureIdleRuns(b, 1000, testsuite.Use("ask_user", `{"question": "Go on?"}`), 15*time.Second)
}

func BenchmarkTenThousandRunsWaitingForATool(b *testing.B) {
	measureIdleRuns(b, 10_000, testsuite.Use("trace", `{"parcel": 7}`), time.Minute)
}

// measureIdleRuns has so many runs wait on a call, and counts what they then do for a while.
func measureIdleRuns(b *testing.B, howMany int, call testsuite.Reply, while time.Duration) {
	f := rig.NewFleet(b, rig.Shared(b), testsuite.Script(call))
	w := f.Worker()
	request := agent.Request{Prompt: "Ask.", Tools: agent.ToolSet{Only: []string{"ask_user"}, External: []agent.ExternalTool{{Name: "trace"}}}}
	runs := make([]*client.Run, howMany)
	var starting errgroup.Group
	starting.SetLimit(16)
	for i := range runs {
		starting.Go(func() (err error) {
			if runs[i], err = f.Client.Start(b.Context(), "", request); err != nil {
				return err
			}
			for status := (agent.Status{}); err == nil && len(status.Pending) == 0; {
				time.Sleep(300 * time.Millisecond)
				status, err = runs[i].Status(b.Context())
			}
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		b.Fatal(err)
	}
	count := func() (events, activities int) {
		for _, run := range runs {
			described, err := f.Temporal.DescribeWorkflowExecution(b.Context(), run.ID(), "")
			if err != nil {
				b.Fatal(err)
			}
			events, activities = events+int(described.GetWorkflowExecutionInfo().GetHistoryLength()), activities+len(described.GetPendingActivities())
		}
		return events, activities
	}
	before, _ := count()
	time.Sleep(while) // the measurement is that nothing happens in this time
	after, activities := count()
	b.ReportMetric(residentMB(b, w.PID()), "worker-MB")
	b.ReportMetric(float64(activities), "activities-held")
	b.ReportMetric(float64(after-before), "events-added")
	if activities > 0 || after > before {
		b.Errorf("the runs hold %d activities, and added %d events", activities, after-before)
	}
}

// BenchmarkTenTimes compares whole runs, so each includes the fixed cost of a run.
func BenchmarkTenTimes(b *testing.B) {
	compare := func(b *testing.B, respond func(testsuite.ModelRequest) testsuite.Reply, prepare func(root string, times int)) {
		h := rig.InProcess(b, respond, worker.Options{})
		contender := func(times int) func() {
			root := filepath.Join(h.Workspace, fmt.Sprint(times))
			prepare(root, times)
			return func() {
				rig.Result(b, h.Start(agent.Request{Prompt: fmt.Sprint(times), Workspace: &agent.Workspace{Root: root}}), agent.Succeeded)
			}
		}
		times := race(3, contender(1), contender(10))
		b.ReportMetric(milliseconds(times[0]), "small-ms")
		b.ReportMetric(times[1].Seconds()/times[0].Seconds(), "x-time")
	}
	b.Run("files", func(b *testing.B) {
		script := testsuite.Script(testsuite.Use("grep", `{"pattern": "absent"}`).And("run_command", `{"command": "date +%N > changed"}`), testsuite.Say("done"))
		compare(b, script, func(root string, times int) {
			for i := range 1000 * times {
				rig.WriteFile(b, filepath.Join(root, fmt.Sprint(i/100), fmt.Sprint(i)), fmt.Sprintln("file", i))
			}
		})
	})
	b.Run("output", func(b *testing.B) {
		compare(b, func(r testsuite.ModelRequest) testsuite.Reply {
			return testsuite.Script(testsuite.Use("run_command", `{"command": "yes | head -c `+r.Prompt()+`00000000"}`), testsuite.Say("done"))(r)
		}, func(root string, _ int) { rig.WriteFile(b, filepath.Join(root, "file"), "") })
	})
}
