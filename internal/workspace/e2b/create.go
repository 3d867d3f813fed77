package e2b

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reckon/reckon/agent"
)

const (
	// createRoute takes an idempotency key. A deployment from before it has only oldCreateRoute.
	createRoute    = "/v2/sandboxes"
	oldCreateRoute = "/sandboxes"
)

type createRequest struct {
	Template string            `json:"templateID"`
	Timeout  int               `json:"timeout"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Secure is only for the old route. Without it there, anyone who knows the id can run commands.
	Secure   bool `json:"secure,omitempty"`
	Internet bool `json:"allow_internet_access"`
	Network  struct {
		AllowPublicTraffic bool `json:"allowPublicTraffic"`
	} `json:"network"`
}

func (p *provider) Create(ctx context.Context, metadata map[string]string, lease time.Duration) (string, error) {
	return p.CreateWithKey(ctx, "", metadata, lease)
}

// CreateWithKey is Create with a key, by which [provider.AskAgain] can learn what came of it.
func (p *provider) CreateWithKey(ctx context.Context, key string, metadata map[string]string, lease time.Duration) (string, error) {
	id, connected, err := p.create(ctx, createRoute, key, metadata, lease)
	if lacksRoute(err) {
		id, connected, err = p.create(ctx, oldCreateRoute, "", metadata, lease)
	}
	switch {
	case err != nil && (!connected || busy(err)):
		return "", fmt.Errorf("e2b: %w: %w: %w", agent.ErrSandboxBusy, agent.ErrRejected, err)
	case refused(err):
		return "", fmt.Errorf("e2b: create a sandbox: %w: %w", agent.ErrRejected, err)
	case err != nil:
		return "", fmt.Errorf("e2b: create a sandbox: %w", err)
	}
	return id, nil
}

// MayAskAgain is false if the operator has switched repeats off.
func (p *provider) MayAskAgain() bool { return p.config.RepeatCreate == nil || *p.config.RepeatCreate }

// AskAgain sends a create once more under its key, and so gets the first one's sandbox, or a new one if the first
// never arrived. No error proves anything: E2B repeats the first one's, but a refusal may as well be of this one.
// It waits out the answers after which this request has made nothing.
func (p *provider) AskAgain(ctx context.Context, key string, metadata map[string]string, lease time.Duration) (string, error) {
	ask := func() (string, error) {
		id, connected, err := p.create(ctx, createRoute, key, metadata, lease)
		switch {
		case err != nil && !connected, answered(err, http.StatusTooManyRequests), inProgress(err):
			return "", err
		case wasCutOff(err):
			err = fmt.Errorf("%w: %w", agent.ErrSandboxBusy, err)
		}
		return id, backoff.Permanent(err)
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 2, MaxInterval: 2 * time.Second}
	return backoff.Retry(ctx, ask, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(apiTimeout))
}

func (p *provider) create(ctx context.Context, route, key string, metadata map[string]string, lease time.Duration) (id string, connected bool, err error) {
	var gotConnection atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { gotConnection.Store(true) },
	})
	request := createRequest{
		Template: p.config.Template,
		Timeout:  seconds(lease),
		Metadata: metadata,
		Secure:   route == oldCreateRoute,
		Internet: p.config.Network,
	}
	var created record
	_, err = p.call(ctx, channel{client: unpooled, idempotencyKey: key}, http.MethodPost, route, request, &created)
	if err == nil && !wellFormed(created.ID) {
		err = errors.New("the reply has no valid sandbox id")
	}
	return created.ID, gotConnection.Load(), err
}

func inProgress(err error) bool {
	failure, ok := errors.AsType[*statusError](err)
	return ok && failure.ErrorCode == "idempotency_in_progress"
}

// wasCutOff knows the failures of the way to E2B, which a later request may be spared.
func wasCutOff(err error) bool {
	failure, ok := errors.AsType[*statusError](err)
	if !ok {
		return err != nil
	}
	passing := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	return slices.Contains(passing, failure.status)
}

// lacksRoute knows the answers of a server that has checked a request against its description of the API, and
// found no such operation there.
func lacksRoute(err error) bool {
	failure, ok := errors.AsType[*statusError](err)
	if !ok || failure.status/100 != 4 {
		return false
	}
	message := strings.ToLower(failure.Message)
	return failure.status == http.StatusMethodNotAllowed || strings.Contains(message, "method not allowed") || strings.Contains(message, "no matching operation")
}

// refused and busy know the answers that E2B gives to a create before it starts a sandbox. Of a
// gateway's answers, only a refusal of the key says that the request went no further.
func refused(err error) bool {
	failure, ok := errors.AsType[*statusError](err)
	if ok && (failure.status == http.StatusUnauthorized || failure.status == http.StatusForbidden) {
		return true
	}
	return answered(err, http.StatusBadRequest) || answered(err, http.StatusNotFound)
}

func busy(err error) bool {
	failure, ok := errors.AsType[*statusError](err)
	if ok && failure.status == http.StatusServiceUnavailable {
		return failure.ErrorCode == "sandbox_capacity_unavailable" || failure.ErrorCode == "sandbox_no_compatible_node"
	}
	return answered(err, http.StatusTooManyRequests)
}
