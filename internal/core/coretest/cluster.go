package coretest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// Cluster is a [task.Cluster] that knows the runs which a test has started.
type Cluster struct {
	mutex sync.Mutex
	// runs holds the last run of each id.
	runs map[string]*Run
	// work holds the workflows that runs have started for their tools, by id.
	work    map[string]wire.WorkOutcome
	started []wire.Work
	// signals lists what has been sent, as "wake ID", "warn ID", "child ID", "cancel ID" and "tend SESSION".
	signals []string
}

func newCluster() *Cluster {
	return &Cluster{runs: map[string]*Run{}, work: map[string]wire.WorkOutcome{}}
}

// Signals returns what the engine has sent to workflows, as a word and an id.
func (c *Cluster) Signals() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.signals)
}

func (c *Cluster) note(what, id string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.signals = append(c.signals, what+" "+id)
}

func (c *Cluster) add(r *Run) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.runs[r.ID] = r
}

// Find returns the last run to have had an id, or nil.
func (c *Cluster) Find(id string) *Run {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.runs[id]
}

// IsOpen implements [task.Cluster].
func (c *Cluster) IsOpen(_ context.Context, record store.Run) (bool, error) {
	r := c.Find(record.ID)
	return r != nil && r.Key == record.Key && !r.closed.Load(), nil
}

// HasClosed implements [task.Cluster].
func (c *Cluster) HasClosed(_ context.Context, id string) (bool, error) {
	r := c.Find(id)
	return r != nil && r.closed.Load(), nil
}

// IsRunning implements [task.Cluster].
func (c *Cluster) IsRunning(_ context.Context, id, execution string) (bool, error) {
	r := c.Find(id)
	return r != nil && r.execution == execution && !r.closed.Load(), nil
}

// Position implements [task.Cluster].
func (c *Cluster) Position(_ context.Context, record store.Run) (wire.RunPosition, error) {
	if r := c.Find(record.ID); r != nil {
		return wire.RunPosition{Marks: r.marks}, nil
	}
	return wire.RunPosition{}, task.ErrNoHistory
}

// HasLost implements [task.Cluster].
func (c *Cluster) HasLost(_ context.Context, record store.Run) (bool, error) {
	return c.Find(record.ID) == nil, nil
}

// start is what a workflow does with work to start.
func (c *Cluster) start(work wire.Work) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.work[work.ID].State == wire.WorkAbsent {
		c.work[work.ID] = wire.WorkOutcome{State: wire.WorkRunning}
		c.started = append(c.started, work)
	}
}

// Started returns the work that runs have started for their tools.
func (c *Cluster) Started() []wire.Work {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.started)
}

// SetOutcome ends a tool's workflow, or makes Temporal forget it.
func (c *Cluster) SetOutcome(id string, outcome wire.WorkOutcome) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.work[id] = outcome
}

// Outcome implements [task.Cluster].
func (c *Cluster) Outcome(_ context.Context, id string) (wire.WorkOutcome, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.work[id], nil
}

// CutShort implements [task.Cluster].
func (*Cluster) CutShort(context.Context, time.Time) ([]string, error) { return nil, nil }

// SignalSender implements [task.Cluster].
func (*Cluster) SignalSender(context.Context, task.Task, string, int) (string, error) { return "", nil }

// HostAnswers implements [task.Cluster].
func (*Cluster) HostAnswers(context.Context, string) (bool, error) { return false, nil }

// IndexWarning implements [task.Cluster].
func (*Cluster) IndexWarning(context.Context) string { return "" }

// Cancel implements [task.Cluster].
func (c *Cluster) Cancel(_ context.Context, id string) error {
	c.note("cancel", id)
	return nil
}

// Tend implements [task.Cluster].
func (c *Cluster) Tend(_ context.Context, in wire.TendInput) error {
	c.note("tend", in.Session)
	return nil
}

// Wake implements [task.Cluster].
func (c *Cluster) Wake(id string) { c.note("wake", id) }

// Warn implements [task.Cluster].
func (c *Cluster) Warn(id, _ string) { c.note("warn", id) }

// ChildDone implements [task.Cluster].
func (c *Cluster) ChildDone(_, childID string) { c.note("child", childID) }

// Deliver implements [task.Cluster].
func (c *Cluster) Deliver(_ context.Context, in wire.NotifyInput) error {
	c.note("deliver", in.Event.RunID)
	return nil
}

// Running implements [task.Cluster].
func (*Cluster) Running(context.Context) ([]string, error) { return nil, nil }

// FailActivitiesOf implements [task.Cluster].
func (*Cluster) FailActivitiesOf(context.Context, string, string) (bool, error) { return false, nil }
