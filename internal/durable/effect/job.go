package effect

import (
	"cmp"
	"hash/crc32"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// DoubtJob makes a background job an open effect, since nothing proves that it is over. From there a
// worker stops it if it can, and a person decides if not. lost says why the job cannot be found. It is
// empty for one that is running, as far as is known.
func DoubtJob(tx *store.Tx, run store.Run, job store.Job, lost string) {
	call := wire.Call{
		Step:        run.Step,
		Kind:        wire.KindJob,
		Index:       int(crc32.ChecksumIEEE([]byte(job.ID)) >> 1),
		Tool:        "background job",
		Class:       agent.ClassEffect,
		InWorkspace: true,
		Summary:     "background job " + job.ID,
	}
	e := store.Effect{
		ID:        call.ID(job.RunKey),
		RunKey:    job.RunKey,
		RunID:     run.ID,
		Session:   job.Session,
		Call:      call,
		Tool:      call.Tool,
		Arguments: plainjson.Must(job.ID),
		Intent:    plainjson.Must(job.ID),
		Host:      job.Host,
		Started:   time.Now(),
		Doubt:     cmp.Or(lost, "it is not proven to have stopped"),
		JobLost:   lost != "",
	}
	tx.MoveEffect(&e, store.Claimed, e.Doubt)
	tx.EndJob(job.ID)
}
