package jobs_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/jobs"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/testsuite"
)

func TestMain(m *testing.M) { coretest.Main(m) }

// seen is a runner that shows jobs as a test says, and cannot reach any other.
type seen struct {
	job.Runner
	statuses map[string]job.Status
	stopped  []string
}

func (s *seen) Settle(_ context.Context, id string) (job.Status, error) {
	status, known := s.statuses[id]
	if !known {
		return status, errors.New("out of reach")
	}
	return status, nil
}

func (s *seen) Stop(ctx context.Context, id string) (job.Status, error) {
	s.stopped = append(s.stopped, id)
	return s.Settle(ctx, id)
}

// busy is a run that has started some jobs, and waits for a person.
type busy struct {
	t      *testing.T
	worker *coretest.Worker
	run    *coretest.Run
	handle *run.Run
	// ids are the jobs', in the order of their start.
	ids []string
}

// untilGo is a command that runs until the file "go" exists.
const untilGo = "until [ -e go ]; do sleep 0.05; done; echo finished; exit 3"

func startJobs(t *testing.T, count int) *busy {
	t.Helper()
	var starts testsuite.Reply
	for range count {
		starts = starts.And("run_command", calltest.Args{"command": untilGo, "background": true})
	}
	w := calltest.Scripted(t, engine.Options{}, starts, calltest.Question)
	b := &busy{t: t, worker: w, run: w.Start(w.InWorkspace("work"))}
	b.run.Await(agent.PendingQuestion)
	for _, told := range calltest.Told(t, w, slices.Repeat([]string{"job_id: "}, count)...) {
		b.ids = append(b.ids, strings.Fields(told)[1])
	}
	var err error
	b.handle, err = w.Engine.Runs.Visit(t.Context(), b.run.Key)
	calltest.Check(t, err)
	t.Cleanup(func() {
		for _, id := range b.ids {
			b.ask(job.Runner.Stop, id)
		}
	})
	return b
}

// ask puts a question to the real runner, and records nothing.
func (b *busy) ask(question func(job.Runner, context.Context, string) (job.Status, error), id string) (status job.Status) {
	b.t.Helper()
	ctx := context.WithoutCancel(b.t.Context())
	calltest.Check(b.t, b.handle.AtSite(ctx, func(at site.Site) (err error) {
		status, err = question(at, ctx, id)
		return err
	}))
	return status
}

// showing returns a runner that shows the first jobs with the given statuses.
func (b *busy) showing(statuses ...job.Status) *seen {
	runner := &seen{statuses: map[string]job.Status{}}
	for i, status := range statuses {
		runner.statuses[b.ids[i]] = status
	}
	return runner
}

func (b *busy) wantListed(want ...string) {
	b.t.Helper()
	var got []string
	b.worker.Read(func(tx *store.Tx) {
		for _, running := range tx.RunningJobs(b.handle.Plan.Session) {
			got = append(got, running.ID)
		}
	})
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		b.t.Errorf("the running jobs are %q, want %q", got, want)
	}
}

// news returns what the model is yet to be told.
func (b *busy) news() (all string) {
	b.worker.Read(func(tx *store.Tx) {
		for _, message := range tx.Untold(b.run.Key) {
			all += message.Text
		}
	})
	return all
}

func (b *busy) inDoubt() []wire.Call {
	b.t.Helper()
	calls, err := jobs.InDoubt(b.t.Context(), b.handle)
	calltest.Check(b.t, err)
	return calls
}

func (b *busy) record() (record store.Run) {
	b.worker.Read(func(tx *store.Tx) { record = tx.Run(b.run.Key) })
	return record
}

func TestJobThatHasEndedIsAnnouncedOnce(t *testing.T) {
	t.Parallel()
	b := startJobs(t, 1)
	runner := b.showing(job.Status{State: job.Exited, Output: "built", ExitStatus: 3})
	for range 2 {
		calltest.Check(t, jobs.Collect(t.Context(), b.handle, runner))
	}
	b.wantListed()
	calltest.Answer(t, b.run, "yes")
	b.run.End(agent.Succeeded)
	body := string(b.worker.LastRequest().Body)
	calltest.Contains(t, "the model's request", body, b.ids[0]+" has finished", "built", "exit status 3")
	if n := strings.Count(body, "has finished:"); n != 1 {
		t.Errorf("the model was told %d times", n)
	}
}

func TestJobThatRunsOrCannotBeSeenIsLeftAlone(t *testing.T) {
	t.Parallel()
	b := startJobs(t, 2)
	runner := b.showing(job.Status{State: job.Running})
	calltest.Check(t, jobs.Collect(t.Context(), b.handle, runner))
	b.wantListed(b.ids...)
	if b.news() != "" || len(b.inDoubt()) > 0 || len(runner.stopped) > 0 {
		t.Errorf("the news is %q, in doubt are %+v, and stopped %q", b.news(), b.inDoubt(), runner.stopped)
	}
}

