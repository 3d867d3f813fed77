package e2b

import "sync"

type faults struct {
	dropCreates, loseOutcomes, refuseCreates, failKills, cutStreams, failEnvd int

	refusal      reply
	delayListing bool
	// holds has every hold asked for; those before nextHold have caught their create.
	holds    []*hold
	nextHold int
}

type hold struct {
	arrived, released chan struct{}
	release           func()
}

// take uses up one of a fault's turns, if it has any left.
func take(turns *int) bool {
	if *turns <= 0 {
		return false
	}
	*turns--
	return true
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// DropCreateReplies lets the next n creates succeed, then closes their connections unanswered.
func (s *Server) DropCreateReplies(n int) { s.locked(func() { s.faults.dropCreates = n }) }

// LoseCreateOutcomes is [Server.DropCreateReplies], and answers a repeat under the same key with 422.
func (s *Server) LoseCreateOutcomes(n int) {
	s.locked(func() {
		s.faults.dropCreates = n
		s.faults.loseOutcomes = n
	})
}

// RefuseCreates answers the next n creates with an HTTP status and an optional error_code, and
// makes no sandbox.
func (s *Server) RefuseCreates(n, status int, errorCode string) {
	s.locked(func() {
		s.faults.refuseCreates = n
		s.faults.refusal = reply{status, errorBody{Code: status, Message: "the create was refused", ErrorCode: errorCode}}
	})
}

// HoldCreate makes the next create wait, before its sandbox exists, until release is called.
// It then goes ahead even if its client has left. The channel is closed when it arrives.
func (s *Server) HoldCreate() (arrived <-chan struct{}, release func()) {
	held := &hold{arrived: make(chan struct{}), released: make(chan struct{})}
	held.release = sync.OnceFunc(func() { close(held.released) })
	s.locked(func() { s.faults.holds = append(s.faults.holds, held) })
	return held.arrived, held.release
}

func (s *Server) awaitRelease() {
	var held *hold
	s.locked(func() {
		if f := &s.faults; f.nextHold < len(f.holds) {
			held = f.holds[f.nextHold]
			f.nextHold++
		}
	})
	if held != nil {
		close(held.arrived)
		<-held.released
	}
}

// DelayListing keeps the sandboxes created from now on out of listings, until reveal is called.
func (s *Server) DelayListing() (reveal func()) {
	s.locked(func() { s.faults.delayListing = true })
	return func() {
		s.locked(func() {
			s.faults.delayListing = false
			for _, box := range s.sandboxes {
				box.unlisted = false
			}
		})
	}
}

// FailKills answers the next n kills with 500, and leaves their sandboxes alone.
func (s *Server) FailKills(n int) { s.locked(func() { s.faults.failKills = n }) }

// CutStreams breaks the next n process streams just after their processes have started.
func (s *Server) CutStreams(n int) { s.locked(func() { s.faults.cutStreams = n }) }

// FailSandboxRequests has the proxy answer the next n requests for any envd with 502.
func (s *Server) FailSandboxRequests(n int) { s.locked(func() { s.faults.failEnvd = n }) }

// Expire ends a sandbox, running or paused, as if its time were up.
func (s *Server) Expire(id string) {
	s.locked(func() {
		if box := s.find(id); box != nil {
			box.end(Expired)
		}
	})
}
