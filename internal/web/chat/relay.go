package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/wire"
)

// audience is a protocol's way to tell what happens. A text is begun before it is added to, and ended
// before anything else is told.
type audience interface {
	beginText(turn int, id string)
	addText(id, more string)
	endText(id string)
	announce(c call)
	conclude(c call, result callResult)
}

type call struct {
	id, tool  string
	turn      int
	arguments json.RawMessage
	// own is set if the caller runs it.
	own bool
}

type callResult struct {
	text           string
	failed, denied bool
}

// history is what the caller has been told in earlier requests, by the ids of calls.
type history struct{ announced, concluded map[string]bool }

func newHistory() history { return history{announced: map[string]bool{}, concluded: map[string]bool{}} }

// relay turns a run's events into what an audience is told.
type relay struct {
	thread *thread
	at     place
	to     audience
	told   history
	denied map[string]bool

	// turn is the latest that has been heard of, and replied the last whose text is complete.
	turn, replied int
	// textID is that of the text being written, if any, and written what there is of it.
	textID, written string
	texts           int
}

// follow tells an audience what a run does, until that ends or has nothing left to do without the caller.
func (t *thread) follow(ctx context.Context, at place, told history, to audience) (ending, error) {
	if at.refused != nil {
		return ending{result: at.refused}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &relay{thread: t, at: at, to: to, told: told, denied: map[string]bool{}}
	defer r.endText()
	events := r.watch(ctx)
	// Not every wait has an event: a run can inherit one.
	pauses := backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 1.5, MaxInterval: 2 * time.Second}
	for {
		select {
		case next := <-events:
			if next.err != nil || next.event.Type == agent.EventDone {
				return ending{result: next.event.Data.Result}, next.err
			}
			if err := r.tell(ctx, next.event); err != nil {
				return ending{}, err
			}
			if next.event.Type == agent.EventPending {
				pauses.Reset()
			}
		case <-time.After(pauses.NextBackOff()):
			if waits, err := r.restsOn(ctx); err != nil || len(waits) > 0 {
				r.announceWaits(waits)
				return ending{waits: waits}, err
			}
		case <-ctx.Done():
			return ending{}, ctx.Err()
		}
	}
}

type watched struct {
	event agent.Event
	err   error
}

func (r *relay) watch(ctx context.Context) <-chan watched {
	events := make(chan watched)
	all := r.at.view.Watch(ctx, r.at.after)
	go func() {
		for event, err := range all {
			select {
			case events <- watched{event, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return events
}

// restsOn returns what the caller must settle, once the run waits for just that, and all before it has been told.
func (r *relay) restsOn(ctx context.Context) ([]agent.Pending, error) {
	stored, err := r.at.view.Waiting(ctx)
	stored = r.thread.forCaller(stored)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	status, err := r.thread.x.Runs.Get(r.at.runID).Status(ctx)
	if err != nil || status.State == agent.StateRunning {
		return nil, err
	}
	// The workflow hears of a decision a moment after the store.
	waits := slices.DeleteFunc(stored, func(p agent.Pending) bool {
		return !slices.ContainsFunc(status.Pending, func(shown agent.Pending) bool { return shown.ID == p.ID })
	})
	if count, err := r.at.view.CountEvents(ctx); err != nil || count > r.at.after {
		return nil, err
	}
	return waits, nil
}

func (r *relay) tell(ctx context.Context, event agent.Event) error {
	at, _ := wire.ParseCursor(event.Cursor) // it is the worker's own
	r.at.after = at.After
	data := event.Data
	r.turn = max(r.turn, data.Turn)
	switch event.Type {
	case agent.EventText:
		if data.Turn > r.replied && data.Offset == len(r.written) { // after a gap, the message brings the rest
			r.write(data.Text)
		}
	case agent.EventTextReset:
		r.endText()
	case agent.EventMessage:
		return r.tellMessage(ctx, data)
	case agent.EventUsage:
		r.replied = data.Turn
		r.endText()
	case agent.EventToolStarted:
		if !r.thread.isOwn(data.Tool) { // the caller runs its own once the run waits for them
			r.announce(call{id: data.ID, tool: data.Tool, arguments: data.Arguments})
		}
	case agent.EventDecided:
		return r.tellDecision(ctx, data.ID)
	case agent.EventToolFinished:
		said, err := r.at.view.Result(ctx, data.ID)
		r.conclude(call{id: data.ID, tool: data.Tool, arguments: data.Arguments}, callResult{text: said, failed: data.Failed, denied: r.denied[data.ID]})
		return err
	}
	return nil
}

func (r *relay) tellMessage(ctx context.Context, data agent.EventData) (err error) {
	if data.Role != "assistant" {
		return nil
	}
	whole := data.Text
	if len(whole) > run.MaxEventText { // it has lost its middle
		if whole, err = r.at.view.Reply(ctx, data.Turn); err != nil {
			return err
		}
	}
	if !strings.HasPrefix(whole, r.written) {
		r.endText() // no protocol can take back what has been sent
	}
	r.write(whole[len(r.written):])
	r.endText()
	r.replied = data.Turn
	return nil
}

func (r *relay) write(more string) {
	if more == "" {
		return
	}
	if r.textID == "" {
		r.texts++
		r.textID = fmt.Sprintf("%s.%d.%d", r.at.runID, r.turn, r.texts)
		r.to.beginText(r.turn, r.textID)
	}
	r.written += more
	r.to.addText(r.textID, more)
}

func (r *relay) endText() {
	if r.textID != "" {
		r.to.endText(r.textID)
	}
	r.textID = ""
	r.written = ""
}

// tellDecision concludes a child's call, whose result is not among this run's events.
func (r *relay) tellDecision(ctx context.Context, id string) error {
	pending, decided, err := r.at.view.FindPending(ctx, id)
	if err != nil || pending.Kind != agent.PendingApproval {
		return err
	}
	r.denied[pending.Key] = decided.What == "denied"
	if pending.RunID != r.at.runID && r.told.announced[pending.Key] {
		r.conclude(call{id: pending.Key, tool: pending.Tool}, callResult{text: decided.What, denied: r.denied[pending.Key]})
	}
	return nil
}

// announceWaits tells of the calls that have yet to start, so that a wait can name them.
func (r *relay) announceWaits(waits []agent.Pending) {
	for _, p := range waits {
		if p.Kind == agent.PendingApproval || p.Kind == agent.PendingTool {
			r.announce(call{id: p.Key, tool: p.Tool, arguments: json.RawMessage(p.Arguments), own: p.Kind == agent.PendingTool})
		}
	}
}

// announce tells again of a call that the caller is now to run, though it has been shown for approval.
func (r *relay) announce(c call) {
	if r.told.announced[c.id] && !c.own {
		return
	}
	if !json.Valid(c.arguments) {
		c.arguments = json.RawMessage("{}")
	}
	c.turn = r.turn
	r.endText()
	r.to.announce(c)
	r.told.announced[c.id] = true
}

func (r *relay) conclude(c call, result callResult) {
	if !r.told.concluded[c.id] {
		r.announce(c)
		r.to.conclude(c, result)
	}
}
