package conformance

import (
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/workspace/job"
)

var commandCases = map[string]func(*session){
	"CommandReportsStatusAndBothOutputs": func(s *session) {
		status := s.wait(s.start(job.Spec{Command: `cat; echo out; echo err >&2; exit 3`, Timeout: time.Minute}))
		if status.State != job.Exited || status.ExitStatus != 3 || status.Output != "out\nerr\n" {
			s.Errorf("got %+v", status)
		}
	},

	"CommandReportsWhatItChanged": func(s *session) {
		s.sh(`touch kept edited removed`)
		status := s.wait(s.start(job.Spec{Command: `echo x > edited; rm removed; touch added`, Timeout: time.Minute}))
		if got := slices.Sorted(slices.Values(status.Changed)); !slices.Equal(got, []string{"added", "edited", "removed"}) {
			s.Errorf("changed %q", got)
		}
	},

	"TimeoutKillsTheWholeTree": func(s *session) {
		// The loop has an end, so that a failure leaves nothing behind for long.
		loop := `: > log; (for i in $(seq 1000); do echo x >> log; sleep 0.02; done) & wait`
		if status := s.wait(s.start(job.Spec{Command: loop, Timeout: time.Second})); status.State != job.Exited || !status.TimedOut {
			s.Errorf("got %+v", status)
		}
		s.prints(`: > log; sleep 0.2; cat log`, "")
	},

	"CallOffBarsALateStart": func(s *session) {
		id := rand.Text()
		spec := job.Spec{Ticket: rand.Text(), Command: `touch ran`, Timeout: time.Minute}
		s.must(s.jobs.Reserve(s.Context(), id, spec))
		for range 2 {
			if status, err := s.jobs.CallOff(s.Context(), id, spec.Ticket); err != nil || status.State != job.NeverStarted {
				s.Fatalf("got %+v, %v", status, err)
			}
			if err := s.jobs.Start(s.Context(), id, spec); !errors.Is(err, agent.ErrRejected) {
				s.Errorf("a late start gave %v", err)
			}
		}
		if s.exists("ran") {
			s.Error("the command ran")
		}
	},
}
