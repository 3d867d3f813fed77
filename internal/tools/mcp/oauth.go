package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/reckon/reckon/internal/system/outbound"
)

const (
	grantClientCredentials = "client_credentials"
	grantAuthorizationCode = "authorization_code"

	// oauthTimeout limits one request to an authorization server.
	oauthTimeout = 30 * time.Second
)

// OAuth says how a worker gets tokens for a remote server. Its zero value uses the sign-in that
// `reckon mcp login` has stored.
type OAuth struct {
	// Grant is "client_credentials" or "authorization_code". Empty means the former with a
	// ClientSecret, and otherwise the latter.
	Grant string `json:"grant,omitempty"`
	// ClientID is the client that is registered with the authorization server. Empty means that a
	// sign-in registers one.
	ClientID string `json:"client_id,omitempty"`
	// ClientSecret is that client's secret, if it has one.
	ClientSecret string `json:"client_secret,omitempty"`
	// Issuer is the only authorization server to which that client is shown. Empty means whichever
	// the MCP server names.
	Issuer string `json:"issuer,omitempty"`
	// Scopes are asked for. Empty means those that the MCP server names.
	Scopes []string `json:"scopes,omitempty"`
	// CallbackPort is where a sign-in listens on 127.0.0.1. Zero means any free port.
	CallbackPort int `json:"callback_port,omitempty"`
}

func (s Server) checkOAuth() error {
	o := s.OAuth
	if o == nil {
		return nil
	}
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return errors.New("give oauth or an Authorization header, and not both")
		}
	}
	switch {
	case s.URL == "":
		return errors.New("oauth is for a server with a url")
	case o.Grant != "" && o.Grant != grantClientCredentials && o.Grant != grantAuthorizationCode:
		return fmt.Errorf("oauth.grant is %q: use %s or %s", o.Grant, grantClientCredentials, grantAuthorizationCode)
	case o.ClientID == "" && (o.ClientSecret != "" || o.Issuer != ""):
		return errors.New("oauth.client_secret and oauth.issuer need oauth.client_id")
	case !o.needsPerson() && o.ClientSecret == "":
		return errors.New("client credentials need oauth.client_id and oauth.client_secret")
	case o.CallbackPort < 0 || o.CallbackPort > 65535:
		return errors.New("oauth.callback_port is not a port")
	}
	return nil
}

func (o *OAuth) needsPerson() bool {
	return o.Grant == grantAuthorizationCode || o.Grant == "" && o.ClientSecret == ""
}

// client returns nil if none is configured.
func (o *OAuth) client() *oauthex.ClientCredentials {
	if o.ClientID == "" {
		return nil
	}
	client := &oauthex.ClientCredentials{ClientID: o.ClientID, Issuer: o.Issuer}
	if o.ClientSecret != "" {
		client.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}
	}
	return client
}

// challenge returns a server's refusal as the SDK's handlers take it. They ask for the scopes of the
// first challenge that has any, so the configured ones go in front.
func (o *OAuth) challenge(refusal http.Header) *http.Response {
	header := http.Header{}
	if len(o.Scopes) > 0 {
		header.Add("WWW-Authenticate", fmt.Sprintf("Bearer scope=%q", strings.Join(o.Scopes, " ")))
	}
	for _, value := range refusal.Values("WWW-Authenticate") {
		header.Add("WWW-Authenticate", value)
	}
	return &http.Response{StatusCode: http.StatusUnauthorized, Header: header, Body: http.NoBody}
}

// oauthClient is for metadata and tokens. It sends none of the MCP server's headers.
func oauthClient() *http.Client {
	client := outbound.Endpoint{}.Client()
	client.Timeout = oauthTimeout
	return client
}

// grant is a source of access tokens.
type grant interface {
	// token returns one that has not expired, or "" if the server must first say where to get it.
	token(ctx context.Context) (string, error)
	// replace returns another for one that the server has refused with these headers.
	replace(ctx context.Context, refused string, refusal http.Header) (string, error)
}

// bearerTransport gives a server's requests their token. The SDK's own support would send a call
// again after any 401 or 403, which a tool may also pass on when it has done part of its work.
type bearerTransport struct {
	next  http.RoundTripper
	grant grant
	// home is the server's address. The token goes to no other scheme or host.
	home string
	// redact is told each token.
	redact func(secret string)
	// lifetime is the connection's context. A request's own will not do for getting a token: what
	// became of the first request under it is taken as proof about the call.
	lifetime context.Context
}

func (t bearerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	home, err := url.Parse(t.home)
	if err != nil || home.Scheme != request.URL.Scheme || !strings.EqualFold(home.Host, request.URL.Host) {
		return t.next.RoundTrip(request)
	}
	token, err := t.grant.token(t.lifetime)
	if !isRepeatable(request) {
		// Without a token the server refuses the call, and that proves more than an error here would.
		return t.send(request, token)
	}
	if err != nil {
		return nil, err
	}
	response, err := t.send(request, token)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	_ = response.Body.Close() // the headers say all
	token, err = t.grant.replace(t.lifetime, token, response.Header)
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

func (t bearerTransport) send(request *http.Request, token string) (*http.Response, error) {
	if token != "" {
		t.redact(token)
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return t.next.RoundTrip(request)
}

// repeatable are the methods that run no tool.
var repeatable = []string{
	"server/discover", "initialize", "notifications/initialized", "ping",
	"tools/list", "resources/list", "resources/templates/list", "resources/read",
}

func isRepeatable(request *http.Request) bool {
	if request.GetBody == nil {
		return request.Method == http.MethodGet
	}
	body, err := request.GetBody()
	if err != nil {
		return false
	}
	defer body.Close()
	var message struct{ Method string }
	return json.NewDecoder(body).Decode(&message) == nil && slices.Contains(repeatable, message.Method)
}
