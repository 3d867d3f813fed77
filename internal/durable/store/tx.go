package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
)

// patience bounds a transaction, so that a database that stops answering counts as down.
const patience = time.Minute

// Tx is a transaction. Like a bufio.Writer it remembers its first failure: later methods then
// do nothing and return zero values, and [Store.Write] or [Store.Read] returns that failure.
// So code inside a transaction must not act on the world.
type Tx struct {
	ctx      context.Context
	tx       *sql.Tx
	store    *Store
	db       *sql.DB
	err      error
	uncached []string
	mark     string
	onCommit []func()
}

type statementKey struct {
	db    *sql.DB
	query string
}

// Write runs do in a transaction, and commits it durably unless do returns an error.
func (s *Store) Write(ctx context.Context, do func(*Tx) error) error {
	options := &sql.TxOptions{}
	if s.postgres {
		// Whatever the server's default, a read after [Tx.Lock] must see the last holder's writes.
		options.Isolation = sql.LevelReadCommitted
	}
	if err := crashpoint.Pass(ctx, "before-commit"); err != nil {
		return failure(err)
	}
	committed, err := s.transact(ctx, s.writer, options, do)
	if err != nil {
		return err
	}
	if err := crashpoint.Pass(ctx, "after-commit"); err != nil {
		return failure(err)
	}
	for _, then := range committed.onCommit {
		then()
	}
	return nil
}

// Read runs do on one consistent view of the store.
func (s *Store) Read(ctx context.Context, do func(*Tx) error) error {
	options := &sql.TxOptions{ReadOnly: true}
	if s.postgres {
		options.Isolation = sql.LevelRepeatableRead
	}
	_, err := s.transact(ctx, s.reader, options, do)
	return err
}

// Get is [Store.Read] for one value.
func Get[T any](ctx context.Context, s *Store, get func(*Tx) T) (got T, err error) {
	err = s.Read(ctx, func(tx *Tx) error {
		got = get(tx)
		return nil
	})
	return got, err
}

func (s *Store) transact(ctx context.Context, db *sql.DB, options *sql.TxOptions, do func(*Tx) error) (*Tx, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	begun, err := db.BeginTx(ctx, options)
	if err != nil {
		return nil, failure(err)
	}
	tx := &Tx{ctx: ctx, tx: begun, store: s, db: db}
	defer tx.release()
	if err = do(tx); err == nil && tx.err == nil {
		tx.check(begun.Commit())
	}
	if tx.err != nil {
		return nil, tx.err
	}
	return tx, err
}

// release ends the transaction. Only then is the connection free to prepare statements on.
func (tx *Tx) release() {
	_ = tx.tx.Rollback()
	for _, query := range tx.uncached {
		if statement, err := tx.db.PrepareContext(tx.ctx, query); err == nil {
			if _, raced := tx.store.statements.LoadOrStore(statementKey{tx.db, query}, statement); raced {
				_ = statement.Close()
			}
		}
	}
}

func (tx *Tx) prepare(query string) *sql.Stmt {
	if tx.err != nil {
		return nil
	}
	if cached, ok := tx.store.statements.Load(statementKey{tx.db, query}); ok {
		return tx.tx.StmtContext(tx.ctx, cached.(*sql.Stmt))
	}
	statement, err := tx.tx.PrepareContext(tx.ctx, query)
	if tx.check(err) {
		tx.uncached = append(tx.uncached, query)
	}
	return statement
}

func (tx *Tx) check(err error) bool {
	if err != nil {
		tx.fail(failure(err))
	}
	return tx.err == nil
}

func (tx *Tx) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// Lock makes the transactions that lock one name take turns. SQLite's writers always do.
//
// The order is a session, its root's session, a host's leases, and then a tenant. PostgreSQL
// breaks a deadlock by failing one transaction with [ErrUnavailable], which is tried again.
func (tx *Tx) Lock(name string) {
	if tx.store.postgres {
		tx.exec(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, name)
	}
}

func (tx *Tx) exec(query string, args ...any) {
	if statement := tx.prepare(query); statement != nil {
		_, err := statement.ExecContext(tx.ctx, storable(args)...)
		tx.check(err)
	}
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

// values returns the single column of each row.
func values[T any](tx *Tx, query string, args ...any) []T {
	statement := tx.prepare(query)
	if statement == nil {
		return nil
	}
	rows, err := statement.QueryContext(tx.ctx, storable(args)...)
	if !tx.check(err) {
		return nil
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var one T
		if !tx.check(rows.Scan(&one)) {
			return nil
		}
		all = append(all, one)
	}
	tx.check(rows.Err())
	return all
}

func value[T any](tx *Tx, query string, args ...any) (T, bool) {
	return first(values[T](tx, query, args...))
}

// bodies decodes the single JSON column of each row.
func bodies[T any](tx *Tx, query string, args ...any) []T {
	var all []T
	for _, encoded := range values[[]byte](tx, query, args...) {
		var one T
		if err := json.Unmarshal(encoded, &one); err != nil {
			tx.fail(agent.Errorf(agent.CodeSessionCorrupt, "a stored %T cannot be read: %v", one, err))
			return nil
		}
		all = append(all, one)
	}
	return all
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

func encode[T any](tx *Tx, record T) string {
	encoded, err := json.Marshal(record)
	if err != nil {
		tx.fail(err)
	}
	return validUTF8(string(encoded)) // Marshal lets a RawMessage's bytes through
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

// Err returns the transaction's first failure so far.
func (tx *Tx) Err() error { return tx.err }
