package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"golang.org/x/oauth2"
)

// guarded is an MCP server together with its authorization server.
type guarded struct {
	url   string
	calls ledger

	mu sync.Mutex
	// access and refresh are the only tokens that are good. Each grant replaces both.
	access, refresh string
	challenge       string
	grants          []string
	scope           string
	// refuseCalls answers each call with 401, after it has run.
	refuseCalls bool
	// onlyCalls lets all else in without a token.
	onlyCalls bool
	// documents are served by path, with the server's address for HOME.
	documents map[string]string
}

const wellKnownMetadata = "/.well-known/oauth-protected-resource/mcp"

func newGuarded(t *testing.T) *guarded {
	g := &guarded{calls: newLedger(t)}
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	g.url = web.URL
	g.documents = map[string]string{
		"/metadata": `{"resource":"HOME/mcp","authorization_servers":["HOME"],"scopes_supported":["all"]}`,
		"/register": `{"client_id":"registered","token_endpoint_auth_method":"none"}`,
		"/.well-known/oauth-authorization-server": `{"issuer":"HOME","authorization_endpoint":"HOME/authorize","token_endpoint":"HOME/issue",
			"registration_endpoint":"HOME/register","code_challenge_methods_supported":["S256"],"token_endpoint_auth_methods_supported":["client_secret_post"]}`,
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.documents[r.URL.Path] == "" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, strings.ReplaceAll(g.documents[r.URL.Path], "HOME", g.url))
	})
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		g.change(func() { g.challenge = r.FormValue("code_challenge") })
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=granted&state="+r.FormValue("state"), http.StatusFound)
	})
	mux.HandleFunc("/issue", g.issue)
	next := g.calls.stateless()
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		good := g.access != "" && r.Header.Get("Authorization") == "Bearer "+g.access
		good = good || g.onlyCalls && methodOf(r) != "tools/call"
		refuse := g.refuseCalls && methodOf(r) == "tools/call"
		g.mu.Unlock()
		if good && !refuse {
			next.ServeHTTP(w, r)
			return
		}
		if good {
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+g.url+`/metadata"`)
		w.WriteHeader(http.StatusUnauthorized)
		if good {
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":3,"error":{"code":-32000,"message":"the bank said no"}}`)
		}
	})
	return g
}

func (g *guarded) change(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}

func (g *guarded) issue(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	kind := r.FormValue("grant_type")
	good := map[string]bool{
		"client_credentials": r.FormValue("client_secret") == "the-client-secret",
		"authorization_code": oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == g.challenge,
		"refresh_token":      r.FormValue("refresh_token") == g.refresh && r.FormValue("client_id") == "registered",
	}[kind]
	w.Header().Set("Content-Type", "application/json")
	if !good || r.FormValue("resource") != g.url+"/mcp" {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"invalid_grant"}`)
		return
	}
	g.grants = append(g.grants, kind)
	g.scope = r.FormValue("scope")
	g.access = fmt.Sprint("access-", len(g.grants))
	g.refresh = fmt.Sprint("refresh-", len(g.grants))
	fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"token_type":"Bearer","expires_in":3600}`, g.access, g.refresh)
}

func (g *guarded) want(t *testing.T, calls int, grants ...string) {
	t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	if got := g.calls.count("a_b"); got != calls || !slices.Equal(g.grants, grants) {
		t.Errorf("%d calls and the grants %q, want %d and %q", got, g.grants, calls, grants)
	}
}

func (g *guarded) entry(settings OAuth) Server { return Server{URL: g.url + "/mcp", OAuth: &settings} }

func oauthPool(t *testing.T, server Server, dir string) *Pool {
	pool := newPool(t, server)
	pool.UseOAuth(dir, func(string) {})
	return pool
}

// browser opens an address and follows its redirects.
func browser(t *testing.T) func(string) {
	return func(address string) {
		response, err := http.Get(address)
		if err != nil {
			t.Error(err)
			return
		}
		_ = response.Body.Close()
	}
}

