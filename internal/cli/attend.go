package cli

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/text"
)

const (
	lookEvery    = 300 * time.Millisecond
	catchUpLooks = 4
	// lastEventsPatience is how long a result waits for the progress that led to it.
	lastEventsPatience = 3 * time.Second
)

// attendant shows a run to the person who started it, and asks them what it waits for.
type attendant struct {
	*app
	connection *connection
	run        *client.Run
	progress   *progress
	// told holds the warnings and pending things that have been shown.
	told map[string]bool
	// looks counts how often each pending thing has been seen.
	looks      map[string]int
	canceling  bool
	lastStatus agent.Status
}

// attend follows a run to its end and prints the result. Ctrl-C cancels the run.
func (a *app) attend(ctx context.Context, c *connection, run *client.Run) error {
	a.notef("run %s", run.ID())
	if c.ui != "" {
		a.notef("  %s/namespaces/%s/workflows/%s", c.ui, c.namespace, url.PathEscape(run.ID()))
	}
	a.notef("\n")
	t := &attendant{
		app:        a,
		connection: c,
		run:        run,
		progress:   a.newProgress(),
		told:       map[string]bool{},
		looks:      map[string]int{},
	}
	result, err := t.follow(ctx)
	t.progress.endLine()
	if err != nil {
		a.notef("run %s has not ended\n  to go on: %s\n", run.ID(), a.suggest("resume", run.ID()))
		return err
	}
	err = a.printResult(result, isTerminal(a.stdout) && t.progress.hasShown(result.Text))
	session := t.lastStatus.Scope
	if result.Outcome == agent.Canceled && session.Session != "" {
		a.notef("  to go on in its session: %s\n", a.suggest("run", "--session", sessionName(session), "PROMPT"))
	}
	return err
}

type runEnd struct {
	result agent.Result
	err    error
}

func (t *attendant) follow(interruptible context.Context) (agent.Result, error) {
	ctx, stop := context.WithCancel(context.WithoutCancel(interruptible))
	defer stop()
	events := t.watch(ctx)
	ended := make(chan runEnd, 1)
	go func() {
		result, err := t.run.Wait(ctx)
		ended <- runEnd{result, err}
	}()
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	interrupted := interruptible.Done()
	for {
		select {
		case event, more := <-events:
			if !more {
				events = nil
			}
			t.progress.show(event)
		case <-ticker.C:
			t.look(interruptible)
		case <-interrupted:
			if cause := context.Cause(interruptible); !errors.Is(cause, errInterrupted) {
				return agent.Result{}, cause
			}
			interrupted = nil
			t.canceling = true
			t.progress.endLine()
			t.notef("canceling; press Ctrl-C again to leave at once\n")
			if err := t.run.Cancel(ctx); err != nil {
				return agent.Result{}, err
			}
		case end := <-ended:
			if end.err == nil {
				t.refresh(ctx)
				t.showRest(events, end.result)
			}
			return end.result, end.err
		}
	}
}

// watch delivers the run's events. Progress is a courtesy, so its failure does not end the command.
func (t *attendant) watch(ctx context.Context) chan agent.Event {
	events := make(chan agent.Event)
	go func() {
		defer close(events)
		for event, err := range t.run.Watch(ctx, "") {
			if err != nil {
				t.log.Warn("progress cannot be shown", zap.Error(err))
				return
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return
			}
		}
	}()
	return events
}

func (t *attendant) showRest(events chan agent.Event, result agent.Result) {
	if events == nil || result.Usage.ModelCalls == 0 {
		return
	}
	timeout := time.After(lastEventsPatience)
	for {
		select {
		case event, more := <-events:
			if !more {
				return
			}
			t.progress.show(event)
		case <-timeout:
			return
		}
	}
}

// refresh reads the run's status, and shows its new warnings.
func (t *attendant) refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	run, err := t.connection.lookUp(ctx, t.run.ID())
	if err != nil {
		t.log.Debug("the status could not be read", zap.Error(err))
		return
	}
	t.lastStatus = run.status
	warnings := run.status.Warnings
	if run.status.State == agent.StateWaitingForHost {
		warnings = append(slices.Clip(warnings), "the run waits for a worker on host "+run.status.Host+", which has its workspace")
	}
	if outage := run.status.Outage; outage != nil {
		warnings = append(slices.Clip(warnings), describeOutage(*outage))
	}
	for _, setback := range run.setbacks {
		warnings = append(slices.Clip(warnings), "trying again after: "+setback)
	}
	for _, warning := range warnings {
		if t.isNews(warning) {
			t.progress.endLine()
			t.notef("warning: %s\n", text.Line(warning, 1000))
		}
	}
}

func (t *attendant) isNews(what string) bool {
	told := t.told[what]
	t.told[what] = true
	return !told
}

// look asks about what the run waits for. The status is the source, and not the events: it
// includes what children wait for, and leaves out what was decided long ago.
func (t *attendant) look(ctx context.Context) {
	if t.canceling {
		return
	}
	t.refresh(ctx)
	for _, pending := range t.lastStatus.Pending {
		if !t.caughtUp(pending) || !t.isNews(pending.ID+pending.Digest) {
			continue
		}
		t.progress.flush()
		if !t.canAsk() || pending.Kind == agent.PendingTool {
			t.notef("%s", t.advice(t.run.ID(), pending))
			continue
		}
		stillPending, stop := t.whilePending(ctx, pending)
		err := t.interview(stillPending, t.run, pending)
		switch {
		case err == nil || ctx.Err() != nil:
		case stillPending.Err() != nil:
			t.notef("\nthat is no longer pending\n")
		default:
			t.notef("%s", t.howToDecide(t.run.ID(), pending))
		}
		stop()
		return // the status is stale by now
	}
}

// caughtUp reports whether what led to pending has been shown, or has been waited for long enough.
func (t *attendant) caughtUp(pending agent.Pending) bool {
	t.looks[pending.ID]++
	return t.progress.announced[pending.ID] || t.looks[pending.ID] > catchUpLooks
}

// whilePending returns a context that ends once the run no longer waits for pending.
func (t *attendant) whilePending(ctx context.Context, pending agent.Pending) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		looks := time.NewTicker(time.Second)
		defer looks.Stop()
		for t.mayStillWait(ctx, pending) {
			select {
			case <-looks.C:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, stop
}

// mayStillWait reports whether the run waits for pending. A look that fails proves nothing.
func (t *attendant) mayStillWait(ctx context.Context, pending agent.Pending) bool {
	run, err := t.connection.lookUp(ctx, t.run.ID())
	if err != nil {
		return true
	}
	return run.open && slices.ContainsFunc(run.status.Pending, func(p agent.Pending) bool { return p.ID == pending.ID })
}
