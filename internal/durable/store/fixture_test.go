package store

import (
	"cmp"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
)

func open(t *testing.T, location string) *Store {
	t.Helper()
	s, err := Open(t.Context(), location)
	expect.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func write(t *testing.T, s *Store, do func(*Tx)) {
	t.Helper()
	expect.NoError(t, s.Write(t.Context(), func(tx *Tx) error { do(tx); return nil }))
}

func get[T any](t *testing.T, s *Store, do func(*Tx) T) T {
	t.Helper()
	got, err := Get(t.Context(), s, do)
	expect.NoError(t, err)
	return got
}

// begin stores a live run that has its session.
func begin(t *testing.T, s *Store, run Run) Owner {
	t.Helper()
	run.ID, run.Session = cmp.Or(run.ID, run.Key), cmp.Or(run.Session, "session of "+run.Key)
	run.Started, run.Executions = time.Now(), []string{"first"}
	write(t, s, func(tx *Tx) {
		tx.TakeLease(run)
		tx.PutRun(run)
		tx.PutPlan(run.Key, []byte("{}"))
		tx.PutSession(Session{ID: run.Session, Scope: run.Scope, Owner: run.Key})
	})
	return Owner{Key: run.Key, Execution: "first"}
}

// change is the shape of the engine's transactions.
func change(t *testing.T, s *Store, owner Owner, do func(*Tx, *Run, *Session)) error {
	return s.Write(t.Context(), func(tx *Tx) error {
		run, session, err := tx.Own(owner)
		if err == nil {
			do(tx, &run, &session)
			tx.PutRun(run)
			tx.PutSession(session)
		}
		return err
	})
}

func own(t *testing.T, s *Store, owner Owner) error {
	return change(t, s, owner, func(*Tx, *Run, *Session) {})
}

func takeOver(t *testing.T, s *Store, key, execution string) (Owner, error) {
	return Owner{Key: key, Execution: execution}, s.Write(t.Context(), func(tx *Tx) error {
		run := tx.LockRun(key)
		return tx.TakeOver(run, execution)
	})
}

func end(t *testing.T, s *Store, owner Owner) {
	t.Helper()
	expect.NoError(t, change(t, s, owner, func(_ *Tx, run *Run, _ *Session) { run.End() }))
}

func together(n int, do func(i int) error) []error {
	errs := make([]error, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { errs[i] = do(i) })
	}
	all.Wait()
	return errs
}

func code(err error) agent.Code {
	if refusal, ok := errors.AsType[*agent.Error](err); ok {
		return refusal.Code
	}
	return ""
}

func found[T any](value T, _ bool) T { return value }
