// Package memory is a Temporal that lives in a test's process, and whose clock can be moved on.
//
// Each execution is the real workflow in a test environment of the SDK's. Those environments know
// nothing of each other, so a [Server] takes over all that passes between workflows: time,
// activities, children, signals and cancels. It also answers the SDK's own client, which lets
// reckon's client and its questions to Temporal work unchanged.
//
// One lock guards everything, and workflow code runs only while its holder waits for it.
package memory

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
)

const namespace = "default"

var (
	payloads = converter.GetDefaultDataConverter()
	failures = temporal.GetDefaultFailureConverter()
	silence  = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
)

func quietSuite() *testsuite.WorkflowTestSuite {
	suite := new(testsuite.WorkflowTestSuite)
	suite.SetLogger(silence)
	return suite
}

// Options are what a [Server] is made from.
type Options struct {
	// Background is the workflow type whose activities [Server.Settle] does not wait for.
	Background string
	// Report is told of a workflow that panics or is not registered. A real server would keep
	// trying its task, and this one fails it.
	Report func(error)
}

// Server is safe for concurrent use.
type Server struct {
	options Options
	skipped atomic.Int64
	// tries counts the goroutines that serve activities.
	tries sync.WaitGroup

	mutex sync.Mutex
	// changed is closed and replaced after each change.
	changed    chan struct{}
	agenda     []func()
	executions []*execution
	latest     map[string]*execution // by workflow id
	workers    map[string]*Worker    // by task queue
	tasks      []*task
	timers     []*timer
	alarm      *time.Timer
	// killed is a worker that has yet to be replaced.
	killed  *Worker
	stopped bool
}

// New returns a server with no workers.
func New(options Options) *Server {
	return &Server{options: options, changed: make(chan struct{}), latest: map[string]*execution{}, workers: map[string]*Worker{}}
}

// change runs do and all that follows from it, until every workflow waits.
func (s *Server) change(do func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.next(do)
	for len(s.agenda) > 0 {
		first := s.agenda[0]
		s.agenda = s.agenda[1:]
		first()
	}
	s.startTasks()
	s.setAlarm()
	close(s.changed)
	s.changed = make(chan struct{})
}

// next puts off work that moves a workflow, since one workflow cannot move inside another's step.
func (s *Server) next(do func()) { s.agenda = append(s.agenda, do) }

// await returns once holds does, which it calls with the lock held.
func (s *Server) await(ctx context.Context, holds func() bool) error {
	for {
		s.mutex.Lock()
		held := holds()
		changed := s.changed
		s.mutex.Unlock()
		if held {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// look runs code that changes nothing.
func (s *Server) look(read func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	read()
}

// Obstacles describes the work that is under way, has no worker or keeps failing.
func (s *Server) Obstacles() (found []string) {
	s.look(func() {
		for _, x := range s.executions {
			if x.open() && s.workers[x.queue] == nil {
				found = append(found, fmt.Sprintf("no worker serves the task queue %q for the workflow %s", x.queue, x.name))
			}
		}
		for _, t := range s.tasks {
			found = append(found, t.describe())
		}
	})
	return found
}

// Stop terminates every workflow, and waits for the activities to return until ctx ends.
func (s *Server) Stop(ctx context.Context) error {
	s.change(func() {
		s.stopped = true
		for _, x := range slices.Clone(s.executions) {
			x.terminate()
		}
	})
	return awaitGroup(ctx, &s.tries)
}

func awaitGroup(ctx context.Context, group *sync.WaitGroup) error {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
