package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/reckon/reckon/internal/system/outbound"
)

// Login has a person sign in to a server, and stores the tokens in dir for [Pool.UseOAuth]. It gives
// show the address to open in a browser, and waits until that browser comes back or ctx ends.
func Login(ctx context.Context, name string, server Server, dir string, show func(address string)) error {
	store, err := signInOf(name, server, dir)
	if err != nil {
		return err
	}
	refusal, err := askForChallenge(ctx, server)
	if err != nil {
		return fmt.Errorf("MCP server %s: %s", name, outbound.Scrub(err))
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(server.OAuth.CallbackPort)))
	if err != nil {
		return fmt.Errorf("cannot listen for the browser: %w", err)
	}
	defer listener.Close()

	var granted signIn
	var resource string
	settings := &auth.AuthorizationCodeHandlerConfig{
		PreregisteredClient:   server.OAuth.client(),
		RedirectURL:           "http://" + listener.Addr().String() + "/callback",
		RequestRefreshToken:   true,
		AcceptUnadvertisedIss: true, // it must still be the right issuer
		Client:                oauthClient(),
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			address, err := url.Parse(args.URL)
			if err != nil {
				return nil, err
			}
			resource = address.Query().Get("resource")
			return awaitBrowser(ctx, listener, address, show)
		},
		NewTokenSource: func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			granted = signIn{ClientID: client.ClientID, TokenURL: client.Endpoint.TokenURL, AuthStyle: client.Endpoint.AuthStyle, Resource: resource, Token: token}
			if server.OAuth.ClientID == "" {
				granted.ClientSecret = client.ClientSecret
			}
			return oauth2.StaticTokenSource(token), nil
		},
	}
	if settings.PreregisteredClient == nil {
		settings.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName:              "reckon",
			RedirectURIs:            []string{settings.RedirectURL},
			GrantTypes:              []string{grantAuthorizationCode, "refresh_token"},
			ResponseTypes:           []string{"code"},
			TokenEndpointAuthMethod: "none",
		}}
	}
	handler, err := auth.NewAuthorizationCodeHandler(settings)
	if err != nil {
		return err
	}
	// The SDK takes this request's address for the resource, and does not send it.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, cmp.Or(server.OAuth.Resource, server.URL), nil)
	if err != nil {
		return err
	}
	challenge := server.OAuth.challenge(refusal)
	defer challenge.Body.Close()
	if err := handler.Authorize(ctx, request, challenge); err != nil {
		return fmt.Errorf("cannot sign in to MCP server %s: %w", name, err)
	}
	lock, err := store.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	return store.save(granted)
}

// Logout removes what [Login] stored, if anything. The authorization server is not told.
func Logout(ctx context.Context, name string, server Server, dir string) error {
	store, err := signInOf(name, server, dir)
	if err != nil {
		return err
	}
	lock, err := store.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := os.Remove(store.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func signInOf(name string, server Server, dir string) (storedGrant, error) {
	if err := server.check(); err != nil {
		return storedGrant{}, fmt.Errorf("mcpServers.%s: %w", name, err)
	}
	switch {
	case server.OAuth == nil:
		return storedGrant{}, fmt.Errorf("MCP server %s uses no sign-in; if it takes one, give its entry oauth: {}", name)
	case !server.OAuth.needsPerson():
		return storedGrant{}, fmt.Errorf("MCP server %s uses client credentials, which need no sign-in", name)
	}
	return storedGrant{name: name, server: server, dir: dir}, nil
}

// askForChallenge makes a request without a token, whose refusal says where to get one. If it does
// not say, the SDK looks at the well-known addresses.
func askForChallenge(ctx context.Context, server Server) (http.Header, error) {
	method := http.MethodPost
	body := `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	if !server.isStreamable() {
		method = http.MethodGet
		body = ""
	}
	request, err := http.NewRequestWithContext(ctx, method, server.URL, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	client := outbound.Endpoint{URL: server.URL, Headers: server.Headers}.Client()
	client.Timeout = server.startupTimeout()
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return response.Header, nil
}

// awaitBrowser serves the redirect that ends a sign-in. It ignores a request with another state,
// such as one from the tab of an earlier try.
func awaitBrowser(ctx context.Context, listener net.Listener, address *url.URL, show func(string)) (*auth.AuthorizationResult, error) {
	arrived := make(chan url.Values, 1)
	callback := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != address.Query().Get("state") {
			http.Error(w, "This is not the sign-in that reckon is waiting for.", http.StatusBadRequest)
			return
		}
		const page = "You can close this tab. The terminal says how the sign-in ended.\n"
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		// The page goes out first, as the server closes next. A browser that has left needs none.
		_, _ = w.Write([]byte(page))
		_ = http.NewResponseController(w).Flush()
		select {
		case arrived <- r.URL.Query():
		default:
		}
	})}
	defer callback.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- callback.Serve(listener) }()
	show(address.String())

	select {
	case query := <-arrived:
		if query.Has("error") {
			return nil, fmt.Errorf("it was refused: %q", strings.TrimSpace(query.Get("error")+" "+query.Get("error_description")))
		}
		return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, nil
	case err := <-stopped:
		return nil, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
