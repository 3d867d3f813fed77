package dispatch

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// Revisiter looks once more at open effects that no inspection is coming for. Their owner's death, or
// this host's return, may be the proof that the last one lacked; and what an ended run has left running
// must be stopped. Only one goroutine may use it.
type Revisiter struct {
	dispatcher *Dispatcher
	// seen holds the attempts that have had their look, by effect, so that a probe is not called for
	// as long as a person takes.
	seen map[string]int
	// resting says when the next look is due, by effect, for work that Temporal must be asked about.
	resting map[string]time.Time
}

const restBetweenLooks = 10 * time.Second

// NewRevisiter returns one that has seen nothing.
func (d *Dispatcher) NewRevisiter() *Revisiter {
	return &Revisiter{dispatcher: d, seen: map[string]int{}, resting: map[string]time.Time{}}
}

// Revisit looks at the open effects that list returns, leaving out those that a live run will inspect.
func (v *Revisiter) Revisit(ctx context.Context, list func(*store.Tx) []store.Effect) error {
	d := v.dispatcher
	var unattended []store.Effect
	runEnded := map[string]bool{} // by effect
	err := d.Store.Read(ctx, func(tx *store.Tx) error {
		for _, e := range list(tx) {
			if e.Call.Kind == wire.KindSandbox || e.Unclaimed {
				continue
			}
			runEnded[e.ID] = !tx.Run(e.RunKey).Live()
			if runEnded[e.ID] || e.State == store.InDoubt {
				unattended = append(unattended, e)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	maps.DeleteFunc(v.seen, func(id string, _ int) bool {
		_, open := runEnded[id]
		return !open
	})
	maps.DeleteFunc(v.resting, func(_ string, until time.Time) bool { return time.Now().After(until) })
	var problems []error
	for _, e := range unattended {
		if number, seen := v.seen[e.ID]; seen && number == e.Attempt || d.Journal.Held(e) {
			continue
		}
		if _, rests := v.resting[e.ID]; rests {
			continue
		}
		if e.Handover != nil {
			v.resting[e.ID] = time.Now().Add(restBetweenLooks)
		}
		goesOn := d.mayYetReport(ctx, e)
		_, err := d.Journal.Inspect(ctx, e, d.probe(e, runEnded[e.ID]), time.Now())
		if err == nil && !goesOn {
			v.seen[e.ID] = e.Attempt
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// mayYetReport reports whether an open effect is a command or a workflow whose result may still turn up, so
// that it is worth probing again. One that a probe could not reach may be running until its
// deadline, and a supervisor holds a result for as long as its disk is full.
func (d *Dispatcher) mayYetReport(ctx context.Context, e store.Effect) bool {
	command := d.Runs.TraitsOf(e).Command
	if !command && !e.Awaited() {
		return false
	}
	if command && time.Now().Before(e.Deadline.Add(effect.Grace+time.Minute)) {
		return true
	}
	if !command {
		found, err := effect.Guard(ctx, d.probe(e, false))
		return found.Running || err != nil
	}
	alive, err := d.Alive(ctx, e)
	return alive || err != nil
}
