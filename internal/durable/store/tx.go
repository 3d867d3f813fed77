package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
)

// patience bounds a transaction, so that a database that stops answering counts as down.
const patience = time.Minute

// Tx is a transaction. Like a bufio.Writer it remembers its first failure: later methods then
// do nothing and return zero values, and [Store.Write] or [Store.Read] returns that failure.
// So code inside a transaction must not act on the world.
//
// A method that is named for a record, such as [Tx.Run], fails the transaction with [ErrMissing] if
// there is none. Its twin, such as [Tx.FindRun], is for where there need not be one.
type Tx struct {
	ctx   context.Context
	tx    *sql.Tx
	store *Store
	db    *sql.DB
	err   error
	// uncached has the statements that the store has yet to prepare for good.
	uncached map[string]*sql.Stmt
	// artifacts has those that are known to be stored.
	artifacts map[artifactKey]bool
	mark      string
	onCommit  []func()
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
	tx := s.newTx(ctx, db, begun)
	defer tx.release()
	err = do(tx)
	if err == nil && tx.err == nil {
		tx.check(begun.Commit())
	}
	if tx.err != nil {
		return nil, tx.err
	}
	return tx, err
}

func (s *Store) newTx(ctx context.Context, db *sql.DB, begun *sql.Tx) *Tx {
	return &Tx{ctx: ctx, tx: begun, store: s, db: db, uncached: map[string]*sql.Stmt{}, artifacts: map[artifactKey]bool{}}
}

// release ends the transaction. Only then is the connection free to prepare statements on.
func (tx *Tx) release() {
	_ = tx.tx.Rollback()
	for query := range tx.uncached {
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
	if statement, ok := tx.uncached[query]; ok {
		return statement
	}
	statement, err := tx.tx.PrepareContext(tx.ctx, query)
	if tx.check(err) {
		tx.uncached[query] = statement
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

func (tx *Tx) require(found bool, what, key string) {
	if !found {
		tx.fail(fmt.Errorf("%w: %w", ErrMissing, agent.Errorf(agent.CodeSessionCorrupt, "the store has no %s %q", what, key)))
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

// Err returns the transaction's first failure so far.
func (tx *Tx) Err() error { return tx.err }
