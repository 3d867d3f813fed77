//go:build !interop

package store

import (
	"path/filepath"
	"testing"
)

// location names an empty database. With the interop tag the same tests run on PostgreSQL.
func location(t *testing.T) string { return filepath.Join(t.TempDir(), "a store?#%20.db") }
