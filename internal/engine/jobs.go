package engine

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/commands"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/job"
)

// maxJobNews is how much of a job's result a message to the model holds.
const maxJobNews = 4 << 10

// collectJobs records the run's background jobs that have ended, and announces them to the
// model. With stop it ends them first, and announces nothing. A job that is lost, or will not
// stop, becomes an open effect.
func (r *run) collectJobs(ctx context.Context, at site, stop bool) error {
	running, err := store.Get(ctx, r.Store, func(tx *store.Tx) []store.Job { return tx.RunningJobs(r.plan.Session) })
	if err != nil {
		return err
	}
	look := at.jobs.Settle
	if stop {
		look = at.jobs.Stop
	}
	for _, j := range running {
		// A job that cannot be seen stays on the list, and is in doubt when the run ends.
		status, err := look(ctx, j.ID)
		if err != nil || j.RunKey != r.key || status.State == job.Running && !stop {
			continue
		}
		if err := r.recordJob(ctx, j, status, !stop); err != nil {
			return err
		}
	}
	return nil
}

// recordJob takes a job off the list of those that are running.
func (r *run) recordJob(ctx context.Context, j store.Job, status job.Status, announce bool) error {
	report := r.journal.Clean(commands.Report(status))
	report.JobEnded = j.ID
	return r.Store.Write(ctx, func(tx *store.Tx) error {
		record, _ := tx.LockRun(r.key)
		listed := slices.Contains(tx.RunningJobs(j.Session), j)
		if status.State != job.Exited {
			if listed {
				doubtJob(tx, record, j, doubtAbout(status))
			}
			return nil
		}
		if announce && listed {
			tx.Tell(r.key, "job "+j.ID, chat.Message{Role: chat.User, Text: "Background job " + j.ID + " has finished:\n" + text.Ends(report.Text, maxJobNews)})
		}
		tx.Observe(record, report)
		return nil
	})
}

func doubtAbout(status job.Status) string {
	if status.State == job.Running && status.Trouble == "" {
		return store.JobNotStopped
	}
	return commands.Note(status)
}

// doubtJobs hands the jobs of a run that is ending to the journal, since none is proven to be over.
func (s *state) doubtJobs() {
	for _, j := range s.RunningJobs(s.run.Session) {
		doubtJob(s.Tx, s.run, j, store.JobNotStopped)
	}
}

// doubtJob makes a job an open effect. From there a worker stops it if it can, and a person
// decides if not.
func doubtJob(tx *store.Tx, run store.Run, j store.Job, doubt string) {
	call := wire.Call{
		Step: run.Step, Kind: wire.KindJob, Index: int(crc32.ChecksumIEEE([]byte(j.ID)) >> 1),
		Tool: "background job", Class: agent.ClassEffect, InWorkspace: true, Summary: "background job " + j.ID,
	}
	e := store.Effect{
		ID: call.ID(j.RunKey), RunKey: j.RunKey, RunID: run.ID, Session: j.Session, Call: call, Tool: call.Tool,
		Arguments: mustJSON(j.ID), Intent: mustJSON(j.ID), Host: j.Host, Started: time.Now(), Doubt: doubt,
	}
	e.Move(store.Claimed, doubt)
	tx.PutEffect(e)
	tx.Observe(run, tools.Result{JobEnded: j.ID})
}

// jobsInDoubt returns the calls that stand for the run's jobs whose outcome is unknown. Each has
// an open effect, so dispatching it parks the run as any lost call does.
func (r *run) jobsInDoubt(ctx context.Context) ([]wire.Call, error) {
	if !r.plan.hasWorkspace() {
		return nil, nil
	}
	return store.Get(ctx, r.Store, func(tx *store.Tx) (calls []wire.Call) {
		for _, e := range tx.OpenEffects(r.plan.Session) {
			if e.Call.Kind == wire.KindJob && e.RunKey == r.key {
				calls = append(calls, e.Call)
			}
		}
		return calls
	})
}

// stopJobs ends the run's jobs, and returns the calls for those whose outcome stays unknown.
func (r *run) stopJobs(ctx context.Context, at site) ([]wire.Call, error) {
	if err := r.collectJobs(ctx, at, true); err != nil {
		return nil, err
	}
	return r.jobsInDoubt(ctx)
}

// nextJobInDoubt returns the call that must follow one that has its result, or nil. If the one
// that has finished stood for a job, the model is first told what became of that.
func (r *run) nextJobInDoubt(ctx context.Context, finished wire.Call, result tools.Result) (*wire.Call, error) {
	if finished.Kind == wire.KindJob {
		err := r.change(ctx, func(s *state) error {
			s.tell(finished.Summary, "The outcome of "+finished.Summary+" was unknown, and has been settled:\n"+text.Ends(result.Text, maxJobNews))
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	calls, err := r.jobsInDoubt(ctx)
	if len(calls) == 0 {
		return nil, err
	}
	return &calls[0], err
}

// endJob settles a job that is in doubt, by stopping it.
func endJob() tools.Tool {
	return tools.Tool{Probe: func(ctx context.Context, call tools.Call, intent json.RawMessage) (tools.Finding, error) {
		var id string
		if err := json.Unmarshal(intent, &id); err != nil {
			return tools.Finding{}, err
		}
		status, err := call.Jobs.Stop(ctx, id)
		if err != nil {
			return tools.Finding{}, err
		}
		return commands.Finding(status), nil
	}}
}

// mayYetReport reports whether an open effect is a command whose result may still turn up, so
// that it is worth probing again. One that a probe could not reach may be running until its
// deadline, and a supervisor holds a result for as long as its disk is full.
func (e *Engine) mayYetReport(ctx context.Context, open store.Effect) bool {
	ofTheRun := slices.Contains([]wire.Kind{wire.KindSetup, wire.KindCheck, wire.KindJob}, open.Call.Kind)
	if !ofTheRun && !slices.Contains(commandTools, open.Tool) {
		return false
	}
	if time.Now().Before(open.Deadline.Add(effect.Grace + time.Minute)) {
		return true
	}
	alive, _ := e.journal.Alive(ctx, open, e.probe(open, false))
	return alive
}
