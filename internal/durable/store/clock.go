package store

import "time"

// Now returns the time for whatever must agree with a workflow's timers, such as an approval's
// expiry, and for what people read. An action's own deadline goes by [time.Now], as its context does.
func (s *Store) Now() time.Time {
	if s.Clock == nil {
		return time.Now()
	}
	return s.Clock()
}

// Now is [Store.Now].
func (tx *Tx) Now() time.Time { return tx.store.Now() }
