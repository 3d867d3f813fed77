package mcp

import (
	"errors"
	"fmt"
	"net/http"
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
	// TokenURL is where client credentials get their tokens. Empty means where the authorization
	// server's metadata says.
	TokenURL string `json:"token_url,omitempty"`
	// Resource is the name by which the authorization server knows the MCP server. Empty means the
	// one in that server's metadata, or else its URL.
	Resource string `json:"resource,omitempty"`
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
	case o.TokenURL == "":
		return nil
	case o.needsPerson() || o.Issuer != "":
		return errors.New("oauth.token_url is for client credentials, and takes the place of oauth.issuer")
	}
	if err := checkProtected(o.TokenURL); err != nil {
		return fmt.Errorf("oauth.token_url: %w", err)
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

// challenge returns a server's refusal as the SDK's handler takes it. That asks for the scopes of the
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
