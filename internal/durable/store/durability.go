package store

import "context"

// Durability is what decides whether a commit on PostgreSQL outlives a crash or a failover. The
// settings are those of the store's own connections, so a role's or a database's count too.
type Durability struct {
	Fsync             bool   `json:"fsync"`
	FullPageWrites    bool   `json:"full_page_writes"`
	SynchronousCommit string `json:"synchronous_commit"`
	// SynchronousStandbys is synchronous_standby_names. Unlike a replica's sync_state, any role
	// may read it.
	SynchronousStandbys string `json:"synchronous_standbys"`
	// Standby means that the server is in recovery, and takes no writes.
	Standby bool `json:"standby"`
	// Replicas counts the physical replicas that are connected, or have a slot and are away.
	Replicas int `json:"replicas"`
}

const durabilityQuery = `SELECT json_build_object(
	'fsync', current_setting('fsync')::boolean,
	'full_page_writes', current_setting('full_page_writes')::boolean,
	'synchronous_commit', current_setting('synchronous_commit'),
	'synchronous_standbys', current_setting('synchronous_standby_names'),
	'standby', pg_is_in_recovery(),
	'replicas',
		(SELECT count(*) FROM pg_replication_slots WHERE slot_type = 'physical') +
		(SELECT count(*) FROM pg_stat_replication sender
			WHERE NOT EXISTS (SELECT 1 FROM pg_replication_slots WHERE active_pid = sender.pid))
)::text`

// Durability returns nil for SQLite, whose settings the store makes itself.
func (s *Store) Durability(ctx context.Context) (*Durability, error) {
	if !s.postgres {
		return nil, nil
	}
	return Get(ctx, s, func(tx *Tx) *Durability {
		return new(decode[Durability](tx, scalar[[]byte](tx, durabilityQuery)))
	})
}
