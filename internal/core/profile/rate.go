package profile

import (
	"cmp"
	"time"

	"github.com/reckon/reckon/internal/system/cache"
	"github.com/reckon/reckon/internal/text"
)

// leastHold is how long a key rests after a refusal that names no time.
const leastHold = time.Second

// rateLimits is what a worker has heard of its keys' limits. A provider keeps one for each key and model.
type rateLimits struct {
	// accounts has the account that each tenant's last call of a profile used. A key may come from the
	// worker's program, which is asked only when a call is made.
	accounts *cache.Cache[string]
	holds    *cache.Cache[hold] // by account
}

type hold struct {
	until time.Time
	// finder is the key of the run that was refused, which has a pause of its own.
	finder string
}

func newRateLimits() *rateLimits {
	return &rateLimits{accounts: cache.New[string](4 << 20), holds: cache.New[hold](1 << 20)}
}

func accountOf(m Model, key string) string { return text.Digest(m.BaseURL + " " + m.Model + " " + key) }

// NoteKey remembers the key with which a tenant calls a model.
func (s *Set) NoteKey(tenant string, m Model, key string) {
	account := accountOf(m, key)
	s.limits.accounts.Add(m.Name+" "+tenant, account, len(account))
}

func (s *Set) account(tenant string, m Model) string {
	if account, known := s.limits.accounts.Get(m.Name + " " + tenant); known {
		return account
	}
	key, _ := m.Key() // the call itself says if there is none
	return accountOf(m, key)
}

// NoteLimited records that a run has been told to slow down.
func (s *Set) NoteLimited(tenant string, m Model, runKey string, retryAfter time.Duration, now time.Time) {
	account := s.account(tenant, m)
	until := now.Add(cmp.Or(retryAfter, leastHold))
	if known, _ := s.limits.holds.Get(account); until.After(known.until) {
		s.limits.holds.Add(account, hold{until: until, finder: runKey}, len(runKey))
	}
}

// Hold returns how long a run should keep from a model, since another run has been told to slow down.
func (s *Set) Hold(tenant string, m Model, runKey string, now time.Time) time.Duration {
	known, held := s.limits.holds.Get(s.account(tenant, m))
	if !held || known.finder == runKey {
		return 0
	}
	return max(known.until.Sub(now), 0)
}
