//go:build chaos

package crash

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

var (
	kills = flag.Int("kills", 200, "how often to kill the worker")
	seed  = flag.Uint64("seed", 1, "the seed of the moments at which to kill it")
)

const (
	// lanes is how many runs are under way at once. After a kill most wait for a timeout, and
	// the next kill must find some at work.
	lanes = 12
	// steps is how many lines a run adds, by an edit, a command and a host tool in turn.
	steps = 9
)

// storm is a series of runs, each with a ledger of its own, under a worker that keeps dying.
type storm struct {
	*world
	sleeper sleeper
	// busy has a value when a worker has lately asked the model something.
	busy chan struct{}

	mutex sync.Mutex
	// told is each run's results, by its ledger's directory, which is also its prompt.
	told map[string][]string
}

// tally counts effects by what became of them. One is called off when each of its attempts was
// killed before it could act, and the model was told so.
type tally struct{ once, calledOff, duplicated, misreported int }

func TestRandomKillsRepeatAndLoseNothing(t *testing.T) {
	s := newStorm(t)
	got := s.rage(*kills)
	s.wantNoProcesses()
	t.Logf("%d kills, seed %d: %+v", *kills, *seed, got)
	if got.duplicated > 0 || got.misreported > 0 || got.once == 0 {
		t.Fail()
	}
}

func TestRandomKillsRepeatEffectsWithoutTheClaim(t *testing.T) {
	const enough = 50 // for some kills to be all but sure to land in an effect
	s := newStorm(t)
	s.needCrashPoints()
	s.Env = []string{"RECKON_MUTATION=claim"}
	got := s.rage(enough)
	t.Logf("%d kills, seed %d: %+v", enough, *seed, got)
	if got.duplicated == 0 {
		t.Error("the kills cannot tell a worker that claims its effects from one that does not")
	}
}

func newStorm(t *testing.T) *storm {
	s := &storm{world: worldOn(t, rig.Shared(t)), sleeper: newSleeper(), busy: make(chan struct{}, 1), told: map[string][]string{}}
	s.respond.Store(new(s.reply))
	return s
}

// step is a call that adds a line to a file, and what the model should hear of it.
type step struct {
	call               testsuite.Reply
	file, line, result string
}

// nthStep keeps edits to a ledger of their own, since an edit refuses a file that has changed.
func nthStep(dir string, n int) step {
	line, shared := fmt.Sprint("line", n), ledger{dir}.path()
	switch n % 3 {
	case 0:
		edit := editing(line)
		edit["path"] = "edits/ledger"
		return step{testsuite.Use("edit_file", edit), filepath.Join(dir, "edits", "ledger"), line, "Edited edits/ledger."}
	case 1:
		return step{testsuite.Use("run_command", echoing(line, "sleep 0.2")), shared, line, echoed(line)}
	}
	return step{testsuite.Use("append_provably", entry{Ledger: shared, Line: line}), shared, line, "added " + line}
}

func (s *storm) reply(r testsuite.ModelRequest) testsuite.Reply {
	select {
	case s.busy <- struct{}{}:
	default:
	}
	if r.Turn() == 0 {
		return inBackground(arguments{"command": s.sleeper.command()})
	} else if r.Turn() <= steps {
		return nthStep(r.Prompt(), r.Turn()-1).call
	}
	var results []string
	for _, message := range r.Messages {
		if message.Role == "tool" {
			results = append(results, message.Text)
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.told[r.Prompt()] = results[1:]
	return done
}

// rage kills the worker so many times, and then lets the runs finish.
func (s *storm) rage(kills int) tally {
	calm, subside := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer subside()
	for lane := range lanes {
		running.Go(func() {
			for n := 0; calm.Err() == nil; n++ {
				s.run(calm, filepath.Join(s.Workspace, fmt.Sprint(lane, "-", n)))
			}
		})
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	for range kills {
		worker := s.Embedded()
		rig.Eventually(s.t, "the worker is at work", func() bool { return len(s.busy) > 0 })
		time.Sleep(time.Duration(random.Int64N(int64(500 * time.Millisecond))))
		worker.Kill()
		<-s.busy
	}
	s.Embedded()
	subside()
	running.Wait()
	return s.count()
}

// run sees one run to its end. One that would need a person ends as unknown instead.
func (s *storm) run(calm context.Context, dir string) {
	newLedger(s.t, filepath.Join(dir, "edits"))
	request := newLedger(s.t, dir).request(dir)
	request.OnUnknown, request.Budget.MaxUnknownCalls = agent.Stop, new(1000)
	ctx, giveUp := context.WithCancel(s.t.Context())
	defer giveUp()
	defer context.AfterFunc(calm, func() { time.AfterFunc(rig.Patience, giveUp) })()

	var result agent.Result
	run, err := s.Client.Start(ctx, "", request)
	if err == nil {
		result, err = run.Wait(ctx)
	}
	if err != nil || result.Outcome != agent.Succeeded {
		s.t.Errorf("the run in %s ended %s: %v, %v; unresolved: %+v", dir, result.Outcome, result.Error, err, result.Unresolved)
	}
}

func (s *storm) count() (got tally) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for dir, results := range s.told {
		for n, told := range results {
			step := nthStep(dir, n)
			times := occurrences(step.file, step.line)
			switch {
			case times == 1 && strings.Contains(told, step.result):
				got.once++
				continue
			case times == 0 && strings.Contains(told, "times before it could take effect"):
				got.calledOff++
				continue
			case times > 1:
				got.duplicated++
			default:
				got.misreported++
			}
			s.t.Logf("%s is in %s %d times, and the model was told %q", step.line, step.file, times, told)
		}
	}
	return got
}

// wantNoProcesses looks for the runs' background jobs, and for supervisors by their locks.
func (s *storm) wantNoProcesses() {
	s.sleeper.wantGone(s.t)
	locks, _ := filepath.Glob(filepath.Join(s.Config.DataDir, "jobs", "*", "*", "lock"))
	if len(locks) == 0 {
		s.t.Error("there is no trace of any supervisor")
	}
	for _, path := range locks {
		lock := flock.New(path)
		rig.Eventually(s.t, "the supervisor with "+path+" is gone", func() bool {
			free, _ := lock.TryRLock()
			return free
		})
		s.check(lock.Close())
	}
}
