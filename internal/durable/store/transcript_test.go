package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
)

func TestContextIsTheSameFromAnyEarlierOne(t *testing.T) {
	t.Parallel()
	s, trials := open(t, location(t)), 0
	write(t, s, func(tx *Tx) {
		rapid.Check(t, func(t *rapid.T) {
			trials++
			session, contexts := Session{ID: fmt.Sprint(trials)}, []Context{{}}
			for step := range rapid.IntRange(1, 6).Draw(t, "entries") {
				// Appending to an earlier head is a rewind, and a base is a compaction.
				from, base := rapid.SampledFrom(contexts).Draw(t, "from"), rapid.Bool().Draw(t, "base")
				want := []chat.Message{{Text: fmt.Sprint(step)}}
				session.Head = from.Head
				tx.Append(&session, Entry{Step: step, Base: base, Messages: want})
				if !base {
					want = slices.Concat(from.Messages, want)
				}
				got := tx.Context(session, rapid.SampledFrom(contexts).Draw(t, "known"))
				if diff := cmp.Diff(want, got.Messages, cmpopts.EquateEmpty()); diff != "" {
					t.Fatal(diff, tx.Err())
				}
				contexts = append(contexts, got)
			}
		})
	})
}

func TestDamagedTranscriptIsCorruptAndNotShorter(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	for _, damage := range []string{
		`UPDATE entries SET body = replace(body, 'two', 'ten') WHERE session_id = $1 AND hash = $2`,
		`UPDATE entries SET parent = '' WHERE session_id = $1 AND hash = $2`,
		`UPDATE entries SET base = 1 WHERE session_id = $1 AND hash = $2`,
		`DELETE FROM entries WHERE session_id = $1 AND hash = $2`,
	} {
		session := Session{ID: damage}
		write(t, s, func(tx *Tx) {
			for _, said := range []string{"one", "two", "three"} {
				tx.Append(&session, Entry{Messages: []chat.Message{{Text: said}}})
				if said == "two" {
					tx.exec(damage, session.ID, session.Head)
				}
			}
		})
		got, err := Get(t.Context(), s, func(tx *Tx) Context { return tx.Context(session, Context{}) })
		if code(err) != agent.CodeSessionCorrupt {
			t.Errorf("%s\ngot %v and %v, want session_corrupt", damage, got.Messages, err)
		}
	}
}

func TestScopesThatJoinToOneTextAreDifferentSessions(t *testing.T) {
	a, b := agent.Scope{Tenant: "a/b", Session: "c"}, agent.Scope{Tenant: "a", Project: "b", Session: "c"}
	if SessionID(a, "run") == SessionID(b, "run") || SessionID(a, "run") != SessionID(a, "next") {
		t.Error("a named session must depend on its three fields, and on nothing else")
	}
	if SessionID(agent.Scope{}, "run") == SessionID(agent.Scope{}, "next") {
		t.Error("two runs without a session share one")
	}
}

func TestCompactionTakesLittleRoomAndIsReadAsItWasAppended(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	session := Session{ID: "session"}
	kept := slices.Repeat([]chat.Message{{Role: chat.User, Text: "once more"}, {Role: chat.Tool, Text: strings.Repeat("long ", 100)}}, 100)
	wantKept := func(tx *Tx) {
		if diff := cmp.Diff(kept, tx.Context(session, Context{}).Messages); diff != "" {
			t.Error(diff)
		}
	}
	write(t, s, func(tx *Tx) {
		tx.Append(&session, Entry{Base: true, Messages: kept})
		wantKept(tx)
	})
	write(t, s, func(tx *Tx) {
		wantKept(tx)
		if size := scalar[int](tx, `SELECT length(body) FROM entries`); size > 4<<10 {
			t.Errorf("the entry has %d bytes", size)
		}
	})
}
