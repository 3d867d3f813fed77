package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// greeting is a way to begin a session. Protocol 2026-07-28 begins with server/discover, and older
// ones with initialize. An older server should refuse the former, but many exit or say nothing.
type greeting int

const (
	// greetEither sends server/discover, and initialize if that is refused or not answered soon.
	greetEither greeting = iota
	// greetOlder sends only initialize.
	greetOlder
	// greetNewer waits for the answer to server/discover.
	greetNewer
)

const (
	// olderProtocol is the last that begins with initialize. A server may answer with an earlier one.
	olderProtocol = "2025-11-25"
	// discoverPatience is how long a server may be silent before it is taken for an older one.
	discoverPatience = 5 * time.Second
	// replyGap is how long a reply to server/discover may trail the one to initialize.
	replyGap = 200 * time.Millisecond
)

var (
	errSilent  = errors.New("server/discover was not answered")
	errTooSlow = errors.New("startup_timeout")
)

// open begins a session, at the second try if the first shows that the server needs another greeting.
func (c *connection) open() error {
	first := &discovery{patience: min(discoverPatience, c.server.startupTimeout()/4)}
	err := c.tryOpen(greetEither, first)
	switch {
	case err == nil, c.ctx.Err() != nil, first.done == nil:
		return err
	case first.succeeded() && first.late:
		return c.tryOpen(greetNewer, nil)
	case first.succeeded():
		return err
	case errors.Is(err, errTooSlow) && c.server.isStreamable():
		// Each request stands alone there, so server/discover cannot have jammed the server.
		return err
	}
	return c.tryOpen(greetOlder, nil)
}

// tryOpen connects and lists the tools. If it fails, nothing is left running. watch is for greetEither.
func (c *connection) tryOpen(how greeting, watch *discovery) error {
	ctx, cancel := context.WithCancelCause(c.ctx)
	// A timer and not a deadline, because a process or an SSE stream lives as long as this context.
	timer := time.AfterFunc(c.server.startupTimeout(), func() { cancel(c.tooSlow()) })
	defer timer.Stop()

	err := c.greet(ctx, how, watch)
	if err == nil {
		err = c.list(ctx)
	}
	if err == nil {
		return nil
	}
	cancel(err)
	if c.session != nil {
		_ = c.session.Close() // the reason why it is closed says more
		c.session = nil
	}
	c.awaitExit()
	return context.Cause(ctx)
}

func (c *connection) greet(ctx context.Context, how greeting, watch *discovery) error {
	transport, err := c.transport(ctx)
	if err != nil {
		return err
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "reckon", Version: "1"}, &sdk.ClientOptions{
		Capabilities:       &sdk.ClientCapabilities{},
		ElicitationHandler: c.elicit,
		MultiRoundTrip:     &sdk.MultiRoundTripOptions{Disabled: true}, // it would send calls again
	})
	client.AddReceivingMiddleware(refuseUnsafeForms)
	client.AddSendingMiddleware(bypassResourceCache)
	options := &sdk.ClientSessionOptions{}
	switch how {
	case greetEither:
		client.AddSendingMiddleware(watch.limit)
		defer watch.withdraw()
	case greetOlder:
		options.ProtocolVersion = olderProtocol
	case greetNewer:
	}
	c.session, err = client.Connect(ctx, transport, options)
	if err != nil {
		return fmt.Errorf("cannot connect: %w", err)
	}
	if how == greetEither && watch.late {
		watch.withdraw()
		if watch.succeeded() {
			return errors.New("it was only slow to start, and has been greeted in two protocols")
		}
	}
	return nil
}

// discovery is a server/discover request that the handshake does not wait long for. It stays open
// meanwhile, since a late answer tells a server that is slow to start from one that is old.
type discovery struct {
	patience time.Duration
	// late is set if the handshake went on without the answer.
	late   bool
	cancel context.CancelFunc

	// done is nil until the request is sent, and is closed once result and err are set.
	done   chan struct{}
	result sdk.Result
	err    error
}

// limit is the middleware that stops waiting. On any error the SDK goes on to initialize.
func (d *discovery) limit(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		if method != "server/discover" {
			result, err := next(ctx, method, request)
			if method == "initialize" && err != nil {
				d.withdraw() // the SDK now closes the session, which waits for each open request
			}
			return result, err
		}
		d.withdraw() // the SDK asks again if the server names another version
		ctx, d.cancel = context.WithCancel(ctx)
		d.done = make(chan struct{})
		go func() {
			defer close(d.done)
			d.result, d.err = next(ctx, method, request)
		}()
		select {
		case <-d.done:
			return d.result, d.err
		case <-time.After(d.patience):
			d.late = true
			return nil, errSilent
		}
	}
}

// withdraw ends the request if it is still open.
func (d *discovery) withdraw() {
	if d.done == nil {
		return
	}
	select {
	case <-d.done:
	case <-time.After(replyGap):
	}
	d.cancel()
	<-d.done
}

// succeeded reports whether the server speaks a newer protocol. The request must have been withdrawn.
func (d *discovery) succeeded() bool {
	found, ok := d.result.(*sdk.DiscoverResult)
	if d.err != nil || !ok {
		return false
	}
	for _, version := range found.SupportedVersions {
		if version > olderProtocol {
			return true
		}
	}
	return false
}
