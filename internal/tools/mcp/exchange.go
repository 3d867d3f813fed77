package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/internal/system/outbound"
	"github.com/reckon/reckon/internal/tools"
)

// maxHold is how long a call stays open while its question waits for a person.
const maxHold = time.Hour

// exchange is a call in flight. It can outlive the action that sent it, because servers of
// protocols before 2026-07-28 ask their questions in the middle of a call.
type exchange struct {
	conn     *connection
	cancel   context.CancelFunc
	delivery *outbound.Delivery
	// unsent is set if the request was held back for want of a token.
	unsent atomic.Bool
	// headers repeat some of its arguments.
	headers http.Header
	// misplacedBefore is the connection's count of misplaced replies when the request was sent.
	misplacedBefore int64
	// intent goes with any question, to the call that carries the answer.
	intent intent
	params *sdk.CallToolParams
	// pause came before this request, if it continues a call. It is zero for a call's first.
	pause time.Duration

	asks    chan *sdk.ElicitParams
	answers chan *sdk.ElicitResult
	// waiting is set while a question is with a person, and is guarded by conn.mu.
	waiting bool
	expiry  *time.Timer

	// done is closed once result and err are set.
	done   chan struct{}
	result *sdk.CallToolResult
	err    error
}

type exchangeKey struct{}

// exchangeOf returns the exchange under whose context a request is made, or nil.
func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// wasRefused reports proof that the request reached no tool.
func (x *exchange) wasRefused() bool { return x.unsent.Load() || x.delivery.Refused() }

// unanswered is the error for a call that was waited for in vain.
func (x *exchange) unanswered(cause error) error {
	err := fmt.Errorf("MCP server %s gave no answer: %w", x.conn.id.server, cause)
	if x.conn.misplacedReplies() == x.misplacedBefore {
		return err
	}
	const misplaced = "the server printed what looks like a reply after other text on its line, where it cannot be taken for one"
	x.conn.log.Warn(misplaced)
	return fmt.Errorf("%w; %s", err, misplaced)
}

// abandon stops waiting for the call. Its server may go on with it.
func (x *exchange) abandon() {
	x.conn.mu.Lock()
	x.conn.givenUp[x.params.Name] = true
	x.conn.mu.Unlock()
	x.conn.abandoned.Store(true)
	x.cancel()
	x.leaveFlight()
}

// leaveFlight keeps the call from making its connection busy.
func (x *exchange) leaveFlight() {
	x.conn.touch()
	x.conn.mu.Lock()
	defer x.conn.mu.Unlock()
	delete(x.conn.inFlight, x)
}

// send starts a call. An error means that nothing was sent.
func (c *connection) send(params *sdk.CallToolParams, sent intent) (*exchange, error) {
	listed := (*c.catalog.Load())[nameOf(c.id.server, params.Name)]
	headers := paramHeaders(listed.wholeSchema, encode(params.Arguments))
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := context.Cause(c.ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(c.ctx)
	x := &exchange{
		conn: c, cancel: cancel, intent: sent, params: params,
		headers: headers, misplacedBefore: c.misplacedReplies(),
		asks: make(chan *sdk.ElicitParams), answers: make(chan *sdk.ElicitResult), done: make(chan struct{}),
	}
	ctx = context.WithValue(ctx, exchangeKey{}, x)
	ctx, x.delivery = outbound.Track(ctx, outbound.Protocol{IsReply: isReply, Sessions: c.hasSession()})
	c.inFlight[x] = true
	go func() {
		defer cancel()
		x.result, x.err = c.session.CallTool(ctx, params)
		if errors.Is(x.err, context.Canceled) {
			x.err = context.Cause(ctx)
		}
		if x.err == nil {
			unquoteLongNumbers(x.result)
		}
		x.leaveFlight()
		close(x.done)
	}()
	return x, nil
}

// isReply reports whether a body is a JSON-RPC reply to a call. This client's ids are numbers, and
// a server that turns a request away unread gives its error no id, or a word.
func isReply(body []byte) bool {
	var reply struct{ ID *float64 }
	return json.Unmarshal(body, &reply) == nil && reply.ID != nil
}

// elicit serves a question that comes in the middle of a call.
func (c *connection) elicit(ctx context.Context, req *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
	dismissed := &sdk.ElicitResult{Action: actionCancel}
	x := c.asker()
	if x == nil {
		c.log.Warn("dismissed an MCP server's question, which could not be matched to one call")
		return dismissed, nil
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		x.waiting = false
	}()
	for asks := x.asks; ; asks = nil {
		select {
		case asks <- req.Params:
		case answer := <-x.answers:
			return answer, nil
		case <-x.done:
			return dismissed, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// asker returns the call that a question belongs to. The protocol does not say, and a guess
// could show it to the wrong person, so there must be just one candidate.
func (c *connection) asker() *exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	var candidates []*exchange
	for x := range c.inFlight {
		if !x.waiting {
			candidates = append(candidates, x)
		}
	}
	if len(candidates) != 1 {
		return nil
	}
	candidates[0].waiting = true
	return candidates[0]
}

// hold keeps a call open for [Pool.resume].
func (p *Pool) hold(x *exchange, asked *sdk.ElicitParams) interview {
	id := rand.Text()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held[id] = x
	x.expiry = time.AfterFunc(maxHold, func() {
		if p.release(id) != nil {
			x.abandon()
		}
	})
	return interview{Held: id, Intent: x.intent, Open: []question{x.conn.questionOf("", asked)}}
}

func (p *Pool) release(id string) *exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	x := p.held[id]
	if x != nil {
		x.expiry.Stop()
		delete(p.held, id)
	}
	return x
}

// resume gives a held call its answer, and goes back to waiting for it.
func (p *Pool) resume(ctx context.Context, call tools.Call, talk interview) (tools.Result, error) {
	x := p.release(talk.Held)
	if x == nil {
		return tools.Result{}, errors.New("the MCP call that asked is no longer open on this worker: the answer was not delivered, and how the call ended is not known")
	}
	select {
	case x.answers <- talk.Answers[""]:
		return p.await(ctx, call, x)
	case <-x.done:
	case <-ctx.Done():
	}
	result, err := p.await(ctx, call, x)
	result.Text = "[The server stopped waiting before the answer came.]\n" + result.Text
	return result, err
}
