package mcp

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	"golang.org/x/oauth2"
)

// clientGrant gets tokens with the worker's own client credentials.
type clientGrant struct {
	server Server

	mu sync.Mutex
	// source is nil until the server has named its authorization server.
	source oauth2.TokenSource
}

func (g *clientGrant) token(context.Context) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.current()
}

func (g *clientGrant) current() (string, error) {
	if g.source == nil {
		return "", nil
	}
	token, err := g.source.Token()
	if err != nil {
		return "", fmt.Errorf("oauth: %w", err)
	}
	return token.AccessToken, nil
}

func (g *clientGrant) replace(ctx context.Context, refused string, refusal http.Header) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if token, err := g.current(); err == nil && token != refused {
		return token, nil // another request was refused first
	}
	handler, err := extauth.NewClientCredentialsHandler(&extauth.ClientCredentialsHandlerConfig{
		Credentials: g.server.OAuth.client(),
		HTTPClient:  oauthClient(),
	})
	if err != nil {
		return "", fmt.Errorf("oauth: %w", err)
	}
	resource, err := http.NewRequestWithContext(ctx, http.MethodPost, g.server.URL, nil)
	if err != nil {
		return "", err
	}
	challenge := g.server.OAuth.challenge(refusal)
	defer challenge.Body.Close()
	if err := handler.Authorize(ctx, resource, challenge); err != nil {
		return "", fmt.Errorf("oauth: %w", err)
	}
	g.source, err = handler.TokenSource(ctx)
	if err != nil {
		return "", fmt.Errorf("oauth: %w", err)
	}
	return g.current()
}
