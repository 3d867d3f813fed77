package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/reckon/reckon/agent"
)

const (
	// A listing is tried relistTries times against passing faults, relistPause apart.
	relistTries = 3
	relistPause = 500 * time.Millisecond

	// maxUsers bounds the runs of which a pool remembers the sessions.
	maxUsers = 1 << 14

	newSessionNote = "[The session of this run's earlier calls to the server has ended, and this call ran in a new one.]\n"
)

func alwaysRelist(*connection) bool { return true }

// connectChecked is connect, but has a connection that was open already list its tools again, if
// doubt says so, and replaces one that cannot.
//
// Servers say in many ways that a session has expired: 404, 400, 500, an error in a 200. Few of them
// prove that a call was not carried out. A listing meets the same refusal, and changes nothing.
func (p *Pool) connectChecked(ctx context.Context, scope agent.Scope, server string, doubt func(*connection) bool) (*connection, error) {
	began := time.Now()
	c, err := p.connect(ctx, scope, server)
	if err != nil || !c.opened.Before(began) || !doubt(c) {
		return c, err
	}
	err = c.checkSession(ctx)
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("MCP server %s: %w", server, ctx.Err())
	}
	p.noteStall(server, err)
	if err == nil {
		return c, nil
	}
	p.retire(c)
	return p.connect(ctx, scope, server)
}

// checkSession lists the tools again, and returns an error only if the session is of no more use.
// A new one would lack whatever the server keeps in this one, such as a transaction or a page.
func (c *connection) checkSession(ctx context.Context) error {
	wasBusy := c.isBusy()
	if wasBusy {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, stalledPatience)
		defer cancel()
	}
	err := c.listPatiently(ctx)
	switch {
	case err == nil:
		c.abandoned.Store(false)
		return nil
	case errors.Is(err, errTooSlow) && (wasBusy || c.isBusy()):
		return nil // many servers do one thing at a time
	case c.process != nil && isServersError(err):
		return nil // a process that answers has its session
	}
	return err
}

// listPatiently is list, tried again after a passing fault of HTTP.
func (c *connection) listPatiently(ctx context.Context) error {
	list := func() (struct{}, error) {
		err := c.list(ctx)
		if c.server.isStreamable() && isPassingFault(err) {
			return struct{}{}, err
		}
		return struct{}{}, backoff.Permanent(err)
	}
	_, err := backoff.Retry(ctx, list, backoff.WithBackOff(backoff.NewConstantBackOff(relistPause)), backoff.WithMaxTries(relistTries))
	return err
}

// retireIfBroken retires the connection of a call that is done, if that has ended under it or has
// been turned away. A server may check a session only at a call, so the next listing need not show it.
func (p *Pool) retireIfBroken(x *exchange) {
	_, isOpen := errors.AsType[*jsonrpc.Error](x.err)
	status, _ := errors.AsType[statusError](x.err)
	isTurnedAway := status/100 == 4 && !status.isPassing()
	if x.err != nil && !isOpen || isTurnedAway {
		p.retire(x.conn)
	}
}

// user is a run as it uses one server.
type user struct {
	run    string
	server string
}

// changedSession notes the connection on which a run has had a result, and reports whether the
// server may have kept something of the run's in an earlier one.
func (p *Pool) changedSession(run string, c *connection) bool {
	if c.process == nil && !c.hasSession() {
		return false
	}
	key := user{run: run, server: c.id.server}
	last, known := p.sessions.Get(key)
	if known && !c.opened.After(last) {
		return false
	}
	p.sessions.Add(key, c.opened)
	return known
}
