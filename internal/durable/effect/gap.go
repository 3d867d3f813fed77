package effect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/durable/trail"
	"github.com/reckon/reckon/internal/wire"
)

// Discrepancy is what the store and this host's trail of a session disagree on.
type Discrepancy struct {
	// Forgotten are the claims that the store has lost.
	Forgotten []trail.Entry
	// WorkspaceBehind is set if the data directory, with the session's workspace in it, lacks
	// work that the store has.
	WorkspaceBehind bool
}

// Any reports whether the two disagree.
func (d Discrepancy) Any() bool { return len(d.Forgotten) > 0 || d.WorkspaceBehind }

// Compare holds the store against this host's trail of a session. While they agree it reads only
// the trail's end.
func (j *Journal) Compare(ctx context.Context, session string) (Discrepancy, error) {
	return j.CompareWith(ctx, session, func(*store.Tx) {})
}

// CompareWith is [Journal.Compare], with more to be read on the same trip to the store.
func (j *Journal) CompareWith(ctx context.Context, session string, read func(*store.Tx)) (found Discrepancy, err error) {
	entries, err := j.Trails.Tail(session)
	if err != nil {
		return found, err
	}
	// An entry is written after its claim, and so is read before the store.
	var end store.TrailEnd
	var behind bool
	last := entries[max(len(entries)-1, 0):]
	err = j.Store.Peek(ctx, func(tx *store.Tx) {
		tx.Expect(store.SessionOf(session))
		for _, entry := range last {
			tx.ExpectMarks(entry.Mark)
		}
		read(tx)
		if record, kept := tx.FindSession(session); kept {
			end = record.Trail
		}
		behind = len(forgotten(tx, last)) > 0
	})
	reached := func() bool {
		return end.Host != j.Host || slices.ContainsFunc(entries, func(e trail.Entry) bool { return e.Mark == end.Mark })
	}
	if err != nil || !behind && reached() {
		return found, err
	}
	if entries, err = j.Trails.All(session); err != nil {
		return found, err
	}
	found.WorkspaceBehind = !reached()
	found.Forgotten, err = store.Get(ctx, j.Store, func(tx *store.Tx) []trail.Entry { return forgotten(tx, entries) })
	return found, err
}

func forgotten(tx *store.Tx, entries []trail.Entry) []trail.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e trail.Entry) bool { return !tx.Lacks(e.RunKey, e.Mark) })
}

// RecordGap journals a loss of records as one effect in doubt, of a run whose session is locked,
// and tells the model. Like any open effect it holds the session up until a person decides.
func RecordGap(tx *store.Tx, run store.Run, found Discrepancy) {
	call := wire.Call{Kind: wire.KindGap, Tool: "lost records", Summary: "that the store lost track of"}
	for len(tx.CallEffects(call.ID(run.Key))) > 0 {
		call.Index++
	}
	doubt := found.describe()
	putUnclaimed(tx, run, store.Effect{ID: call.ID(run.Key), Call: call, Doubt: doubt})
	for _, entry := range found.Forgotten {
		tx.WriteOff(entry.Mark)
	}
	if session, kept := tx.FindSession(run.Session); kept && found.WorkspaceBehind {
		session.Trail = store.TrailEnd{}
		tx.PutSession(session)
	}
	tell(tx, run, "This conversation may not show all that was done: "+doubt+". Do not assume that a call which is missing here did not happen, and check before you repeat anything.")
}

func (d Discrepancy) describe() string {
	const listed = 10
	if d.WorkspaceBehind && len(d.Forgotten) == 0 {
		return "the data directory is older than the store, as after a restore, so the workspace may lack changes that were made to it"
	}
	doubt := "the store has lost records, as after a restore or a failover, and calls of which it knows nothing may have taken effect"
	for i, entry := range d.Forgotten {
		if i == listed {
			return doubt + fmt.Sprintf("; and %d more", len(d.Forgotten)-listed)
		}
		doubt += fmt.Sprintf("; run %s started %s at %s", entry.RunID, entry.Summary, entry.Time.UTC().Format(time.RFC3339))
	}
	return doubt
}

// RecordUnproven journals as in doubt an attempt of which the store shows no claim, where that is
// no proof. The run's session must be locked.
func RecordUnproven(tx *store.Tx, run store.Run, silent wire.SilentCall, arguments []byte) {
	id := fmt.Sprintf("%s.unproven%d", silent.Call.ID(run.Key), silent.Attempt)
	if _, known := tx.FindEffect(id); known {
		return
	}
	if edit := tx.Call(silent.Call.ID(run.Key)).Edit; edit.Arguments != "" {
		arguments = []byte(edit.Arguments)
	}
	doubt := "its worker went silent, and the store, which shows no start of it, may have been restored since"
	putUnclaimed(tx, run, store.Effect{ID: id, Call: silent.Call, Arguments: arguments, Doubt: doubt})
}

func putUnclaimed(tx *store.Tx, run store.Run, e store.Effect) {
	e.RunKey = run.Key
	e.RunID = run.ID
	e.Session = run.Session
	e.Tool = e.Call.Tool
	e.Started = time.Now()
	e.Unclaimed = true
	tx.MoveEffect(&e, store.InDoubt, e.Doubt)
	tx.Emit(run, agent.EventPending, agent.EventData{Pending: new(e.Pending())})
}
