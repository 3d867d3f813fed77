package workflows

import (
	"slices"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// changeOneListener marks the histories in which one coroutine takes all the signals.
const changeOneListener = "one-listener"

// listener takes a workflow's signals, and knows when it is safe to close.
//
// It leaves a signal in its channel until it deals with it. One that the SDK has handed to a blocked
// Receive is in no channel, so the workflow could close over it in the very task that brought it.
type listener struct {
	// blocks is set for histories from before changeOneListener. Those have a blocked Receive for
	// each signal, and no sources.
	blocks  bool
	sources []source
	// deciding counts the decisions that came as signals and have not ended, and starting those
	// whose handler has yet to begin.
	deciding int
	starting int
}

// source is one signal's channel. take deals with the first that is in it.
type source struct {
	channel workflow.ReceiveChannel
	take    func(workflow.Context)
}

func (s source) hasSignal() bool { return s.channel.Len() > 0 }

func newListener(ctx workflow.Context) *listener {
	l := &listener{blocks: !hasChange(ctx, changeOneListener)}
	if !l.blocks {
		workflow.Go(ctx, l.listen)
	}
	return l
}

func (l *listener) hasSignal() bool { return slices.ContainsFunc(l.sources, source.hasSignal) }

func (l *listener) listen(ctx workflow.Context) {
	for workflow.Await(ctx, l.hasSignal) == nil {
		for _, s := range l.sources {
			for s.hasSignal() {
				s.take(ctx)
			}
		}
	}
}

// receive has handle called for each signal of a name, in order. handle must not block.
func receive[T any](ctx workflow.Context, l *listener, name string, handle func(workflow.Context, T)) {
	channel := workflow.GetSignalChannel(ctx, name)
	if l.blocks {
		workflow.Go(ctx, func(ctx workflow.Context) {
			for {
				var payload T
				channel.Receive(ctx, &payload)
				handle(ctx, payload)
			}
		})
		return
	}
	l.sources = append(l.sources, source{channel: channel, take: func(ctx workflow.Context) {
		var payload T
		if channel.ReceiveAsync(&payload) {
			handle(ctx, payload)
		}
	}})
}

// serve takes a decision as a signal and as an update. The payload is raw because the SDK
// drops a signal that does not decode.
func (l *listener) serve(ctx workflow.Context, name string, handle func(workflow.Context, wire.DecideInput) agent.Ack) error {
	var signals int
	receive(ctx, l, name, func(ctx workflow.Context, raw converter.RawValue) {
		signals++
		sent := wire.DecideInput{Signal: name, Payload: raw.Payload().GetData(), SignalNumber: signals}
		l.deciding++
		l.starting++
		workflow.Go(ctx, func(ctx workflow.Context) {
			l.starting--
			handle(ctx, sent)
			l.deciding--
		})
	})
	return workflow.SetUpdateHandler(ctx, name, func(ctx workflow.Context, raw converter.RawValue) (agent.Ack, error) {
		ctx, _ = workflow.NewDisconnectedContext(ctx)
		return handle(ctx, wire.DecideInput{Signal: name, Payload: raw.Payload().GetData()}), nil
	})
}

// isBehind reports whether a signal has come of which its handler knows nothing yet.
func (l *listener) isBehind() bool { return !l.blocks && (l.hasSignal() || l.starting > 0) }

// quiet reports whether every signal and update has been dealt with. If the listener blocks, it
// sees only the signals that have queued under some names.
func (l *listener) quiet(ctx workflow.Context, names ...string) bool {
	queued := slices.ContainsFunc(names, func(name string) bool { return workflow.GetSignalChannel(ctx, name).Len() > 0 })
	return !queued && !l.isBehind() && l.deciding == 0 && workflow.AllHandlersFinished(ctx)
}
