package store

import (
	"strings"
	"time"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	fastjson "github.com/segmentio/encoding/json"

	"github.com/reckon/reckon/agent"
)

func (tx *Tx) exec(query string, args ...any) {
	tx.queue(statement{query: query, args: args})
	if !tx.conn.distant() {
		tx.flush()
	}
}

func (tx *Tx) queue(s statement) {
	tx.forget(writtenTable(s.query))
	s.args = storable(s.args)
	tx.queued = append(tx.queued, s)
}

// flush makes a trip with all that has been saved up. The lookups go last, and so see the writes.
func (tx *Tx) flush() {
	for _, lookup := range tx.expected {
		tx.queueLookup(lookup)
	}
	if tx.err == nil {
		tx.check(tx.conn.send(tx.ctx, tx.queued, false))
	}
	tx.queued = tx.queued[:0]
	tx.expected = tx.expected[:0]
}

// writtenTable returns the table that a statement changes, or "".
func writtenTable(query string) string {
	for _, verb := range []string{"INSERT INTO ", "UPDATE ", "DELETE FROM "} {
		if rest, writes := strings.CutPrefix(query, verb); writes {
			table, _, _ := strings.Cut(rest, " ")
			return table
		}
	}
	return ""
}

// storable replaces what PostgreSQL refuses in text, on both databases alike. A refusal would
// end the run. JSON escapes NUL, so bodies keep theirs.
func storable(args []any) []any {
	for i, arg := range args {
		if s, isText := arg.(string); isText {
			args[i] = strings.ReplaceAll(validUTF8(s), "\x00", "\uFFFD")
		}
	}
	return args
}

// validUTF8 replaces each stray byte, as encoding/json does.
func validUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return string([]rune(s))
}

// rows scans each row into the fields of a T.
func rows[T any](tx *Tx, fields func(*T) []any, query string, args ...any) []T {
	var all []T
	tx.queue(statement{query: query, args: args, eachRow: func(scan func(...any) error) error {
		var one T
		err := scan(fields(&one)...)
		all = append(all, one)
		return err
	}})
	tx.flush()
	if tx.err != nil {
		return nil
	}
	return all
}

// values returns the single column of each row.
func values[T any](tx *Tx, query string, args ...any) []T {
	return rows(tx, func(one *T) []any { return []any{one} }, query, args...)
}

func value[T any](tx *Tx, query string, args ...any) (T, bool) {
	return first(values[T](tx, query, args...))
}

// scalar is [value] for a query that always gives a row.
func scalar[T any](tx *Tx, query string, args ...any) T {
	one, found := value[T](tx, query, args...)
	tx.require(found, "answer to", query)
	return one
}

func exists(tx *Tx, query string, args ...any) bool {
	return len(values[int](tx, query, args...)) > 0
}

// bodies decodes the single JSON column of each row.
func bodies[T any](tx *Tx, query string, args ...any) []T {
	var all []T
	for _, encoded := range values[[]byte](tx, query, args...) {
		all = append(all, decode[T](tx, encoded))
	}
	if tx.err != nil {
		return nil
	}
	return all
}

// decode uses a faster reader than the standard one, since a round decodes its run nine times.
func decode[T any](tx *Tx, encoded []byte) T {
	var record T
	if err := fastjson.Unmarshal(encoded, &record); err != nil {
		tx.fail(agent.Errorf(agent.CodeSessionCorrupt, "a stored %T cannot be read: %v", record, err))
	}
	return record
}

func body[T any](tx *Tx, query string, args ...any) (T, bool) {
	return first(bodies[T](tx, query, args...))
}

func first[T any](all []T) (one T, found bool) {
	if len(all) == 0 {
		return one, false
	}
	return all[0], true
}

// sparse is the JSON of encoding/json without the fields that are zero, which read back the same.
var sparse = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv2.OmitZeroStructFields(true))

func encode[T any](tx *Tx, record T) string {
	encoded, err := jsonv2.Marshal(record, sparse)
	if err != nil {
		tx.fail(err)
	}
	return validUTF8(string(encoded)) // Marshal lets a RawMessage's bytes through
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// millis is how a column holds a time. The zero time is 0.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
