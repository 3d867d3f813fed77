package store

import (
	"time"

	"github.com/reckon/reckon/agent"
)

// Host is a data directory, and the workers that share it.
type Host struct {
	ID   string    `json:"id"`
	Name string    `json:"name"`
	Seen time.Time `json:"seen"`
	// Place tells the data directory that serves as the host from its copies.
	Place string `json:"place,omitempty"`
	// Lost is set once a person has declared the host gone. It can then claim nothing.
	Lost *agent.HostLoss `json:"lost,omitempty"`
}

// MovedFrom reports whether a copy of the data directory has replaced the one at place.
func (h Host) MovedFrom(place string) bool { return h.Place != "" && h.Place != place }

// FindHost loads a host.
func (tx *Tx) FindHost(id string) (Host, bool) {
	return first(lookUpAll[Host](tx, HostOf(id)))
}

// HostRetired reports whether a person has declared a host gone.
func (tx *Tx) HostRetired(id string) bool {
	host, found := tx.FindHost(id)
	return found && host.Lost != nil
}

// HostMoved reports whether a copy of a host's data directory has replaced the one at place.
func (tx *Tx) HostMoved(id, place string) bool {
	host, found := tx.FindHost(id)
	return found && host.MovedFrom(place)
}

// Hosts returns every host that has used the store.
func (tx *Tx) Hosts() []Host { return bodies[Host](tx, `SELECT body FROM hosts ORDER BY id`) }

// UpdateHost changes a host's record, which it creates if need be.
func (tx *Tx) UpdateHost(id string, change func(*Host)) {
	tx.Lock("host " + id)
	host, found := tx.FindHost(id)
	if !found {
		host = Host{ID: id}
	}
	change(&host)
	tx.exec(`INSERT INTO hosts (id, body) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET body = excluded.body`, id, encode(tx, host))
}
