package mcp

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// clientGrant gets tokens with the worker's own client credentials.
type clientGrant struct {
	server Server

	mu sync.Mutex
	// client is nil until the authorization server has been found.
	client *clientcredentials.Config
	latest *oauth2.Token
	// challenge is the MCP server's latest refusal, if there has been one.
	challenge http.Header
}

func (g *clientGrant) token(ctx context.Context) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.client == nil:
		return "", nil
	case g.latest.Valid():
		return g.latest.AccessToken, nil
	}
	return g.renew(ctx)
}

func (g *clientGrant) replace(ctx context.Context, refused string, refusal http.Header) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.latest.Valid() && g.latest.AccessToken != refused {
		return g.latest.AccessToken, nil // another request was refused first
	}
	if refusal != nil {
		g.challenge = refusal
	}
	found, err := findAuthority(ctx, g.server, g.challenge)
	if err != nil {
		return "", fmt.Errorf("oauth: %w", err)
	}
	g.client = &clientcredentials.Config{
		ClientID:       g.server.OAuth.ClientID,
		ClientSecret:   g.server.OAuth.ClientSecret,
		TokenURL:       found.tokenURL,
		AuthStyle:      found.style,
		Scopes:         found.scopes,
		EndpointParams: url.Values{"resource": {cmp.Or(g.server.OAuth.Resource, found.resource)}},
	}
	return g.renew(ctx)
}

// renew forgets the authorization server if that fails, since the MCP server may name another by now.
func (g *clientGrant) renew(ctx context.Context) (string, error) {
	var err error
	g.latest, err = g.client.Token(context.WithValue(ctx, oauth2.HTTPClient, oauthClient()))
	if err != nil {
		g.client = nil
		return "", fmt.Errorf("oauth: %w", err)
	}
	return g.latest.AccessToken, nil
}