func TestClientCredentialsAreRenewedBeforeACall(t *testing.T) {
	g := newGuarded(t)
	pool := newPool(t, g.entry(OAuth{ClientID: "worker", ClientSecret: "the-client-secret", Scopes: []string{"read", "pay"}}))
	var redacted sync.Map
	pool.UseOAuth(t.TempDir(), func(secret string) { redacted.Store(secret, true) })
	mustUse(t, pool, acme, "mcp__s__a_b", nil)
	g.change(func() { g.access = "" })
	mustUse(t, pool, acme, "mcp__s__a_b", nil)
	g.want(t, 2, "client_credentials", "client_credentials")
	if _, told := redacted.Load("access-2"); !told || !slices.Equal(slices.Sorted(strings.FieldsSeq(g.scope)), []string{"pay", "read"}) {
		t.Errorf("the token is redacted: %t; the scope is %q", told, g.scope)
	}
}

func TestCallIsNotSentAgainWithANewToken(t *testing.T) {
	g := newGuarded(t)
	g.change(func() { g.refuseCalls = true })
	pool := oauthPool(t, g.entry(OAuth{ClientID: "worker", ClientSecret: "the-client-secret"}), t.TempDir())
	if result, err := use(t.Context(), pool, acme, "mcp__s__a_b", `{}`, nil); outcome(result, err) != "unknown" {
		t.Errorf("got %v", err)
	}
	g.want(t, 1, "client_credentials")
}

