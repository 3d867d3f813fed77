package store

import (
	"maps"
	"slices"

	"github.com/reckon/reckon/internal/text"
)

// A round reads the same few records several times over, and on PostgreSQL each trip costs more than
// the reading. So these reads are lookups: a transaction remembers their answers until it writes to
// their table or takes a lock, and fetches those that it is told to expect along with its next trip.
// Nothing depends on what is expected but speed.

// Lookup names a record, for [Tx.Expect].
type Lookup struct {
	table, query string
	columns      int
	// The query has as many arguments as there are here.
	first, second any
}

// fields are the columns of a row.
type fields [][]byte

// RunOf is the lookup of [Tx.FindRun].
func RunOf(key string) Lookup {
	return Lookup{table: "runs", query: `SELECT body FROM runs WHERE run_key = $1`, columns: 1, first: key}
}

// SessionOf is the lookup of [Tx.FindSession].
func SessionOf(id string) Lookup {
	return Lookup{table: "sessions", query: `SELECT body FROM sessions WHERE id = $1`, columns: 1, first: id}
}

// StepOf is the lookup of [Tx.FindStep].
func StepOf(key string, number int) Lookup {
	return Lookup{table: "steps", query: `SELECT body FROM steps WHERE run_key = $1 AND step = $2`, columns: 1, first: key, second: number}
}

// HostOf is the lookup of [Tx.FindHost].
func HostOf(id string) Lookup {
	return Lookup{table: "hosts", query: `SELECT body FROM hosts WHERE id = $1`, columns: 1, first: id}
}

// UntoldOf is the lookup of [Tx.Untold].
func UntoldOf(key string) Lookup {
	return Lookup{table: "notes", query: `SELECT body FROM notes WHERE run_key = $1 AND told = 0 ORDER BY seq`, columns: 1, first: key}
}

// HeldOf is the lookup of [Tx.Held].
func HeldOf(key string) Lookup {
	return Lookup{table: "inbox", query: `SELECT body FROM inbox WHERE run_key = $1 AND step = 0 ORDER BY seq`, columns: 1, first: key}
}

// MarkOf is a lookup of [Tx.Lacks].
func MarkOf(mark string) Lookup {
	return Lookup{table: "marks", query: `SELECT run_key FROM marks WHERE mark = $1`, columns: 1, first: mark}
}

// CallOf is the lookup of [Tx.Call].
func CallOf(id string) Lookup {
	return Lookup{table: "calls", query: withText + `calls owner WHERE id = $1`, columns: 4, first: id}
}

// EffectOf is the lookup of [Tx.FindEffect].
func EffectOf(id string) Lookup {
	return Lookup{table: "effects", query: withText + `effects owner WHERE id = $1`, columns: 4, first: text.Printable(id)}
}

// EffectsOf is the lookup of [Tx.CallEffects].
func EffectsOf(callID string) Lookup {
	return Lookup{table: "effects", query: withText + `effects owner WHERE call_id = $1 ORDER BY id`, columns: 4, first: callID}
}

// Expect says which records the transaction is going to read.
func (tx *Tx) Expect(lookups ...Lookup) {
	if tx.conn.distant() {
		tx.expected = append(tx.expected, lookups...)
	}
}

// ExpectMarks is [Tx.Expect] for [Tx.Lacks].
func (tx *Tx) ExpectMarks(marks ...string) {
	for _, mark := range marks {
		tx.Expect(MarkOf(mark))
	}
}

func (tx *Tx) lookUp(lookup Lookup) []fields {
	if _, known := tx.known[lookup]; !known {
		tx.expected = append(tx.expected, lookup)
		tx.flush()
	}
	if tx.err != nil {
		return nil
	}
	return tx.known[lookup]
}

func (tx *Tx) queueLookup(lookup Lookup) {
	if _, known := tx.known[lookup]; known {
		return
	}
	tx.known[lookup] = nil
	args := slices.DeleteFunc([]any{lookup.first, lookup.second}, func(arg any) bool { return arg == nil })
	tx.queue(statement{query: lookup.query, args: args, eachRow: func(scan func(...any) error) error {
		row := make(fields, lookup.columns)
		err := scan(row.targets()...)
		tx.known[lookup] = append(tx.known[lookup], row)
		return err
	}})
}

func (f fields) targets() []any {
	targets := make([]any, len(f))
	for i := range f {
		targets[i] = &f[i]
	}
	return targets
}

func (tx *Tx) forget(table string) {
	if table != "" {
		maps.DeleteFunc(tx.known, func(lookup Lookup, _ []fields) bool { return lookup.table == table })
	}
}

// holds reports whether a lookup is known to give just this body.
func (tx *Tx) holds(lookup Lookup, body string) bool {
	known := tx.known[lookup]
	return len(known) == 1 && string(known[0][0]) == body
}

// remember notes the body that has just been written for a lookup.
func (tx *Tx) remember(lookup Lookup, body string) { tx.known[lookup] = []fields{{[]byte(body)}} }

// lookUpAll decodes the body in each row of a lookup.
func lookUpAll[T any](tx *Tx, lookup Lookup) []T {
	var all []T
	for _, row := range tx.lookUp(lookup) {
		all = append(all, decode[T](tx, row[0]))
	}
	if tx.err != nil {
		return nil
	}
	return all
}
