package effect

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestLookAtALockDoesNotTurnItsNextOwnerAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		looking, err := os.Create(filepath.Join(t.TempDir(), "lock"))
		if err != nil {
			t.Fatal(err)
		}
		if err := flock(looking, syscall.LOCK_SH); err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(100*time.Millisecond, func() { _ = looking.Close() })
		held, err := acquire(looking.Name())
		if err != nil {
			t.Fatal(err)
		}
		defer held.file.Close()

		began := time.Now()
		if _, err := acquire(looking.Name()); !errors.Is(err, errHeld) || time.Since(began) > 0 {
			t.Errorf("a second owner got %v after %v", err, time.Since(began))
		}
	})
}
