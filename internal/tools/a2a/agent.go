// Package a2a makes tools of remote agents that speak the A2A protocol.
//
// Sending a message is an effect, whose receipt is the id of a task. The run then waits for that task,
// and any worker may look at it.
package a2a

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/system/outbound"
	"github.com/reckon/reckon/internal/tools"
)

const (
	defaultTimeout = time.Hour
	requestTimeout = 30 * time.Second
	sendTimeout    = 5 * time.Minute
)

// Agent is a remote agent.
type Agent struct {
	// URL is the address under which the agent serves /.well-known/agent-card.json.
	URL string `json:"url"`
	// Description tells the model what the agent is good for.
	Description string `json:"description,omitempty"`
	// Headers go with each request to the scheme and host of URL.
	Headers map[string]string `json:"headers,omitempty"`
	// Timeout limits one wait for a task. Zero means an hour.
	Timeout agent.Duration `json:"timeout,omitempty"`
}

var legalName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,48}$`)

// Tool returns the effect that sends to an agent. It makes no request.
func Tool(name string, cfg Agent) (tools.Tool, error) {
	if !legalName.MatchString(name) {
		return tools.Tool{}, fmt.Errorf("remote agent %q: a name is 1 to 48 letters, digits, hyphens and underscores", name)
	}
	r := remote{
		name:     name,
		endpoint: outbound.Endpoint{URL: cfg.URL, Headers: cfg.Headers},
		patience: cmp.Or(time.Duration(cfg.Timeout), defaultTimeout),
	}
	if err := r.endpoint.Check(); err != nil {
		return tools.Tool{}, fmt.Errorf("remote agent %s: %w", name, err)
	}
	description := "Give a task to the remote agent " + name + " and wait for its answer. It sees only your message."
	if cfg.Description != "" {
		description += "\n" + cfg.Description
	}
	return tools.Tool{
		Spec: tools.Spec{
			Definition: tools.Define[sendArguments]("agent__"+name, description),
			Class:      agent.ClassEffect,
			Timeout:    sendTimeout,
		},
		Prepare: tools.Typed(r.prepareSend),
		Awaiter: r,
	}, nil
}

type remote struct {
	name     string
	endpoint outbound.Endpoint
	// patience limits the wait for one task.
	patience time.Duration
}

// connect reads the agent's card. The client holds no connection, so it needs no closing.
func (r remote) connect(ctx context.Context) (*a2aclient.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	web := r.endpoint.Client()
	card, err := agentcard.NewResolver(web).Resolve(ctx, r.endpoint.URL)
	if err != nil {
		return nil, fmt.Errorf("cannot read its card: %w", err)
	}
	return a2aclient.NewFromCard(ctx, card,
		a2aclient.WithDefaultsDisabled(), a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web))
}

func (r remote) failure(err error) error {
	return fmt.Errorf("remote agent %s: %s", r.name, outbound.Scrub(err))
}
