package store

import (
	"errors"
	"fmt"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/chat"
)

func TestOnlyTheLastExecutionHasARun(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	first := begin(t, s, Run{Key: "run"})
	reset, err := takeOver(t, s, "run", "reset")
	expect.NoError(t, err)
	expect.NoError(t, own(t, s, reset))
	if err := own(t, s, first); !errors.Is(err, ErrEnded) {
		t.Errorf("the execution that was reset while it ran got %v, want ErrEnded", err)
	}
	end(t, s, reset)
	if err := own(t, s, reset); !errors.Is(err, ErrEnded) {
		t.Errorf("the execution that ended the run got %v, want ErrEnded", err)
	}
	_, err = takeOver(t, s, "run", "retry")
	expect.NoError(t, err)
	if live := get(t, s, (*Tx).LiveRuns); len(live) != 1 {
		t.Errorf("after the retry the live runs are %v", live)
	}
}

func TestEndedRunCannotTakeBackWhatHasMovedOn(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	for name, since := range map[string]func(Run){
		"taken": func(r Run) { begin(t, s, Run{Key: "next", Session: r.Session}) },
		"rewound": func(r Run) {
			write(t, s, func(tx *Tx) { tx.PutSession(Session{ID: r.Session, Owner: r.Key, Head: "other"}) })
		},
		"deleted": func(r Run) {
			write(t, s, func(tx *Tx) { tx.exec(`DELETE FROM sessions WHERE id = $1`, r.Session) })
		},
		"reported": func(r Run) {
			write(t, s, func(tx *Tx) { tx.PutChild(Child{Key: r.Key, Parent: "parent", Result: &agent.Result{}}) })
		},
		"leased": func(r Run) { begin(t, s, Run{Key: "inside", Lease: r.Lease + "/sub"}) },
	} {
		run := Run{Key: name, Session: name, Lease: "/" + name}
		end(t, s, begin(t, s, run))
		since(run)
		if _, err := takeOver(t, s, name, "reset"); code(err) != agent.CodeSessionMoved {
			t.Errorf("%s: got %v, want session_moved", name, err)
		}
	}
}

func TestWorkersTakeTurnsOnARun(t *testing.T) {
	t.Parallel()
	at := location(t)
	workers := []*Store{open(t, at), open(t, at)}
	owner := begin(t, workers[0], Run{Key: "run"})
	const turns = 40 // more than there are connections
	expect.NoError(t, errors.Join(together(turns, func(i int) error {
		return change(t, workers[i%2], owner, func(tx *Tx, run *Run, session *Session) {
			tx.Charge(run, agent.Usage{ToolCalls: 1})
			tx.Emit(*run, agent.EventUsage, agent.EventData{Turn: run.Usage.ToolCalls})
			tx.Tell(run.Key, fmt.Sprint(i), chat.Message{})
			tx.Append(session, Entry{Messages: []chat.Message{{}}})
		})
	})...))
	write(t, workers[0], func(tx *Tx) {
		run, session, _ := tx.Own(owner)
		events := tx.Events(run.Key, 0, 1000)
		if got := [...]int{run.Usage.ToolCalls, len(events), len(tx.Untold(run.Key)), len(tx.Context(session, Context{}).Messages)}; got != [...]int{turns, turns, turns, turns} {
			t.Errorf("charges, events, notes and entries number %v, want %d each", got, turns)
		}
		for i, event := range events {
			if event.Data.Turn != i+1 {
				t.Errorf("event %d is that of turn %d", i+1, event.Data.Turn)
			}
		}
	})
}

// Admission locks a session, leases and a tenant, and a reset a session and leases. Neither
// may deadlock with the other, and a directory goes to one of them.
func TestAdmissionsAndResetsRaceForOneLease(t *testing.T) {
	t.Parallel()
	at := location(t)
	workers := []*Store{open(t, at), open(t, at)}
	const racers = 24
	run := func(i int) Run { return Run{Key: fmt.Sprint(i), Session: fmt.Sprint(i), Host: "h", Lease: "/repo"} }
	for i := range racers / 2 {
		end(t, workers[0], begin(t, workers[0], run(i)))
	}
	errs := together(racers, func(i int) error {
		s, run := workers[i%2], run(i)
		if i < racers/2 {
			_, err := takeOver(t, s, run.Key, "reset")
			return err
		}
		return s.Write(t.Context(), func(tx *Tx) error {
			tx.Lock(run.Session)
			if _, held := tx.TakeLease(run); held {
				return agent.Errorf(agent.CodeWorkspaceBusy, "held")
			}
			tx.Lock("tenant ")
			tx.PutRun(run)
			return nil
		})
	})
	for _, err := range errs {
		if errors.Is(err, ErrUnavailable) {
			t.Error(err)
		}
	}
	if live := get(t, workers[0], (*Tx).LiveRuns); len(live) != 1 {
		t.Errorf("%d runs have the lease", len(live))
	}
}
