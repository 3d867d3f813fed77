// Package jobs follows a run's background commands from their start to a proven end. One that is
// lost, or will not stop, becomes an open effect, which parks the run like any other.
package jobs

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/commands"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/job"
)

// maxNews is how much of a job's result a message to the model holds.
const maxNews = 4 << 10

// Collect records the run's jobs that have ended, and announces them to the model.
func Collect(ctx context.Context, r *run.Run, runner job.Runner) error {
	return collect(ctx, r, runner.Settle, false)
}

// Stop ends the run's jobs, records how, and announces nothing.
func Stop(ctx context.Context, r *run.Run, runner job.Runner) error {
	return collect(ctx, r, runner.Stop, true)
}

func collect(ctx context.Context, r *run.Run, look func(context.Context, string) (job.Status, error), stopping bool) error {
	running, err := store.GetOne(ctx, r.Store, func(tx *store.Tx) []store.Job { return tx.RunningJobs(r.Plan.Session) })
	if err != nil {
		return err
	}
	for _, j := range running {
		// A job that cannot be seen stays on the list, and is in doubt when the run ends.
		status, err := look(ctx, j.ID)
		if err != nil || j.RunKey != r.Key || status.State == job.Running && !stopping {
			continue
		}
		if err := record(ctx, r, j, status, !stopping); err != nil {
			return err
		}
	}
	return nil
}

// record takes a job off the list of those that are running.
func record(ctx context.Context, r *run.Run, j store.Job, status job.Status, announce bool) error {
	report := r.Clean(commands.Report(status))
	report.JobEnded = j.ID
	return r.Store.Write(ctx, func(tx *store.Tx) error {
		owner := tx.LockRun(r.Key)
		listed := slices.Contains(tx.RunningJobs(j.Session), j)
		if status.State != job.Exited {
			if listed {
				effect.DoubtJob(tx, owner, j, whyLost(status))
			}
			return nil
		}
		if announce && listed {
			news := "Background job " + j.ID + " has finished:\n" + text.Ends(report.Text, maxNews)
			tx.Tell(r.Key, "job "+j.ID, chat.Message{Role: chat.User, Text: news})
		}
		tx.Observe(owner, report)
		return nil
	})
}

// whyLost is empty for a job that is simply running.
func whyLost(status job.Status) string {
	if status.State == job.Running && status.Trouble == "" {
		return ""
	}
	return commands.Note(status)
}

// InDoubt returns the calls that stand for the run's jobs whose outcome is unknown. Each has an open
// effect, so dispatching it parks the run as any lost call does.
func InDoubt(ctx context.Context, r *run.Run) ([]wire.Call, error) {
	if !r.Plan.HasWorkspace() {
		return nil, nil
	}
	return store.GetOne(ctx, r.Store, func(tx *store.Tx) (calls []wire.Call) {
		for _, e := range tx.OpenEffects(r.Plan.Session) {
			if e.Call.Kind == wire.KindJob && e.RunKey == r.Key {
				calls = append(calls, e.Call)
			}
		}
		return calls
	})
}

// NextInDoubt returns the call that must follow one that has its result, or nil. If the one that
// has finished stood for a job, the model is first told what became of that.
func NextInDoubt(ctx context.Context, r *run.Run, finished wire.Call, result tools.Result) (*wire.Call, error) {
	if finished.Kind == wire.KindJob {
		news := "The outcome of " + finished.Summary + " was unknown, and has been settled:\n" + text.Ends(result.Text, maxNews)
		if err := r.Tell(ctx, finished.Summary, news); err != nil {
			return nil, err
		}
	}
	calls, err := InDoubt(ctx, r)
	if err != nil || len(calls) == 0 {
		return nil, err
	}
	return &calls[0], nil
}

// Chore settles a job that is in doubt, by stopping it. It never acts, and so has only a probe.
func Chore() catalog.Chore {
	tool := tools.Tool{Spec: tools.Spec{InWorkspace: true}, Probe: stopAndReport}
	return catalog.Chore{
		Kind:   wire.KindJob,
		Traits: tools.Traits{Command: true},
		Tool:   func(*run.Run, wire.Call) tools.Tool { return tool },
	}
}

func stopAndReport(ctx context.Context, call tools.Call, intent json.RawMessage) (tools.Finding, error) {
	var id string
	if err := json.Unmarshal(intent, &id); err != nil {
		return tools.Finding{}, err
	}
	status, err := call.Jobs.Stop(ctx, id)
	if err != nil {
		return tools.Finding{}, err
	}
	return commands.Finding(status), nil
}

// Sweep collects the jobs of a run that no task is looking after, and stops them if it has ended.
func Sweep(ctx context.Context, runs *run.Keeper, owner store.Run) error {
	r, err := runs.Visit(ctx, owner.Key)
	if err != nil {
		return err
	}
	return r.AtSite(ctx, func(at site.Site) error {
		if owner.Live() {
			return Collect(ctx, r, at)
		}
		return Stop(ctx, r, at)
	})
}
