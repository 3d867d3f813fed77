package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
)

// patience bounds a transaction, so that a database that stops answering counts as down.
const patience = time.Minute

// urgentPatience is short, so that a connection that hangs is replaced before the worker is missed.
const urgentPatience = 3 * time.Second

// Tx is a transaction. Like a bufio.Writer it remembers its first failure: later methods then
// do nothing and return zero values, and [Store.Write] or [Store.Read] returns that failure.
// A write may be saved up for the next trip to the database, and so fail later. Code inside a
// transaction must therefore not act on the world.
//
// A method that is named for a record, such as [Tx.Run], fails the transaction with [ErrMissing] if
// there is none. Its twin, such as [Tx.FindRun], is for where there need not be one.
type Tx struct {
	ctx   context.Context
	conn  conn
	store *Store
	err   error
	// queued are the writes that go out with the next trip, and expected the lookups.
	queued   []statement
	expected []Lookup
	// known has the answers to lookups, and locked the names of the locks that are held.
	known  map[Lookup][]fields
	locked []string
	// artifacts has those that are known to be stored, and appended the transaction's entries by hash.
	artifacts map[artifactKey]bool
	appended  map[string]Entry
	mark      string
	onCommit  []func()
}

// Write runs do in a transaction, and commits it durably unless do returns an error.
func (s *Store) Write(ctx context.Context, do func(*Tx) error) error {
	return s.write(ctx, writing, do)
}

// WriteUrgently is [Store.Write] for a worker's sign of life. It passes the transactions that wait for a
// connection, and gives up after a few seconds.
func (s *Store) WriteUrgently(ctx context.Context, do func(*Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, urgentPatience)
	defer cancel()
	return s.write(ctx, urgent, do)
}

func (s *Store) write(ctx context.Context, kind txKind, do func(*Tx) error) error {
	if err := crashpoint.Pass(ctx, "before-commit"); err != nil {
		return failure(err)
	}
	committed, err := s.transact(ctx, kind, do)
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
	_, err := s.transact(ctx, reading, do)
	return err
}

// Peek is [Store.Read] in one trip, for one query or for lookups that are all expected. Any other may
// see a later state of the store.
func (s *Store) Peek(ctx context.Context, do func(*Tx)) error {
	_, err := s.transact(ctx, peeking, func(tx *Tx) error {
		do(tx)
		return nil
	})
	return err
}

// GetOne is [Store.Peek] for one value.
func GetOne[T any](ctx context.Context, s *Store, get func(*Tx) T) (got T, err error) {
	err = s.Peek(ctx, func(tx *Tx) { got = get(tx) })
	return got, err
}

// Get is [Store.Read] for one value.
func Get[T any](ctx context.Context, s *Store, get func(*Tx) T) (got T, err error) {
	err = s.Read(ctx, func(tx *Tx) error {
		got = get(tx)
		return nil
	})
	return got, err
}

func (s *Store) transact(ctx context.Context, kind txKind, do func(*Tx) error) (*Tx, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	begun, err := s.db.begin(ctx, kind)
	if err != nil {
		return nil, failure(err)
	}
	defer begun.end(ctx)
	tx := s.newTx(ctx, begun)
	err = do(tx)
	if err == nil && tx.err == nil {
		tx.check(begun.send(ctx, tx.queued, true))
	}
	if tx.err != nil {
		return nil, tx.err
	}
	return tx, err
}

func (s *Store) newTx(ctx context.Context, begun conn) *Tx {
	return &Tx{ctx: ctx, conn: begun, store: s, known: map[Lookup][]fields{}, artifacts: map[artifactKey]bool{}, appended: map[string]Entry{}}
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
	tx.lock(name, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, name)
}

func (tx *Tx) lock(name, query, argument string) {
	if tx.store.postgres && !slices.Contains(tx.locked, name) {
		tx.locked = append(tx.locked, name)
		clear(tx.known) // the last holder may have changed any of it
		tx.exec(query, argument)
	}
}

// Err returns the transaction's first failure so far.
func (tx *Tx) Err() error { return tx.err }