func TestRefusedClientCredentialsAreExplained(t *testing.T) {
	g := newGuarded(t)
	for want, settings := range map[string]OAuth{
		"invalid_grant":  {ClientID: "worker", ClientSecret: "wrong"},
		"does not match": {ClientID: "worker", ClientSecret: "the-client-secret", Issuer: g.url + "/other"},
	} {
		if _, err := listAll(t, oauthPool(t, g.entry(settings), t.TempDir())); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	g.want(t, 0)
}

func TestSignInServesWorkersUntilItEnds(t *testing.T) {
	g := newGuarded(t)
	dir := t.TempDir()
	server := g.entry(OAuth{})
	pool := oauthPool(t, server, dir)
	wantAdvice := func(reason string) {
		t.Helper()
		result, err := use(t.Context(), pool, acme, "mcp__s__a_b", `{}`, nil)
		if outcome(result, err) != "rejected" || !strings.Contains(err.Error(), reason+"; on the worker's host, run: reckon mcp login s") {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
	wantAdvice("nobody has signed in")

	if err := Login(t.Context(), "s", server, dir, browser(t)); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(storedGrant{name: "s", server: server, dir: dir}.path()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	mustUse(t, pool, acme, "mcp__s__a_b", nil)

	g.change(func() { g.access = "" })
	var workers sync.WaitGroup
	for _, worker := range []*Pool{pool, oauthPool(t, server, dir), oauthPool(t, server, dir)} {
		workers.Go(func() {
			if _, err := use(t.Context(), worker, acme, "mcp__s__a_b", `{}`, nil); err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()

	g.change(func() { g.access = "" })
	g.change(func() { g.refresh = "" })
	wantAdvice("revoked")
	if err := Logout(t.Context(), "s", server, dir); err != nil {
		t.Fatal(err)
	}
	wantAdvice("nobody has signed in")
	g.want(t, 4, "authorization_code", "refresh_token")
}

func TestSignInIgnoresAStrayRedirectAndReportsARefusal(t *testing.T) {
	g := newGuarded(t)
	err := Login(t.Context(), "s", g.entry(OAuth{}), t.TempDir(), func(address string) {
		begun, _ := url.Parse(address)
		callback := begun.Query().Get("redirect_uri")
		browser(t)(callback + "?code=granted&state=earlier")
		browser(t)(callback + "?error=access_denied&state=" + begun.Query().Get("state"))
	})
	if err == nil || !strings.Contains(err.Error(), "access_denied") {
		t.Errorf("got %v", err)
	}
	g.want(t, 0)
}

func TestOAuthSettingsThatCannotWorkAreRefused(t *testing.T) {
	for entry, want := range map[string]string{
		`{"url":"http://127.0.0.1","oauth":{"token_url":"http://127.0.0.1"}}`:   "oauth.token_url",
		`{"command":"x","oauth":{}}`:                                            "with a url",
		`{"url":"http://127.0.0.1","oauth":{"grant":"password"}}`:               "oauth.grant",
		`{"url":"http://127.0.0.1","oauth":{"client_secret":"x"}}`:              "oauth.client_id",
		`{"url":"http://127.0.0.1","oauth":{"grant":"client_credentials"}}`:     "oauth.client_secret",
		`{"url":"http://127.0.0.1","oauth":{},"headers":{"authorization":"x"}}`: "not both",
	} {
		var server Server
		if err := json.Unmarshal([]byte(entry), &server); err != nil {
			t.Fatal(err)
		}
		if _, err := NewPool(map[string]Server{"s": server}, nil, zap.NewNop()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}

var workersClient = OAuth{ClientID: "worker", ClientSecret: "the-client-secret"}

func TestServerThatGuardsOnlyCallsGetsAToken(t *testing.T) {
	for kind, grants := range map[string][]string{
		grantClientCredentials: {"client_credentials", "client_credentials"},
		grantAuthorizationCode: {"authorization_code", "refresh_token"},
	} {
		g := newGuarded(t)
		dir := t.TempDir()
		server := g.entry(workersClient)
		if kind == grantAuthorizationCode {
			server = g.entry(OAuth{})
			if err := Login(t.Context(), "s", server, dir, browser(t)); err != nil {
				t.Fatal(err)
			}
		}
		g.change(func() { g.onlyCalls = true })
		g.change(func() { g.documents[wellKnownMetadata] = g.documents["/metadata"] })
		pool := oauthPool(t, server, dir)
		mustUse(t, pool, acme, "mcp__s__a_b", nil)
		g.change(func() { g.access = "" })
		if result, err := use(t.Context(), pool, acme, "mcp__s__a_b", `{}`, nil); outcome(result, err) != "rejected" {
			t.Errorf("%s: with a revoked token, got %+v, %v", kind, result, err)
		}
		mustUse(t, pool, acme, "mcp__s__a_b", nil)
		g.want(t, 2, grants...)
	}
}

func TestCallIsNeverSentWithoutAToken(t *testing.T) {
	g := newGuarded(t)
	dir := t.TempDir()
	server := g.entry(OAuth{})
	if err := Login(t.Context(), "s", server, dir, browser(t)); err != nil {
		t.Fatal(err)
	}
	action, err := prepare(t.Context(), oauthPool(t, server, dir), acme, "mcp__s__a_b", `{}`, nil)
	if err := errors.Join(err, Logout(t.Context(), "s", server, dir)); err != nil {
		t.Fatal(err)
	}
	if result, err := action.Do(t.Context()); outcome(result, err) != "rejected" || !strings.Contains(err.Error(), "reckon mcp login s") {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestClientCredentialsFindTheirAuthorizationServer(t *testing.T) {
	const issuer = "/.well-known/oauth-authorization-server"
	for name, tc := range map[string]struct {
		documents map[string]string
		settings  string
		query     string
		// refusal is empty if the call is to succeed.
		refusal string
	}{
		"without PKCE":      {documents: map[string]string{issuer: `{"issuer":"HOME/","token_endpoint":"HOME/issue"}`}},
		"a query in url":    {query: "?team=7", documents: map[string]string{issuer: "", "/metadata": `{"resource":"HOME/mcp","authorization_servers":["HOME/t"]}`, "/t/.well-known/openid-configuration": `{"issuer":"HOME/t","token_endpoint":"HOME/issue"}`}},
		"token_url":         {documents: map[string]string{issuer: "", "/metadata": ""}, settings: `"token_url":"HOME/issue"`},
		"resource":          {documents: map[string]string{"/metadata": `{"resource":"api://x","authorization_servers":["HOME"]}`}, settings: `"resource":"HOME/mcp"`},
		"no metadata":       {documents: map[string]string{issuer: "", "/metadata": ""}, refusal: "oauth.token_url"},
		"another's":         {documents: map[string]string{"/metadata": `{"resource":"HOME/m","authorization_servers":["HOME"]}`}, refusal: "oauth.resource"},
		"another issuer's":  {documents: map[string]string{issuer: `{"issuer":"HOME/other","token_endpoint":"HOME/issue"}`}, refusal: "does not match"},
		"an unsafe address": {documents: map[string]string{issuer: `{"issuer":"HOME","token_endpoint":"ftp://127.0.0.1/issue"}`}, refusal: "https"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuarded(t)
			g.change(func() { maps.Copy(g.documents, tc.documents) })
			server := g.entry(workersClient)
			server.URL += tc.query
			if err := json.Unmarshal([]byte("{"+strings.ReplaceAll(tc.settings, "HOME", g.url)+"}"), server.OAuth); err != nil {
				t.Fatal(err)
			}
			_, err := use(t.Context(), oauthPool(t, server, t.TempDir()), acme, "mcp__s__a_b", `{}`, nil)
			if (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
				t.Errorf("got %v, want %q", err, tc.refusal)
			}
		})
	}
}
