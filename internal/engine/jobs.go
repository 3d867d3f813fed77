package engine

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/chat"
	"github.com/reckon/reckon/internal/job"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/commands"
	"github.com/reckon/reckon/internal/wire"
)

// collectJobs records the run's background jobs that have ended, and announces them to the
// model. With stop it ends them first, and announces nothing.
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
		if err != nil || status.State != job.Exited || j.RunKey != r.key {
			continue
		}
		report := r.journal.Clean(commands.Report(status))
		report.JobEnded = j.ID
		err = r.Store.Write(ctx, func(tx *store.Tx) error {
			record, _ := tx.LockRun(r.key)
			if !stop && slices.Contains(tx.RunningJobs(j.Session), j) {
				tx.Tell(r.key, "job "+j.ID, chat.Message{Role: chat.User, Text: "Background job " + j.ID + " has finished:\n" + text.Ends(report.Text, 4<<10)})
			}
			tx.Observe(record, report)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// doubtJobs hands the jobs that are not proven to be over to the journal. From there a worker
// stops them if it can, and a person decides if not.
func (s *state) doubtJobs() {
	for _, j := range s.RunningJobs(s.run.Session) {
		call := wire.Call{Step: s.run.Step, Kind: wire.KindJob, Index: int(crc32.ChecksumIEEE([]byte(j.ID)) >> 1), Tool: "background job", InWorkspace: true, Summary: "background job " + j.ID}
		e := store.Effect{
			ID: call.ID(j.RunKey), RunKey: j.RunKey, RunID: s.run.ID, Session: j.Session, Call: call, Tool: call.Tool,
			Arguments: mustJSON(j.ID), Intent: mustJSON(j.ID), Host: j.Host, Started: time.Now(), Doubt: "it is not proven to have stopped",
		}
		e.Move(store.Claimed, "the run ended")
		s.PutEffect(e)
		s.Observe(s.run, tools.Result{JobEnded: j.ID})
	}
}

// endJob settles a job that outlived its run, by stopping it.
func endJob() tools.Tool {
	return tools.Tool{Probe: func(ctx context.Context, call tools.Call, intent json.RawMessage) (tools.Finding, error) {
		var id string
		if err := json.Unmarshal(intent, &id); err != nil {
			return tools.Finding{}, err
		}
		status, err := call.Jobs.Stop(ctx, id)
		if err != nil || status.State != job.Exited {
			return tools.Finding{LastOutput: status.Output}, err
		}
		return tools.Finding{Proof: agent.ProofApplied, Result: commands.Report(status)}, nil
	}}
}
