//go:build !interop

package store

import (
	"path/filepath"
	"testing"
)

// location names an empty database. With the interop tag the same tests run on PostgreSQL.
func location(t *testing.T) string { return filepath.Join(t.TempDir(), "a store?#%20.db") }

func TestSQLiteAsksMacOSToReachTheDisk(t *testing.T) {
	write(t, open(t, location(t)), func(tx *Tx) {
		if full, _ := value[int](tx, `PRAGMA fullfsync`); full != 1 {
			t.Error("fullfsync is off")
		}
	})
}
