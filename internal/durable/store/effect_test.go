package store

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
)

// moveThrough takes a new effect through some states, in one transaction.
func moveThrough(t *testing.T, s *Store, id string, states ...EffectState) error {
	return s.Write(t.Context(), func(tx *Tx) error {
		e := Effect{ID: id, RunKey: "run", Session: "session of run", Call: payCall}
		for _, state := range states {
			tx.MoveEffect(&e, state, "")
		}
		return nil
	})
}

func TestEffectCannotBeOpenedAgainOrClosedUnclaimed(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	for _, wrong := range [][]EffectState{
		{Settled},
		{Void},
		{Decided},
		{Claimed, Settled, Claimed},
		{Claimed, Settled, Void},
		{Claimed, Settled, Decided},
		{Claimed, InDoubt, Claimed},
		{Claimed, InDoubt, Decided, Claimed},
		{Claimed, InDoubt, Decided, Settled},
		{Claimed, Void, Decided},
	} {
		if err := moveThrough(t, s, "wrong", wrong...); code(err) != agent.CodeInternal {
			t.Errorf("%v gave %v", wrong, err)
		}
	}
	expect.NoError(t, moveThrough(t, s, "right", Claimed, Void, Claimed, InDoubt, Decided))
	stored := get(t, s, func(tx *Tx) []Effect { return tx.RunEffects("run") })
	if len(stored) != 1 || stored[0].State != Decided || len(stored[0].History) != 5 {
		t.Errorf("the store has %+v", stored)
	}
}

func TestNoteCannotMoveAnEffect(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	expect.NoError(t, moveThrough(t, s, "effect", Claimed))
	err := s.Write(t.Context(), func(tx *Tx) error {
		e := tx.Effect("effect")
		e.State = Void
		tx.NoteEffect(e)
		return nil
	})
	if open := get(t, s, func(tx *Tx) []Effect { return tx.OpenEffects("session of run") }); code(err) != agent.CodeInternal || len(open) != 1 || open[0].State != Claimed {
		t.Errorf("got %v, and the open effects %+v", err, open)
	}
}

func TestMissingRecordFailsTheTransaction(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	for what, read := range map[string]func(*Tx){
		"run":     func(tx *Tx) { tx.Run("absent") },
		"session": func(tx *Tx) { tx.Session("absent") },
		"effect":  func(tx *Tx) { tx.Effect("absent") },
		"child":   func(tx *Tx) { tx.Child("absent") },
		"step 1":  func(tx *Tx) { tx.LastStep(Run{Key: "absent", Step: 1}) },
		"run \"":  func(tx *Tx) { tx.AncestorEnded(Run{Parent: "absent"}) },
	} {
		err := s.Write(t.Context(), func(tx *Tx) error {
			read(tx)
			tx.UpdateHost("written after", func(*Host) {})
			return nil
		})
		if !errors.Is(err, ErrMissing) || !strings.Contains(err.Error(), what) || len(get(t, s, (*Tx).Hosts)) > 0 {
			t.Errorf("a missing %s gave %v", what, err)
		}
	}
}

func TestOnlyLiveRunsWaitForPeople(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	owner := begin(t, s, Run{Key: "run"})
	asked := Question{RunKey: "run", Pending: agent.Pending{ID: "question", Since: time.Now().Add(-time.Hour)}}
	write(t, s, func(tx *Tx) {
		tx.PutQuestion(asked)
		tx.PutQuestion(Question{RunKey: "run", Pending: agent.Pending{ID: "decided"}, Decided: time.Now()})
	})
	expect.NoError(t, moveThrough(t, s, "doubt", Claimed, InDoubt))
	expect.NoError(t, moveThrough(t, s, "under way", Claimed))
	waiting := func(limit int) (ids []string) {
		for _, wait := range get(t, s, func(tx *Tx) []Wait { return tx.Waits(limit) }) {
			ids = append(ids, wait.ID)
		}
		return ids
	}
	wantEqual(t, "what waits", waiting(10), []string{"question", "doubt"})
	wantEqual(t, "the oldest", waiting(1), []string{"question"})
	end(t, s, owner)
	wantEqual(t, "what waits after the end", waiting(10), nil)
	begin(t, s, Run{Key: "next", Session: "session of run"})
	wantEqual(t, "what the session's next run inherits", waiting(10), []string{"doubt"})
}
