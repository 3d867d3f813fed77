//go:build crashpoints

package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	coretask "github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// signal is one that a worker has sent, and that has yet to arrive.
type signal struct{ workflowID, name string }

func (s *simulation) newID() string {
	s.ids++
	return fmt.Sprint("x", s.ids)
}

func (s *simulation) startRun(workflowID string) {
	request := agent.Request{Prompt: "Pay.", Scope: agent.Scope{Session: s.session}, OnUnknown: s.onUnknown}
	request.Tools.External = []agent.ExternalTool{{Name: external, Timeout: agent.Duration(waitLimit)}}
	input, err := payloads.ToPayloads(request)
	s.must(err)
	id := s.newID()
	s.execute(id, start{workflowID: workflowID, first: id, input: input, shortHistory: s.random.IntN(4) == 0}, nil)
}

// execute makes an execution the current one, and replays history on it.
func (s *simulation) execute(id string, from start, history []event) {
	s.tell("execution %s of %s begins with %d events", id, from.workflowID, len(history))
	s.current = newExecution(id, from)
	s.executions = append(s.executions, s.current)
	for _, e := range history {
		s.current.apply(e)
	}
	s.heard = false
	s.world.mutex.Lock()
	delete(s.world.harmless, from.workflowID)
	s.world.mutex.Unlock()
}

// rewind replaces the current execution with an earlier state of one of its run's.
func (s *simulation) rewind(keepID bool) {
	s.current.terminate()
	ofRun := slices.DeleteFunc(slices.Clone(s.executions), func(x *execution) bool {
		return x.first != s.current.first || x.workflowID != s.current.workflowID
	})
	old := pick(s.random, ofRun...)
	history := old.history[:s.random.IntN(max(len(old.history), 1))]
	// What the workflow did after the last event, it does anew.
	from := old.start
	from.markers = slices.DeleteFunc(slices.Clone(old.markers), func(m marker) bool { return m.at >= len(history) })
	if !keepID {
		s.execute(s.newID(), from, history)
		return
	}
	s.executions = s.executions[:slices.Index(s.executions, old)]
	s.execute(old.id, from, history)
	for i, t := range s.current.tasks {
		t.scheduled = old.tasks[i].scheduled
	}
}

// end gives a task's try its outcome, and applies the retry policy.
func (s *simulation) end(t *task, e event) {
	t.current = nil
	t.waitsFrom = time.Now()
	failure, _ := errors.AsType[*temporal.ApplicationError](e.err)
	policy := t.options.RetryPolicy
	final := failure != nil && (failure.NonRetryable() || slices.Contains(policy.NonRetryableErrorTypes, failure.Type()))
	if e.err == nil || final || t.tries == int(policy.MaximumAttempts) {
		e.ended = t.number
		t.execution.apply(e)
	}
}

// timeOut is a missed heartbeat, or another worker's word that this one is gone. The worker may hear of it, or go on unaware.
func (s *simulation) timeOut(t *task) {
	s.tell("%s times out", t.current)
	if s.random.IntN(2) == 0 {
		t.current.cancel()
	}
	s.end(t, event{err: pick(s.random, temporal.NewHeartbeatTimeoutError(), temporal.NewApplicationError("gone", wire.ErrorWorkerGone))})
}

// passTime also ends the tasks that no worker has taken in time.
func (s *simulation) passTime(elapsed time.Duration) {
	time.Sleep(elapsed)
	s.current.apply(event{elapsed: elapsed})
	for _, t := range s.openTasks() {
		if patience := t.options.ScheduleToStartTimeout; t.current == nil && patience > 0 && time.Since(t.waitsFrom) > patience {
			s.tell("nobody takes %s", t.name)
			t.execution.apply(event{ended: t.number, err: temporal.NewTimeoutError(enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START, nil)})
		}
	}
}

func (s *simulation) openTasks() []*task {
	if s.current.closed {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.current.tasks), func(t *task) bool { return t.over })
}

func (s *simulation) send(name string, payload any) {
	encoded, err := payloads.ToPayload(payload)
	s.must(err)
	s.current.apply(event{signal: name, payload: encoded})
}

func (s *simulation) find(id string) *execution {
	for _, x := range s.executions {
		if x.id == id {
			return x
		}
	}
	return nil
}

// cluster is asked while the simulation waits, and so needs no lock to read. No schedule has a child
// agent or a sandbox, so the methods for those are left out.
type cluster struct {
	coretask.Cluster
	s *simulation
}

func (c cluster) IsOpen(_ context.Context, run store.Run) (bool, error) {
	x := c.s.current
	return (!x.closed || x.next != nil) && (x.first == run.Key || x.first == run.Restarted), nil
}

func (c cluster) HasClosed(_ context.Context, id string) (bool, error) {
	x := c.s.current
	known := slices.ContainsFunc(c.s.executions, func(other *execution) bool { return other.workflowID == id })
	return known && (x.workflowID != id || x.closed && x.next == nil), nil
}

func (c cluster) IsRunning(_ context.Context, _, id string) (bool, error) {
	return c.s.current.id == id && !c.s.current.closed, nil
}

func (c cluster) Position(_ context.Context, run store.Run) (wire.RunPosition, error) {
	if x := c.s.find(run.LastExecution()); x != nil && x.closed {
		return x.position, nil
	}
	return wire.RunPosition{}, coretask.ErrNoHistory
}

func (c cluster) HasLost(_ context.Context, run store.Run) (bool, error) {
	return c.s.find(run.LastExecution()) == nil, nil
}

func (c cluster) Wake(id string) {
	c.s.mutex.Lock()
	defer c.s.mutex.Unlock()
	c.s.signals = append(c.s.signals, signal{id, wire.SignalWake})
}

func (cluster) CutShort(context.Context, time.Time) ([]string, error) { return nil, nil }

func (cluster) SignalSender(context.Context, coretask.Task, string, int) (string, error) {
	return "", nil
}
func (cluster) HostAnswers(context.Context, string) (bool, error) { return false, nil }
func (cluster) IndexWarning(context.Context) string               { return "not indexed" }
func (cluster) Warn(string, string)                               {}
