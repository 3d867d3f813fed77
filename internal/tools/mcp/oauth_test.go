package mcp

import (
	"encoding/json"
	"fmt"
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
}

func newGuarded(t *testing.T) *guarded {
	g := &guarded{calls: newLedger(t)}
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	g.url = web.URL
	fixed := func(path, body string) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, strings.ReplaceAll(body, "HOME", g.url))
		})
	}
	fixed("/metadata", `{"resource":"HOME/mcp","authorization_servers":["HOME"],"scopes_supported":["all"]}`)
	fixed("/.well-known/oauth-authorization-server", `{"issuer":"HOME","authorization_endpoint":"HOME/authorize","token_endpoint":"HOME/token",
		"registration_endpoint":"HOME/register","code_challenge_methods_supported":["S256"],"token_endpoint_auth_methods_supported":["client_secret_post"]}`)
	fixed("/register", `{"client_id":"registered","token_endpoint_auth_method":"none"}`)
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		g.change(func() { g.challenge = r.FormValue("code_challenge") })
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=granted&state="+r.FormValue("state"), http.StatusFound)
	})
	mux.HandleFunc("/token", g.issue)
	next := g.calls.stateless()
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		good := g.access != "" && r.Header.Get("Authorization") == "Bearer "+g.access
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
	if !good {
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
