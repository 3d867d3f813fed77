package store

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strings"
	"sync"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/text"
)

// A store can be restored from a backup, or fail over to a replica that lags, and then looks just
// as it did earlier. So each commit for a run inserts a random mark, which Temporal remembers, and
// the next commit begins by looking for it. A counter would not do, since other writers can bring
// a restored store back to the same count.
//
// A mark begins with the store's uptime, which names the time from one start of the database to
// the next. Within one uptime no commit is lost.

// ErrBehind ends a run of which the store has lost records.
var ErrBehind = agent.Errorf(agent.CodeEffectUnknown, "the store or the data directory has lost records of the run, as after a restore, so what the run did is unknown")

// Position follows one activity's commits. A nil one checks nothing, and leaves no marks.
type Position struct {
	given []string

	mutex  sync.Mutex
	latest string
}

// NewPosition starts from the marks that the activity's workflow knows of.
func NewPosition(given []string) *Position { return &Position{given: given} }

// Given returns the marks that the position started from.
func (p *Position) Given() []string {
	if p == nil {
		return nil
	}
	return p.given
}

// Latest returns the mark of the activity's last commit, or "". A store that has that mark has
// all the earlier ones, since the commit looked for them.
func (p *Position) Latest() string {
	if p == nil {
		return ""
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.latest
}

// Marks returns the marks that the store must have.
func (p *Position) Marks() []string {
	if latest := p.Latest(); latest != "" {
		return []string{latest}
	}
	return p.Given()
}

// Lacks reports whether the store has lost any of a run's marks. Those of a run that was deleted
// went with it.
func (tx *Tx) Lacks(key string, marks ...string) bool {
	if crashpoint.Mutated("position") {
		return false
	}
	tx.ExpectMarks(marks...)
	lost := slices.ContainsFunc(marks, func(mark string) bool { return len(tx.lookUp(MarkOf(mark))) == 0 })
	if !lost {
		return false
	}
	_, traced := tx.FindRun(key)
	return !traced || tx.Kept(key)
}

// Advance returns [ErrBehind] if the store has lost a run's position. Otherwise it leaves a mark,
// to which the position moves if the transaction commits.
func (tx *Tx) Advance(key string, p *Position) error {
	if p == nil {
		return nil
	}
	if tx.Lacks(key, p.Marks()...) {
		return ErrBehind
	}
	tx.MoveHere(key, p)
	return nil
}

// MoveHere is [Tx.Advance] for a transaction that has the loss of the position on record.
func (tx *Tx) MoveHere(key string, p *Position) {
	if p == nil {
		return
	}
	mark := tx.Mark(key)
	tx.onCommit = append(tx.onCommit, func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.latest = mark
	})
}

// Mark returns the transaction's mark for a run, which it inserts on first use.
func (tx *Tx) Mark(key string) string {
	if tx.mark == "" {
		tx.mark = tx.Uptime() + "." + rand.Text()[:16]
		tx.exec(`INSERT INTO marks (mark, run_key) VALUES ($1, $2)`, tx.mark, key)
	}
	return tx.mark
}

// WriteOff stops a lost mark from counting as lost, once its loss is on record.
func (tx *Tx) WriteOff(mark string) {
	tx.exec(`INSERT INTO marks (mark, run_key) VALUES ($1, '') ON CONFLICT DO NOTHING`, mark)
}

// UpSince reports whether the database has run without a break since one of the marks was made.
// With no marks, as from release 1, there is nothing to go by, and the store is taken at its word.
func (tx *Tx) UpSince(marks []string) bool {
	if len(marks) == 0 || crashpoint.Mutated("position") {
		return true
	}
	now := tx.Uptime()
	return slices.ContainsFunc(marks, func(mark string) bool { return MadeIn(now, mark) })
}

// MadeIn reports whether a mark was made in an uptime.
func MadeIn(uptime, mark string) bool { return strings.HasPrefix(mark, uptime+".") }

// Uptime names the time since the database started. It also changes
// when a backup is restored into a database that is running: PostgreSQL then
// gives the table a new file, and SQLite counts a change of schema.
func (tx *Tx) Uptime() string {
	state, found := first(tx.lookUp(tx.uptimeLookup()))
	tx.require(found, "answer about its", "uptime")
	return text.Digest(tx.store.opening + " " + string(bytes.Join(state, nil)))[:8]
}

func (tx *Tx) uptimeLookup() Lookup {
	if tx.store.postgres {
		return Lookup{query: `SELECT extract(epoch FROM pg_postmaster_start_time())::text || ' ' || pg_relation_filenode('marks')::text`, columns: 1}
	}
	return Lookup{query: `PRAGMA schema_version`, columns: 1}
}

// ExpectAdvance is [Tx.Expect] for [Tx.Advance].
func (tx *Tx) ExpectAdvance(p *Position) {
	tx.ExpectMarks(p.Marks()...)
	tx.Expect(tx.uptimeLookup())
}
