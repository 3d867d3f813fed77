// Package fair limits how much is done at once, and shares that out among tenants.
package fair

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"
	"sync"
	"time"
)

// Slots are given to the waiting tenant that has the fewest, to equal ones in turn, and within a tenant to
// the oldest request. So one tenant may have them all, until another wants one.
type Slots struct {
	mutex   sync.Mutex
	free    int
	held    map[string]int
	waiting map[string][]*request
	// served is when a tenant was last given a slot for which it had waited. It is kept while the tenant
	// holds one or waits.
	served map[string]time.Time
}

type request struct {
	since   time.Time
	granted chan struct{}
}

// New returns so many slots.
func New(count int) *Slots {
	return &Slots{free: count, held: map[string]int{}, waiting: map[string][]*request{}, served: map[string]time.Time{}}
}

// TryTake takes a slot if one is free. The tenant must give it back with [Slots.Release].
func (s *Slots) TryTake(tenant string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.takeFree(tenant)
}

func (s *Slots) takeFree(tenant string) bool {
	if s.free == 0 {
		return false
	}
	s.free--
	s.held[tenant]++
	return true
}

// Take waits for a slot, and reports whether it got one before ctx ended. A request that comes again
// keeps its place by giving the time at which it first came.
func (s *Slots) Take(ctx context.Context, tenant string, since time.Time) bool {
	r := &request{since: since, granted: make(chan struct{})}
	if s.takeOrQueue(tenant, r) {
		return true
	}
	select {
	case <-r.granted:
		return true
	case <-ctx.Done():
		return !s.withdraw(tenant, r)
	}
}

func (s *Slots) takeOrQueue(tenant string, r *request) (taken bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.takeFree(tenant) {
		return true
	}
	queue := s.waiting[tenant]
	place := sort.Search(len(queue), func(i int) bool { return queue[i].since.After(r.since) })
	s.waiting[tenant] = slices.Insert(queue, place, r)
	return false
}

// withdraw reports false if the request has been granted meanwhile.
func (s *Slots) withdraw(tenant string, r *request) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	place := slices.Index(s.waiting[tenant], r)
	if place >= 0 {
		s.dequeue(tenant, place)
	}
	return place >= 0
}

func (s *Slots) dequeue(tenant string, place int) {
	s.waiting[tenant] = slices.Delete(s.waiting[tenant], place, place+1)
	if len(s.waiting[tenant]) == 0 {
		delete(s.waiting, tenant)
		s.forgetIfIdle(tenant)
	}
}

func (s *Slots) forgetIfIdle(tenant string) {
	if s.held[tenant] == 0 && len(s.waiting[tenant]) == 0 {
		delete(s.held, tenant)
		delete(s.served, tenant)
	}
}

// Release gives a slot back.
func (s *Slots) Release(tenant string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.free++
	s.held[tenant]--
	s.forgetIfIdle(tenant)
	if len(s.waiting) == 0 {
		return
	}
	next := slices.MinFunc(slices.Collect(maps.Keys(s.waiting)), func(a, b string) int {
		return cmp.Or(s.held[a]-s.held[b], s.unservedSince(a).Compare(s.unservedSince(b)))
	})
	s.served[next] = time.Now()
	s.takeFree(next)
	close(s.waiting[next][0].granted)
	s.dequeue(next, 0)
}

// unservedSince is a waiting tenant's place in the turns. A request that leaves and comes again does not move it back.
func (s *Slots) unservedSince(tenant string) time.Time {
	oldest := s.waiting[tenant][0].since
	if served := s.served[tenant]; served.After(oldest) {
		return served
	}
	return oldest
}
