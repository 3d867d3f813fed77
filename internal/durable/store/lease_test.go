package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

// holderOf returns the key of the run that keeps a new one out of a directory, or "".
func holderOf(t *testing.T, s *Store, hostID, dir string) string {
	t.Helper()
	var holder Run
	undo := errors.New("only a look")
	err := s.Write(t.Context(), func(tx *Tx) error {
		holder, _ = tx.TakeLease(Run{Key: "newcomer", Host: hostID, Lease: dir})
		return undo
	})
	if !errors.Is(err, undo) {
		t.Fatal(err)
	}
	return holder.Key
}

func TestLeaseKeepsOthersOutOfWhatIsAboveAndBelow(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	deep := "/deep/" + strings.Repeat("a long name/", 300) + "end"
	for key, dir := range map[string]string{"app": "/repo/app", "deep": deep} {
		begin(t, s, Run{Key: key, Host: "h", Lease: dir})
	}
	for dir, want := range map[string]string{
		"/repo/app":     "app",
		"/repo/app/sub": "app",
		"/repo":         "app",
		"/repo/apple":   "",
		"/repo/ap":      "",
		"/repo/other":   "",
		"":              "",
		deep + "/sub":   "deep",
	} {
		wantEqual(t, fmt.Sprintf("the holder of %.30q", dir), holderOf(t, s, "h", dir), want)
	}
	wantEqual(t, "the holder on another host", holderOf(t, s, "elsewhere", "/repo/app"), "")
}

func TestRunDoesNotStandInItsOwnWay(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	holder := Run{Key: "run", Host: "h", Lease: "/repo"}
	begin(t, s, holder)
	for range 2 {
		write(t, s, func(tx *Tx) {
			if _, held := tx.TakeLease(holder); held {
				t.Error("its own lease keeps it out")
			}
		})
	}
	write(t, s, func(tx *Tx) { tx.DeleteHold("run") })
	wantEqual(t, "the holder after a hold", holderOf(t, s, "h", "/repo"), "")
}

func TestDutyGoesToAnotherHostOnlyOnceItsTermIsOver(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	for i, step := range []struct {
		duty, asker string
		term        time.Duration
		want        bool
	}{
		{"sweep", "a", time.Hour, true},
		{"sweep", "b", time.Hour, false},
		{"another", "b", time.Hour, true},
		{"sweep", "a", -time.Second, true},
		{"sweep", "b", time.Hour, true},
		{"sweep", "a", time.Hour, false},
	} {
		write(t, s, func(tx *Tx) {
			wantEqual(t, fmt.Sprint("step ", i), tx.TakeDuty(step.duty, step.asker, step.term), step.want)
		})
	}
}
