package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/system/outbound"
)

var (
	errIdle  = errors.New("the idle connection was closed")
	errEnded = errors.New("the connection ended")
)

// connection is one session with one server. It is never reopened.
type connection struct {
	id     identity
	server Server
	bearer *bearer // nil unless its requests carry OAuth tokens
	log    *zap.Logger
	opened time.Time

	ctx   context.Context
	close context.CancelCauseFunc

	// ready is closed once the next three fields are set.
	ready   chan struct{}
	err     error
	session *sdk.ClientSession
	process *process // nil for a remote server
	catalog atomic.Pointer[catalog]
	// abandoned is set from when a call is given up until the server is seen to answer again.
	abandoned atomic.Bool

	mu       sync.Mutex
	used     time.Time
	idle     *time.Timer
	inFlight map[*exchange]bool
	// pins counts the uses that are under way, also while they have no call in flight.
	pins int
	// retired is set once it gets no new calls.
	retired bool
	// givenUp has the server's names of the tools of which a call was ever given up.
	givenUp map[string]bool
}

func newConnection(ctx context.Context, id identity, server Server, tokens *bearer, log *zap.Logger) *connection {
	c := &connection{
		id: id, server: server, bearer: tokens, opened: time.Now(), used: time.Now(),
		log:      log.With(zap.String("mcp_server", id.server), zap.String("tenant", id.scope.Tenant)),
		ready:    make(chan struct{}),
		inFlight: map[*exchange]bool{},
		givenUp:  map[string]bool{},
	}
	c.ctx, c.close = context.WithCancelCause(ctx)
	c.idle = time.AfterFunc(maxIdle, func() { c.closeIfIdle() })
	return c
}

// run opens the connection, tells opened how that went, and returns when nothing is left of it.
func (c *connection) run(opened func(error)) {
	defer c.idle.Stop()
	err := c.open()
	if err != nil {
		c.close(err)
		c.err = c.failure(context.Cause(c.ctx))
	}
	opened(err)
	close(c.ready)
	if c.session != nil {
		context.AfterFunc(c.ctx, func() { _ = c.session.Close() })
		_ = c.session.Wait()
		c.close(errEnded)
	}
	c.awaitExit()
	c.log.Debug("MCP connection closed", zap.String("reason", c.redact(outbound.Scrub(context.Cause(c.ctx)))))
}

func (c *connection) awaitExit() {
	if c.process != nil {
		<-c.process.exited
	}
}

func (c *connection) transport(ctx context.Context) (_ sdk.Transport, err error) {
	switch {
	case c.server.Command != "":
		c.process, err = startProcess(ctx, c.server, c.id.secret)
		if err != nil {
			return nil, err
		}
		return c.process.transport, nil
	case c.server.Type == "sse":
		return &sdk.SSEClientTransport{Endpoint: c.server.URL, HTTPClient: c.httpClient(ctx)}, nil
	default:
		// Losing the standalone stream would end the session, and the calls in flight with it.
		return &sdk.StreamableClientTransport{Endpoint: c.server.URL, HTTPClient: c.httpClient(ctx), DisableStandaloneSSE: true}, nil
	}
}

// touch puts off closing for idleness, and reports whether the connection is still open.
func (c *connection) touch() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.used = time.Now()
	c.idle.Reset(maxIdle)
	return true
}

func (c *connection) lastUsed() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.used
}

// hasSession reports whether a remote server keeps something of this connection, and so may forget it.
func (c *connection) hasSession() bool { return c.session.ID() != "" || c.server.Type == "sse" }

func (c *connection) isBusy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.inFlight)+c.pins > 0
}

// pin keeps the connection from counting as idle until unpin is called.
func (c *connection) pin() (unpin func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pins++
	return func() {
		c.touch()
		c.mu.Lock()
		c.pins--
		retired := c.retired
		c.mu.Unlock()
		if retired {
			c.retire()
		}
	}
}

// retire closes the connection now or at its last unpin. One that may be at work closes once it has
// been idle for long.
func (c *connection) retire() {
	c.mu.Lock()
	c.retired = true
	c.mu.Unlock()
	if !c.mayBeAtWork() {
		c.closeIfIdle()
	}
}

func (c *connection) hasGivenUp(tool string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.givenUp[tool]
}

// mayBeAtWork reports whether to close the connection could kill a process in the middle of a call
// that has been given up.
func (c *connection) mayBeAtWork() bool { return c.abandoned.Load() && c.server.Command != "" }

func (c *connection) closeIfIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	isIdle := len(c.inFlight)+c.pins == 0
	if isIdle {
		c.close(errIdle)
	}
	return isIdle
}

func (c *connection) misplacedReplies() int64 {
	if c.process == nil {
		return 0
	}
	return c.process.stdout.misplaced.Load()
}

// failure describes err for a person. It wraps nothing, so that the secret cannot be dug out.
func (c *connection) failure(err error) error {
	message := fmt.Sprintf("MCP server %s: %s", c.id.server, outbound.Scrub(err))
	// The SDK says this of any fault of HTTP, also of one that came after the call had its effect.
	message = strings.ReplaceAll(message, "rejected by transport: ", "")
	if c.session == nil && c.process != nil {
		if status := c.process.status.Load(); status > 0 {
			message += fmt.Sprintf("; it exited with status %d", status)
		}
		// Later output could be about another run's calls.
		if printed := c.process.printed.String(); printed != "" {
			message += "; it printed:\n" + printed
		}
	}
	return errors.New(c.redact(message))
}

func (c *connection) redact(s string) string {
	if c.id.secret == "" {
		return s
	}
	return strings.ReplaceAll(s, c.id.secret, "[redacted]")
}
