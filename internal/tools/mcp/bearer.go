package mcp

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/reckon/reckon/internal/system/outbound"
)

// grant is a source of access tokens.
type grant interface {
	// token returns one that has not expired, or "" if it has yet to learn where to get it.
	token(ctx context.Context) (string, error)
	// replace returns another for one that the server has refused with these headers.
	replace(ctx context.Context, refused string, refusal http.Header) (string, error)
}

// bearer has one server's tokens, for all of a pool's connections to it.
type bearer struct {
	grant grant
	// redact is told each token.
	redact func(secret string)
	// refused is the latest 401 to a call, until its token has been replaced.
	refused atomic.Pointer[refusal]
}

type refusal struct {
	token  string
	header http.Header
}

// token returns "" as the grant's does.
func (b *bearer) token(ctx context.Context) (string, error) {
	if refused := b.refused.Swap(nil); refused != nil {
		return b.grant.replace(ctx, refused.token, refused.header)
	}
	return b.grant.token(ctx)
}

// tokenForCall never returns "". A server that lists its tools to anybody has not said where to get
// a token, and might carry out a call that has none under no identity.
func (b *bearer) tokenForCall(ctx context.Context) (string, error) {
	token, err := b.token(ctx)
	if token == "" && err == nil {
		return b.grant.replace(ctx, "", nil)
	}
	return token, err
}

// bearerTransport gives a server's requests their token. The SDK's own support would send a call
// again after any 401 or 403, which a tool may also pass on when it has done part of its work.
type bearerTransport struct {
	next   http.RoundTripper
	bearer *bearer
	// home is the only endpoint that gets the token.
	home outbound.Endpoint
	// lifetime is the connection's context. A request's own will not do for getting a token: what
	// became of the first request under it is taken as proof about the call.
	lifetime context.Context
}

// repeatable are the methods that run no tool.
var repeatable = []string{
	"server/discover", "initialize", "notifications/initialized", "ping",
	"tools/list", "resources/list", "resources/templates/list", "resources/read",
}

func (t bearerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !t.home.Owns(request.URL) {
		return t.next.RoundTrip(request)
	}
	method := envelopeOf(request).Method
	if method == methodCall {
		return t.sendCall(request)
	}
	token, err := t.bearer.token(t.lifetime)
	if err != nil {
		return nil, err
	}
	response, err := t.send(request, token)
	isRepeatable := request.Method == http.MethodGet || slices.Contains(repeatable, method)
	if err != nil || response.StatusCode != http.StatusUnauthorized || !isRepeatable {
		return response, err
	}
	_ = response.Body.Close() // the headers say all
	token, err = t.bearer.grant.replace(t.lifetime, token, response.Header)
	if err != nil {
		return nil, err
	}
	again := request.Clone(request.Context())
	if request.GetBody != nil {
		again.Body, err = request.GetBody()
		if err != nil {
			return nil, err
		}
	}
	return t.send(again, token)
}

// sendCall sends a call at most once, and leaves a token that is refused for the next request to replace.
func (t bearerTransport) sendCall(request *http.Request) (*http.Response, error) {
	token, err := t.bearer.tokenForCall(t.lifetime)
	if err != nil {
		if x := exchangeOf(request.Context()); x != nil {
			x.unsent.Store(true)
		}
		return nil, err
	}
	response, err := t.send(request, token)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		t.bearer.refused.Store(&refusal{token: token, header: response.Header})
	}
	return response, err
}

func (t bearerTransport) send(request *http.Request, token string) (*http.Response, error) {
	if token != "" {
		t.bearer.redact(token)
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return t.next.RoundTrip(request)
}
