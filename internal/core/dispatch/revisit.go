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
}

// NewRevisiter returns one that has seen nothing.
func (d *Dispatcher) NewRevisiter() *Revisiter {
	return &Revisiter{dispatcher: d, seen: map[string]int{}}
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
	var problems []error
	for _, e := range unattended {
		if number, seen := v.seen[e.ID]; seen && number == e.Attempt || d.Journal.Held(e) {
			continue
		}
		unfinished := d.mayYetReport(ctx, e)
		_, err := d.Journal.Inspect(ctx, e, d.probe(e, runEnded[e.ID]), time.Now())
		if err == nil && !unfinished {
			v.seen[e.ID] = e.Attempt
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// mayYetReport reports whether an open effect is a command whose result may still turn up, so
// that it is worth probing again. One that a probe could not reach may be running until its
// deadline, and a supervisor holds a result for as long as its disk is full.
func (d *Dispatcher) mayYetReport(ctx context.Context, e store.Effect) bool {
	if !d.Runs.TraitsOf(e).Command {
		return false
	}
	if time.Now().Before(e.Deadline.Add(effect.Grace + time.Minute)) {
		return true
	}
	alive, err := d.Alive(ctx, e)
	return alive || err != nil
}
