package client

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Send delivers a request's prompt to its session: as a message to the run that is live there,
// or else as the start of the next run. It returns the run that has the prompt. Only a new run
// uses the rest of the request, and a prompt with images always waits for one.
func (c *Client) Send(ctx context.Context, request agent.Request) (*Run, error) {
	request, err := c.admit(request)
	if err != nil {
		return nil, err
	}
	if request.Scope.Session == "" {
		return nil, agent.Errorf(agent.CodeInvalidRequest, "Send needs scope.session")
	}
	message := agent.Steer{Text: request.Prompt, Key: rand.Text()}
	holder := c.likelyHolder(ctx, request.Scope)
	for {
		if holder != "" {
			live := c.Get(holder)
			if len(request.Images) == 0 {
				if err := live.Steer(ctx, message); !refusedAs(err, agent.CodeRunClosed) {
					return live, err
				}
			}
			if _, err := live.Wait(ctx); err != nil {
				return nil, err
			}
		}
		next, err := c.Start(ctx, "", request)
		if err == nil {
			holder, err = next.awaitSession(ctx)
		}
		if err != nil || holder == "" {
			return next, err
		}
	}
}

// likelyHolder saves starting a run just to learn that the session is busy. Lists lag, so
// nothing depends on it.
func (c *Client) likelyHolder(ctx context.Context, scope agent.Scope) string {
	for status, err := range c.List(ctx, Filter{State: agent.StateRunning, Tenant: scope.Tenant, Session: scope.Session}) {
		if err == nil && status.Scope == scope && !status.Started.IsZero() {
			return status.RunID
		}
	}
	return ""
}

var errInPreflight = errors.New("the run has not passed preflight")

// awaitSession returns once preflight is over, with the id of the run that has the session if
// that is another.
func (r *Run) awaitSession(ctx context.Context) (holder string, err error) {
	err = retry(ctx, func() error {
		info, err := r.describe(ctx)
		if err != nil {
			return backoff.Permanent(err)
		}
		result := r.client.lastKnown(info).Result
		if result != nil && result.Error != nil && result.Error.Code == agent.CodeSessionBusy {
			holder = result.Error.Holder
			return nil
		}
		_, seen := info.GetMemo().GetFields()[wire.MemoStatus]
		if !seen && isOpen(info) {
			return errInPreflight
		}
		return nil
	}, doubling(10*time.Millisecond, time.Second), untilCanceled)
	return holder, err
}
