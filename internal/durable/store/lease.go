package store

import (
	"path/filepath"

	"github.com/reckon/reckon/internal/text"
)

// TakeLease gives a run the right to change its workspace, until it ends. If another live run may
// change that directory, or one above or below it, it takes nothing and returns that run.
func (tx *Tx) TakeLease(run Run) (holder Run, held bool) {
	dirs := dirHashes(run.Lease)
	if len(dirs) == 0 {
		return Run{}, false
	}
	tx.Lock("leases on " + run.Host)
	for i, dir := range dirs {
		// Any row for the workspace itself is a lease on it or below it. Above it, only a lease counts.
		leastHeld := bit(i > 0)
		other, taken := value[string](tx, `SELECT run_key FROM leases WHERE host = $1 AND dir_hash = $2 AND held >= $3 AND run_key <> $4 LIMIT 1`,
			run.Host, dir, leastHeld, run.Key)
		if taken {
			return tx.Run(other), true
		}
	}
	for i, dir := range dirs {
		tx.exec(`INSERT INTO leases (host, dir_hash, held, run_key) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, run.Host, dir, bit(i == 0), run.Key)
	}
	return Run{}, false
}

func (tx *Tx) releaseLease(key string) { tx.exec(`DELETE FROM leases WHERE run_key = $1`, key) }

// dirHashes names a directory and then each one above it. A path can be longer than PostgreSQL
// will index.
func dirHashes(dir string) []string {
	if dir == "" {
		return nil
	}
	hashes := []string{text.Digest(dir)[:32]}
	if above := filepath.Dir(dir); above != dir {
		hashes = append(hashes, dirHashes(above)...)
	}
	return hashes
}

// DeletedLeases returns the directories on a host that deleted runs could change.
func (tx *Tx) DeletedLeases(host string) []string {
	return values[string](tx, `SELECT DISTINCT lease FROM runs
		WHERE live = 0 AND host = $1 AND lease <> '' AND NOT EXISTS (SELECT 1 FROM plans WHERE plans.run_key = runs.run_key)`, host)
}
