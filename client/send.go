package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"

	"github.com/cenkalti/backoff/v5"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Send delivers a request's prompt to its session: as a message to the run that is live there,
// or else as the start of the next run. It returns the run that has the prompt. Only a new run
// uses the rest of the request. A prompt with images or attachments, or of over 64 KiB, always
// waits for one.
//
// With an IdempotencyKey it is safe to repeat, for as long as the session exists. A repeat returns
// the run that has the prompt, and another prompt under the key fails with [agent.CodeIDConflict].
//
// A run that does not succeed may end before its model has read the prompt, so check its outcome.
// The prompt then stays in the session for the next run.
func (c *Client) Send(ctx context.Context, request agent.Request) (*Run, error) {
	request, err := c.admit(request)
	if err != nil {
		return nil, err
	}
	if request.Scope.Session == "" {
		return nil, agent.Errorf(agent.CodeInvalidRequest, "a message that is to be delivered once needs scope.session")
	}
	// Without a key, two senders of the same words could not tell whose run had started.
	request.IdempotencyKey = cmp.Or(request.IdempotencyKey, rand.Text())
	return c.via.send(ctx, c, request)
}

func (viaTemporal) send(ctx context.Context, c *Client, request agent.Request) (run *Run, err error) {
	err = retry(ctx, func() (err error) {
		run, err = c.trySend(ctx, request)
		if err != nil && !errors.Is(err, errSessionChanged) {
			return backoff.Permanent(err)
		}
		return err
	}, doubling(time.Millisecond, 2*time.Second), untilCanceled)
	return run, err
}

var errSessionChanged = errors.New("the session has changed hands")

// trySend asks the store where a prompt must go, and takes it there.
func (c *Client) trySend(ctx context.Context, request agent.Request) (*Run, error) {
	route, err := ask(ctx, c.console(), wire.RouteMessage, wire.RouteInput{
		Scope:        request.Scope,
		Agent:        request.Agent,
		Key:          request.IdempotencyKey,
		PromptDigest: text.Digest(request.Prompt),
		Imports:      len(request.Messages) > 0,
	})
	switch {
	case err != nil:
		return nil, err
	case route.Delivered != "":
		return c.Get(route.Delivered), nil
	case route.Live != "":
		return sendToLive(ctx, c.Get(route.Live), request)
	case route.Next != "":
		return c.sendAsNext(ctx, route.Next, request)
	}
	return nil, errSessionChanged
}

// sendToLive steers a run, or else waits for its end.
func sendToLive(ctx context.Context, live *Run, request agent.Request) (*Run, error) {
	message := agent.Steer{Text: request.Prompt, IdempotencyKey: request.IdempotencyKey}
	textOnly := len(request.Images)+len(request.Attachments) == 0
	if textOnly && wire.CheckSteer(plainjson.Must(message), nil) == nil {
		err := live.Steer(ctx, message)
		if err == nil {
			return live, nil
		}
		if !refusedAs(err, agent.CodeRunClosed) {
			return nil, err
		}
	}
	if _, err := live.Wait(ctx); err != nil {
		return nil, err
	}
	return nil, errSessionChanged
}

// sendAsNext starts the session's next run, unless another sender is first.
func (c *Client) sendAsNext(ctx context.Context, id string, request agent.Request) (*Run, error) {
	_, err := c.Start(ctx, id, request)
	beaten := refusedAs(err, agent.CodeIDConflict)
	if err != nil && !beaten {
		return nil, err
	}
	next := c.Get(id)
	var overtaken bool
	err = c.whileServed(ctx, c.unstarted(id), func(ctx context.Context) (err error) {
		overtaken, err = next.awaitPreflight(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if beaten || overtaken {
		return nil, errSessionChanged
	}
	return next, nil
}

// overtakenCodes refuse a run of Send's when one that was started in another way comes just before it.
var overtakenCodes = []agent.Code{agent.CodeSessionBusy, agent.CodeDuplicate}

var errInPreflight = errors.New("the run has not passed preflight")

// awaitPreflight returns once preflight is over. It reports whether the run was turned away because
// another had its session or its key.
func (r *Run) awaitPreflight(ctx context.Context) (overtaken bool, err error) {
	err = retry(ctx, func() error {
		info, err := r.describe(ctx)
		if err != nil {
			return backoff.Permanent(err)
		}
		result := r.client.lastKnown(info).Result
		if result != nil && result.Error != nil && slices.Contains(overtakenCodes, result.Error.Code) {
			overtaken = true
			return nil
		}
		_, seen := info.GetMemo().GetFields()[wire.MemoStatus]
		if !seen && isOpen(info) {
			return errInPreflight
		}
		return nil
	}, doubling(10*time.Millisecond, time.Second), untilCanceled)
	return overtaken, err
}
