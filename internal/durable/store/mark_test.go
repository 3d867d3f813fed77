package store

import (
	"errors"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
)

func TestStoreThatLacksACommitRefusesTheNext(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	owner := begin(t, s, Run{Key: "run"})
	owner.Position = NewPosition(nil)
	expect.NoError(t, own(t, s, owner))
	kept := owner.Position.Latest()
	expect.NoError(t, own(t, s, owner))
	lost := owner.Position.Latest()
	write(t, s, func(tx *Tx) { tx.exec(`DELETE FROM marks WHERE mark = $1`, lost) })

	// Other commits after the loss do not make up for it.
	owner.Position = NewPosition([]string{kept})
	expect.NoError(t, own(t, s, owner))
	owner.Position = NewPosition([]string{kept, lost})
	if err := own(t, s, owner); !errors.Is(err, ErrBehind) || owner.Position.Latest() != "" {
		t.Errorf("got %v, and the position moved to %q", err, owner.Position.Latest())
	}
}

func TestDeletedRunIsNotALostOne(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	owner := begin(t, s, Run{Key: "run"})
	owner.Position = NewPosition(nil)
	end(t, s, owner)
	write(t, s, func(tx *Tx) {
		tx.DeleteRun(found(tx.FindRun("run")))
		if mark := owner.Position.Latest(); tx.Lacks("run", mark) || !tx.Lacks("unheard of", mark) {
			t.Error("a deleted run counts as lost, or an unknown one does not")
		}
	})
}

func TestRestoreIntoARunningDatabaseEndsItsUptime(t *testing.T) {
	t.Parallel()
	at := location(t)
	s := open(t, at)
	var marks []string
	write(t, s, func(tx *Tx) { marks = append(marks, tx.Mark("run")) })
	up := func(tx *Tx) bool { return tx.UpSince(marks) }
	if !get(t, open(t, at), up) {
		t.Error("another worker sees another uptime")
	}
	// This is what pg_restore --clean and SQLite's .restore do to every table.
	write(t, s, func(tx *Tx) {
		tx.exec(`DROP TABLE marks`)
		tx.exec(`CREATE TABLE marks (mark TEXT PRIMARY KEY, run_key TEXT NOT NULL)`)
	})
	if get(t, s, up) {
		t.Error("the uptime has outlasted the restore")
	}
}

func TestRefusalThatWouldComeAgainIsNoOutage(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	for _, statement := range []string{`SELECT * FROM dropped`, `INSERT INTO marks (mark, run_key) VALUES ('m', NULL)`} {
		err := s.Write(t.Context(), func(tx *Tx) error {
			tx.exec(statement)
			return nil
		})
		if errors.Is(err, ErrUnavailable) || code(err) != agent.CodeInternal {
			t.Errorf("%s: got %v", statement, err)
		}
	}
}

func TestEveryTransactionHasADeadline(t *testing.T) {
	t.Parallel()
	write(t, open(t, location(t)), func(tx *Tx) {
		if _, bounded := tx.ctx.Deadline(); !bounded {
			t.Error("the transaction may wait for ever")
		}
	})
}
