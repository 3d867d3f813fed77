package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.temporal.io/api/serviceerror"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc/codes"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Watch yields the run's events after cursor, or with "" from the start. Stored events come in
// order and once, and the last is always [agent.EventDone], with what [Run.Wait] returns. Live
// events are mixed in if the request has Stream set. Watch waits out a worker or a server that is
// away, and stops after an error.
func (r *Run) Watch(ctx context.Context, cursor string) iter.Seq2[agent.Event, error] {
	return func(yield func(agent.Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		from, err := wire.ParseCursor(cursor)
		if err == nil {
			err = r.client.via.watch(ctx, r, from, yield)
		}
		if err != nil && !errors.Is(err, errStoppedWatching) {
			yield(agent.Event{}, err)
		}
	}
}

var errStoppedWatching = errors.New("the caller has stopped watching")

type watcher struct {
	run      *Run
	console  console
	yield    func(agent.Event, error) bool
	position wire.WatchInput
}

func (viaTemporal) watch(ctx context.Context, r *Run, from wire.Cursor, yield func(agent.Event, error) bool) error {
	console, current, err := r.locate(ctx)
	if err != nil || from.Done {
		return err
	}
	w := &watcher{run: r, console: console, yield: yield, position: wire.WatchInput{Run: current, After: from.After}}
	if from != (wire.Cursor{}) {
		w.position.Run.First = from.First
	}
	// Of a run that Temporal has forgotten, or whose id has been reused, there is only the store.
	var result *agent.Result
	if current.First != "" && current == w.position.Run {
		if result, err = w.follow(ctx); err != nil {
			return err
		}
	}
	return w.finish(ctx, result)
}

// follow yields events until the run's workflow closes, and returns its result.
func (w *watcher) follow(ctx context.Context) (*agent.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	closed := persist(ctx, w.run.Wait)
	w.position.Live = &wire.LiveCursor{Pause: w.run.client.livePause}
	stored := w.poll(ctx)
	var lull <-chan time.Time
	for {
		select {
		case end := <-closed:
			return &end.value, end.err
		case page := <-stored:
			if page.err != nil {
				return nil, page.err
			}
			if err := w.deliver(page.value); err != nil {
				return nil, err
			}
			if events := page.value.Events; len(events) > 0 && events[len(events)-1].Type == agent.EventDone {
				lull = time.After(time.Second) // the workflow is about to close, unless it is retried
			} else {
				stored = w.poll(ctx)
			}
		case <-lull:
			stored = w.poll(ctx)
		}
	}
}

// finish yields the stored events that are left, and then the end.
func (w *watcher) finish(ctx context.Context, result *agent.Result) error {
	w.position.Closed = true
	var page wire.Events
	for !page.Last {
		polled := <-w.poll(ctx)
		page = polled.value
		if polled.err != nil {
			return polled.err
		}
		if err := w.deliver(page); err != nil {
			return err
		}
	}
	switch {
	case result != nil && result.Usage.ModelCalls > 0 && !page.Admitted && w.console.current().client.standsInFor != "":
		return noWorker(w.console.current().client.standsInFor) // the events are in another store
	case result != nil:
	case page.Result != nil:
		result = page.Result
	case page.Admitted:
		result = new(cutShort(agent.Status{RunID: w.run.id}))
	default:
		return agent.Errorf(agent.CodeNotFound, "there is no run %q", w.run.id)
	}
	w.yield(agent.Event{
		Cursor: wire.Cursor{First: w.position.Run.First, After: w.position.After, Done: true}.String(),
		RunID:  w.run.id,
		Time:   time.Now(),
		Type:   agent.EventDone,
		Data:   agent.EventData{Result: result},
	}, nil)
	return nil
}

func (w *watcher) poll(ctx context.Context) <-chan answer[wire.Events] {
	position := w.position
	return persist(ctx, func(ctx context.Context) (wire.Events, error) {
		page, err := ask(ctx, w.console, wire.ReadEvents, position)
		if errors.Is(err, ErrNoWorker) && !position.Closed {
			err = nil // the run waits for one too
		}
		return page, err
	})
}

func (w *watcher) deliver(page wire.Events) error {
	if err := w.deliverLive(page); err != nil {
		return err
	}
	for _, event := range page.Events {
		w.position.After++
		if event.Type == agent.EventDone {
			continue // it may be that of a try which Temporal repeats
		}
		if err := w.emit(event); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) deliverLive(page wire.Events) error {
	for _, event := range page.Live {
		w.position.Live = &wire.LiveCursor{Pause: w.position.Live.Pause, Shown: page.Shown}
		if err := w.emit(event); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) emit(event agent.Event) error {
	event.Cursor = wire.Cursor{First: w.position.Run.First, After: w.position.After}.String()
	if !w.yield(event, nil) {
		return errStoppedWatching
	}
	return nil
}

type answer[T any] struct {
	value T
	err   error
}

// persist calls get in the background, and again for as long as its failure may pass.
func persist[T any](ctx context.Context, get func(context.Context) (T, error)) <-chan answer[T] {
	answered := make(chan answer[T], 1)
	go func() {
		var value T
		err := retry(ctx, func() (err error) {
			value, err = get(ctx)
			if err != nil && !mayPass(err) {
				return backoff.Permanent(err)
			}
			return err
		}, doubling(100*time.Millisecond, 2*time.Second), untilCanceled)
		answered <- answer[T]{value: value, err: cmp.Or(ctx.Err(), err)}
	}()
	return answered
}

// mayPass reports whether an error comes of a server, a store or a console that went away.
func mayPass(err error) bool {
	if _, slow := errors.AsType[*temporalclient.WorkflowUpdateServiceTimeoutOrCanceledError](err); slow {
		return true
	}
	if failure, ok := errors.AsType[serviceerror.ServiceError](err); ok {
		switch failure.Status().Code() {
		case codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted, codes.Aborted, codes.Canceled, codes.Internal:
			return true
		default:
			return notFound(err)
		}
	}
	return errors.Is(err, context.DeadlineExceeded) || temporal.IsApplicationError(err) || temporal.IsTimeoutError(err) || temporal.IsCanceledError(err)
}
