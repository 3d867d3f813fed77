package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/reckon/reckon/internal/system/outbound"
)

const maxMetadata = 1 << 20

// authority is where client credentials get a server's tokens, and what they ask for.
type authority struct {
	tokenURL string
	style    oauth2.AuthStyle
	scopes   []string
	// resource names the server as RFC 8707 has it.
	resource string
}

// findAuthority follows RFC 9728 and RFC 8414, from a server's refusal if there has been one. The
// SDK's own search demands PKCE, which client credentials do not use.
func findAuthority(ctx context.Context, server Server, refusal http.Header) (authority, error) {
	settings := server.OAuth
	home, err := url.Parse(server.URL)
	if err != nil {
		return authority{}, err
	}
	challenge := bearerChallenge(refusal)
	found := authority{tokenURL: settings.TokenURL, scopes: settings.Scopes, resource: originOf(home) + home.EscapedPath()}
	if len(found.scopes) == 0 {
		found.scopes = strings.Fields(challenge["scope"])
	}
	if found.tokenURL != "" {
		return found, nil
	}

	const wellKnown = "/.well-known/oauth-protected-resource"
	about, err := fetchMetadata[oauthex.ProtectedResourceMetadata](ctx,
		challenge["resource_metadata"], originOf(home)+wellKnown+strings.TrimSuffix(home.EscapedPath(), "/"), originOf(home)+wellKnown)
	if err != nil {
		return authority{}, err
	}
	// A server that could name any resource would be handed another's token.
	if about.Resource != "" && settings.Resource == "" && !covers(about.Resource, found.resource) {
		return authority{}, fmt.Errorf("the server's metadata is for the resource %q; if that is this server, set oauth.resource to it", about.Resource)
	}
	found.resource = cmp.Or(about.Resource, found.resource)
	if len(found.scopes) == 0 {
		found.scopes = about.ScopesSupported
	}

	issuer, err := chooseIssuer(settings.Issuer, about.AuthorizationServers, home)
	if err != nil {
		return authority{}, err
	}
	found.tokenURL, found.style, err = findTokenEndpoint(ctx, issuer)
	return found, err
}

func bearerChallenge(refusal http.Header) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(refusal.Values("WWW-Authenticate")) // the well-known addresses remain
	for _, challenge := range challenges {
		if challenge.Scheme == "bearer" {
			return challenge.Params
		}
	}
	return nil
}

// chooseIssuer takes a server that names no authorization server for its own.
func chooseIssuer(configured string, named []string, home *url.URL) (string, error) {
	switch {
	case len(named) == 0:
		return cmp.Or(configured, originOf(home)), nil
	case configured == "":
		return named[0], nil
	case slices.ContainsFunc(named, func(issuer string) bool { return sameAddress(issuer, configured) }):
		return configured, nil
	}
	return "", fmt.Errorf("oauth.issuer does not match the authorization servers that the server names: %q", named)
}

func findTokenEndpoint(ctx context.Context, issuer string) (string, oauth2.AuthStyle, error) {
	address, err := url.Parse(issuer)
	if err != nil {
		return "", 0, err
	}
	origin := originOf(address)
	tenant := strings.TrimSuffix(address.EscapedPath(), "/")
	about, err := fetchMetadata[oauthex.AuthServerMeta](ctx,
		origin+"/.well-known/oauth-authorization-server"+tenant,
		origin+"/.well-known/openid-configuration"+tenant,
		origin+tenant+"/.well-known/openid-configuration")
	switch {
	case err != nil:
		return "", 0, err
	case about.TokenEndpoint == "":
		return "", 0, fmt.Errorf("%s publishes no token endpoint; set oauth.issuer or oauth.token_url", issuer)
	case !sameAddress(about.Issuer, issuer):
		return "", 0, fmt.Errorf("the issuer %q does not match %q, whose metadata names it", about.Issuer, issuer)
	}
	style := oauth2.AuthStyleAutoDetect
	if slices.Contains(about.TokenEndpointAuthMethodsSupported, "client_secret_post") {
		style = oauth2.AuthStyleInParams
	}
	return about.TokenEndpoint, style, checkProtected(about.TokenEndpoint)
}

type metadata interface {
	oauthex.ProtectedResourceMetadata | oauthex.AuthServerMeta
}

// fetchMetadata returns the first document that it finds, or the zero value. It skips an empty address.
func fetchMetadata[T metadata](ctx context.Context, addresses ...string) (T, error) {
	var none T
	for _, address := range slices.Compact(addresses) {
		if address == "" {
			continue
		}
		body, err := fetch(ctx, address)
		if err != nil {
			return none, fmt.Errorf("cannot read %s: %s", address, outbound.Scrub(err))
		}
		var document T
		if json.Unmarshal(body, &document) == nil {
			return document, nil
		}
	}
	return none, nil
}

// fetch returns nothing if the address has no document.
func fetch(ctx context.Context, address string) ([]byte, error) {
	if err := checkProtected(address); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := oauthClient().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusOK:
		return io.ReadAll(io.LimitReader(response.Body, maxMetadata))
	case response.StatusCode >= http.StatusInternalServerError:
		return nil, errors.New(response.Status)
	}
	return nil, nil
}

// checkProtected refuses an address to which a secret would travel in the clear.
func checkProtected(address string) error {
	parsed, err := url.Parse(address)
	if err != nil {
		return errors.New("it is no address")
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // a name is no loopback address
	if parsed.Scheme == "https" || parsed.Scheme == "http" && (ip.IsLoopback() || parsed.Hostname() == "localhost") {
		return nil
	}
	return fmt.Errorf("%s is neither https nor on this host", originOf(parsed))
}

func originOf(address *url.URL) string { return address.Scheme + "://" + address.Host }

func sameAddress(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// covers reports whether a resource is an address, or lies above it. Its query does not count.
func covers(resource, address string) bool {
	parsed, err := url.Parse(resource)
	return err == nil && strings.HasPrefix(address+"/", originOf(parsed)+strings.TrimSuffix(parsed.EscapedPath(), "/")+"/")
}
