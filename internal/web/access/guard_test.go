package access

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
)

const secret = "the-operators-token"

func guard(t *testing.T, c Config) *Guard {
	t.Setenv("OPS", secret+"\n")
	t.Setenv("ACME", "the-tenants-token")
	t.Setenv("PROXY", "the-proxys-token")
	expect.NoError(t, c.Check())
	g, err := NewGuard(c)
	expect.NoError(t, err)
	return g
}

var withTokens = Config{
	IdentityHeader: "X-Email",
	Tokens:         []Token{{Env: "OPS", Name: "ops"}, {Env: "ACME", Name: "app", Tenant: "acme"}, {Env: "PROXY", Name: "proxy", Proxy: true}},
}

func request(method, host string, headers ...string) *http.Request {
	r := httptest.NewRequest(method, "http://"+host+"/", nil)
	r.RemoteAddr = "127.0.0.1:5000"
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func TestCallerIsWhomTheTokenNames(t *testing.T) {
	g := guard(t, withTokens)
	for want, headers := range map[string][]string{
		"ops":        {"Authorization", "bearer " + secret, "X-Email", "forged"},
		"ops/a b":    {"Authorization", "Bearer " + secret, wire.TenantHeader, "a+b"},
		"app/acme":   {"Authorization", "Bearer the-tenants-token"},
		"person":     {"Authorization", "Bearer the-proxys-token", "X-Email", "person"},
		"proxy":      {"Authorization", "Bearer the-proxys-token"},
		"no: none":   {"X-Email", "person"},
		"no: prefix": {"Authorization", "Bearer " + secret[:10]},
		"no: empty":  {"Authorization", "Bearer "},
		"no: wider":  {"Authorization", "Bearer the-tenants-token", wire.TenantHeader, ""},
	} {
		caller, err := g.Admit(request("GET", "localhost", headers...))
		got := caller.Name
		if caller.Tenant != nil {
			got += "/" + *caller.Tenant
		}
		if refused := strings.HasPrefix(want, "no: "); refused != (err != nil) || !refused && got != want {
			t.Errorf("%s: got %q, %v", want, got, err)
		}
	}
}

func TestOnlyKnownHostsAndOriginsAreServed(t *testing.T) {
	g := guard(t, Config{PublicURL: "https://agents.example.com/x", Hosts: []string{"reckon.svc"}, Origins: []string{"https://app.example.com"}})
	remote := request("GET", "localhost")
	remote.RemoteAddr = "192.0.2.1:5000"
	for r, allowed := range map[*http.Request]bool{
		request("GET", "[::1]:80"):                                                                 true,
		request("GET", "Agents.example.com"):                                                       true,
		request("GET", "reckon.svc:8234"):                                                          true,
		request("POST", "localhost:1", "Origin", "http://localhost:1"):                             true,
		request("POST", "localhost", "Origin", "https://app.example.com"):                          true,
		request("GET", "localhost.example.com"):                                                    false,
		request("POST", "localhost:1", "Origin", "http://localhost:2"):                             false,
		request("PUT", "localhost", "Sec-Fetch-Site", "cross-site", "Origin", "https://elsewhere"): false,
		remote: false,
	} {
		if err := g.CheckPlace(r); allowed != (err == nil) {
			t.Errorf("%s %s from %s with %v: %v", r.Method, r.Host, r.RemoteAddr, r.Header, err)
		}
	}
}

func TestCookieStandsForItsTokenUntilItExpires(t *testing.T) {
	g := guard(t, withTokens)
	other := guard(t, withTokens)
	synctest.Test(t, func(t *testing.T) {
		if _, err := g.SignIn("the-proxys-token"); err == nil {
			t.Error("a proxy has signed in")
		}
		cookie, err := g.SignIn(secret)
		expect.NoError(t, err)
		who := func(value string) string {
			caller, _ := other.Admit(request("GET", "localhost", "Cookie", cookie.Name+"="+value))
			return caller.Name
		}
		expect.Equal(t, "on another worker", who(cookie.Value), "ops")
		expect.Equal(t, "with a later expiry", who("9"+cookie.Value), "")
		time.Sleep(cookieLife)
		expect.Equal(t, "in the end", who(cookie.Value), "")
	})
}

func TestOneCallersLimitsLeaveOthersAlone(t *testing.T) {
	limited := withTokens
	limited.RequestsPerSecond = 1
	limited.MaxStreams = 1
	g := guard(t, limited)
	synctest.Test(t, func(t *testing.T) {
		admitted := func(token string) (count int, last *agent.Error) {
			for range 100 {
				_, err := g.Admit(request("GET", "localhost", "Authorization", "Bearer "+token))
				last, _ = errors.AsType[*agent.Error](err)
				if err == nil {
					count++
				}
			}
			return count, last
		}
		for token, want := range map[string]int{"a guess": 0, secret: burstSeconds, "the-tenants-token": burstSeconds} {
			count, last := admitted(token)
			expect.Equal(t, token, fmt.Sprint(count, last.Code), fmt.Sprint(want, agent.CodeLimited))
		}
		time.Sleep(time.Second)
		caller, err := g.Admit(request("GET", "localhost", "Authorization", "Bearer "+secret))
		expect.NoError(t, err)
		closeStream, err := caller.OpenStream()
		expect.NoError(t, err)
		if _, err := caller.OpenStream(); err == nil {
			t.Error("a second stream was opened")
		}
		closeStream()
		_, err = caller.OpenStream()
		expect.NoError(t, err)
	})
}

func TestMistakesInTheSettingsAreNamed(t *testing.T) {
	t.Setenv("OPS", secret)
	for want, c := range map[string]Config{
		"set http.tokens":    {Listen: ":8234"},
		"other machines":     {Listen: "0.0.0.0:8234"},
		"public_url":         {PublicURL: "agents.example.com"},
		"without each other": {IdentityHeader: "X-Email"},
		"http.origins":       {Origins: []string{"https://app.example.com/"}},
		"needs env and name": {Tokens: []Token{{Env: "OPS"}}},
		"$ABSENT":            {Tokens: []Token{{Env: "ABSENT", Name: "a"}}},
		"the same token":     {Tokens: []Token{{Env: "OPS", Name: "a"}, {Env: "OPS", Name: "b"}}},
	} {
		err := c.Check()
		if err == nil {
			_, err = NewGuard(c)
		}
		expect.Contains(t, fmt.Sprint(err), want)
	}
}