func TestJobOutOfReachDoesNotHideTheEndOfAnother(t *testing.T) {
	t.Parallel()
	b := startJobs(t, 2)
	runner := &seen{statuses: map[string]job.Status{b.ids[1]: {State: job.Exited}}}
	calltest.Check(t, jobs.Collect(t.Context(), b.handle, runner))
	b.wantListed(b.ids[0])
	calltest.Contains(t, "the news", b.news(), b.ids[1])
}

func TestLongOutputIsAnnouncedByItsEnds(t *testing.T) {
	t.Parallel()
	b := startJobs(t, 1)
	output := "first line\n" + strings.Repeat("noise\n", 3000) + "last line\n"
	calltest.Check(t, jobs.Collect(t.Context(), b.handle, b.showing(job.Status{State: job.Exited, Output: output})))
	calltest.Contains(t, "the news", b.news(), "first line", "last line")
	if size := len(b.news()); size > 5<<10 {
		t.Errorf("the news has %d bytes", size)
	}
}

func TestStopRecordsAnEndAndAnnouncesNothing(t *testing.T) {
	t.Parallel()
	b := startJobs(t, 1)
	runner := b.showing(job.Status{State: job.Exited, Stopped: true})
	calltest.Check(t, jobs.Stop(t.Context(), b.handle, runner))
	b.wantListed()
	if !slices.Equal(runner.stopped, b.ids) || b.news() != "" || len(b.inDoubt()) > 0 {
		t.Errorf("stopped are %q, the news is %q, and in doubt are %+v", runner.stopped, b.news(), b.inDoubt())
	}
}

func TestJobWithoutAProvenEndIsInDoubt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		look   func(context.Context, *run.Run, job.Runner) error
		status job.Status
		reason string
	}{
		"its supervisor died": {jobs.Collect, job.Status{State: job.Lost}, "supervisor died"},
		"its record is gone":  {jobs.Collect, job.Status{State: job.Lost, Trouble: job.RecordMissing}, "is missing"},
		"it will not stop":    {jobs.Stop, job.Status{State: job.Running}, "not proven to have stopped"},
		"its disk is full":    {jobs.Stop, job.Status{State: job.Running, Trouble: job.ResultUnwritten}, "full or failing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := startJobs(t, 1)
			for range 2 {
				calltest.Check(t, c.look(t.Context(), b.handle, b.showing(c.status)))
			}
			b.wantListed()
			calls := b.inDoubt()
			if len(calls) != 1 || b.news() != "" {
				t.Fatalf("in doubt are %+v, and the news is %q", calls, b.news())
			}
			var pending agent.Pending
			b.worker.Read(func(tx *store.Tx) { pending = tx.Effect(calls[0].ID(b.run.Key)).Pending() })
			calltest.Contains(t, "the reason", pending.Reason, c.reason)
		})
	}
}

func TestJobInDoubtIsStoppedAndSettledBeforeTheModelGoesOn(t *testing.T) {
	t.Parallel()
	b := startJobs(t, 2)
	lost := job.Status{State: job.Lost}
	calltest.Check(t, jobs.Collect(t.Context(), b.handle, b.showing(lost, lost)))
	calltest.Answer(t, b.run, "yes")
	if result := b.run.End(agent.Succeeded); len(result.Unresolved) > 0 {
		t.Errorf("unresolved: %+v", result.Unresolved)
	}
	if n := strings.Count(string(b.worker.Model.Requests()[2].Body), "was unknown, and has been settled"); n != 2 {
		t.Errorf("the model's next request tells of %d jobs", n)
	}
	for _, id := range b.ids {
		if status := b.ask(job.Runner.Settle, id); !status.Stopped {
			t.Errorf("job %s is %+v", id, status)
		}
	}
}

func TestSweepCollectsTheJobOfARunThatWaits(t *testing.T) {
	t.Parallel()
	b := startJobs(t, 1)
	calltest.Check(t, jobs.Sweep(t.Context(), b.worker.Engine.Runs, b.record()))
	b.wantListed(b.ids...)
	b.worker.Put("go", "")
	b.ask(job.Runner.Wait, b.ids[0])
	calltest.Check(t, jobs.Sweep(t.Context(), b.worker.Engine.Runs, b.record()))
	calltest.Contains(t, "the news", b.news(), "finished\n", "exit status 3")
}

func TestNoJobOutlivesItsRun(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*busy){
		"answered": func(b *busy) {
			calltest.Answer(b.t, b.run, "yes")
			b.run.End(agent.Succeeded)
		},
		"canceled": func(b *busy) { calltest.Cancel(b.run) },
		"terminated": func(b *busy) {
			b.run.Terminate()
			b.worker.Sweep()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := startJobs(t, 1)
			end(b)
			if status := b.ask(job.Runner.Settle, b.ids[0]); status.State != job.Exited || !status.Stopped {
				t.Errorf("the job is %+v", status)
			}
			b.wantListed()
			if calls := b.inDoubt(); len(calls) > 0 {
				t.Errorf("in doubt are %+v", calls)
			}
		})
	}
}
