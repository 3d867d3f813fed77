package memory

import (
	"context"
	"slices"
	"time"
)

const (
	// shortPause is the longest timer that counts as part of the work, like the pause before a retry.
	shortPause = 5 * time.Second
	// mostPauses bounds the time that one Settle skips, since some retries never end.
	mostPauses = time.Minute
)

type timer struct {
	owner  *execution
	due    time.Time
	length time.Duration
	fire   func()
}

// Now returns the real time plus all that has been skipped.
func (s *Server) Now() time.Time {
	return time.Now().Add(time.Duration(s.skipped.Load())).Round(0)
}

// after sets a timer that ends with its owner.
func (s *Server) after(owner *execution, length time.Duration, fire func()) *timer {
	t := &timer{owner: owner, due: s.Now().Add(length), length: length, fire: fire}
	s.timers = append(s.timers, t)
	slices.SortStableFunc(s.timers, func(a, b *timer) int { return a.due.Compare(b.due) })
	return t
}

func (s *Server) stopTimers(stopped ...*timer) {
	s.timers = slices.DeleteFunc(s.timers, func(t *timer) bool { return slices.Contains(stopped, t) })
}

// setAlarm lets timers fire while the test waits in real time.
func (s *Server) setAlarm() {
	if s.alarm != nil {
		s.alarm.Stop()
	}
	if len(s.timers) > 0 {
		s.alarm = time.AfterFunc(s.timers[0].due.Sub(s.Now()), func() { s.change(s.fireFirst) })
	}
}

// fireFirst fires the earliest timer, if it is due.
func (s *Server) fireFirst() {
	if len(s.timers) > 0 && !s.timers[0].due.After(s.Now()) {
		first := s.timers[0]
		s.timers = s.timers[1:]
		first.fire()
	}
}

func (s *Server) moveTo(moment time.Time) { s.skipped.Add(int64(max(moment.Sub(s.Now()), 0))) }

// busy reports whether an activity is under way that somebody waits for, or a worker is on its way.
func (s *Server) busy() bool {
	return s.killed != nil || slices.ContainsFunc(s.tasks, func(t *task) bool { return t.try != nil && t.owner.name != s.options.Background })
}

// advance fires timers in order for as long as wanted says so. The clock moves only while no
// activity is under way, so that none times out because time was skipped. Each wait for the
// activities may take up to patience.
func (s *Server) advance(patience time.Duration, wanted func() bool) error {
	for done := false; !done; {
		waiting, stop := context.WithTimeout(context.Background(), patience)
		err := s.await(waiting, func() bool { return !s.busy() })
		stop()
		if err != nil {
			return err
		}
		s.change(func() {
			switch {
			case s.busy():
			case len(s.timers) > 0 && wanted():
				s.moveTo(s.timers[0].due)
				s.fireFirst()
			default:
				done = true
			}
		})
	}
	return nil
}

// Settle returns once nothing is left to do but wait. It skips short pauses on the way.
func (s *Server) Settle(patience time.Duration) error {
	before := s.skipped.Load()
	return s.advance(patience, func() bool {
		pausing := slices.ContainsFunc(s.timers, func(t *timer) bool { return t.length <= shortPause })
		return !s.timers[0].due.After(s.Now()) || pausing && time.Duration(s.skipped.Load()-before) < mostPauses
	})
}

// Skip moves the clock on, and lets the work that each timer starts finish before the next fires.
func (s *Server) Skip(length, patience time.Duration) error {
	end := s.Now().Add(length)
	if err := s.advance(patience, func() bool { return !s.timers[0].due.After(end) }); err != nil {
		return err
	}
	s.change(func() { s.moveTo(end) })
	return s.Settle(patience)
}
