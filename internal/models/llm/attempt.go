package llm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/text"
)

// Some servers ignore the output limit, and a model that has begun to repeat itself never stops.
// reckon cannot count a model's tokens, so it stops at what no reply within the limit could reach.
const (
	mostBytesPerToken = 16
	// leastRunawayBytes leaves room for what is not made of tokens, such as signatures.
	leastRunawayBytes = 1 << 20
	spareDeltas       = 1000
	// usualBytesPerToken is how much of a runaway's text is kept.
	usualBytesPerToken = 4
)

var (
	errSilent  = errors.New("the model is silent")
	errRunaway = errors.New("the reply has passed the output limit")
)

// A watch follows one reply as it arrives, and stops it if it stalls or runs away.
type watch struct {
	stop     context.CancelCauseFunc
	watchdog *time.Timer
	idle     time.Duration
	limit    int
	live     liveAnswer

	deltas, bytes int
	text          strings.Builder
}

func (w *watch) see(delta provider.Delta) {
	if w.bytes > max(w.limit*mostBytesPerToken, leastRunawayBytes) || w.deltas > 2*w.limit+spareDeltas {
		w.stop(errRunaway)
		return
	}
	w.watchdog.Reset(w.idle)
	w.deltas++
	w.bytes += len(delta.Text) + delta.Other
	w.text.WriteString(delta.Text)
	w.live.add(delta.Text)
}

// attempt sends a request once. With a failure, the reply has only an estimate of the output so far.
func (c *Client) attempt(ctx context.Context, request provider.Request, onText func(string)) (provider.Reply, *provider.Error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &watch{
		stop:     stop,
		watchdog: time.AfterFunc(time.Duration(c.FirstByteTimeout), func() { stop(errSilent) }),
		idle:     time.Duration(c.IdleTimeout),
		limit:    request.MaxOutputTokens,
		live:     liveAnswer{show: onText, tags: tagsFor(request)},
	}
	defer w.watchdog.Stop()

	reply, err := c.api.Ask(ctx, request, w.see)
	cause := context.Cause(ctx)
	if errors.Is(cause, errRunaway) {
		return w.cutReply(), nil
	}
	if err == nil {
		w.live.flush()
		return reply, nil
	}
	failure := asFailure(err)
	failure.MaybeBilled = failure.MaybeBilled || w.deltas > 0
	if errors.Is(cause, errSilent) {
		failure.Kind = provider.Unavailable
		failure.Message = c.describeSilence(w.deltas > 0)
	}
	return provider.Reply{Tokens: agent.Tokens{CompletionTokens: w.bytes / usualBytesPerToken}}, failure
}

// cutReply is what the server would have sent had it kept to the limit, and costs all that came.
func (w *watch) cutReply() provider.Reply {
	return provider.Reply{
		Text:   text.Head(w.text.String(), w.limit*usualBytesPerToken),
		Finish: provider.Cut,
		Tokens: agent.Tokens{CompletionTokens: max(w.limit, min(w.deltas, w.bytes/usualBytesPerToken))},
	}
}

func (p Profile) describeSilence(started bool) string {
	if started {
		return fmt.Sprintf("the model's reply stalled for %s (idle_timeout)", time.Duration(p.IdleTimeout))
	}
	return fmt.Sprintf("%s sent no output within %s (first_byte_timeout)", p.host(), time.Duration(p.FirstByteTimeout))
}
