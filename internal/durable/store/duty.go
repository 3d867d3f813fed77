package store

import "time"

// TakeDuty reports whether a host is the one to do, for the next term, a piece of work that concerns
// all hosts. It keeps the duty for as long as it asks again in time. The work must be safe to repeat:
// a host that was frozen may still be at it when another takes over.
func (tx *Tx) TakeDuty(name, host string, term time.Duration) bool {
	now := time.Now()
	_, taken := value[int](tx, `INSERT INTO duties (name, host, expires) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET host = excluded.host, expires = excluded.expires
		WHERE duties.host = excluded.host OR duties.expires < $4
		RETURNING 1`, name, host, millis(now.Add(term)), millis(now))
	return taken
}
