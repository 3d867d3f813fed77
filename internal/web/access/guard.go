package access

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/wire"
)

const (
	burstSeconds = 5
	// failuresPerSecond tells those who have no token to slow down. A right guess is still served, since
	// strangers could otherwise lock everyone out.
	failuresPerSecond = 10
)

// ErrNoToken is the refusal of a caller who is not known at all.
var ErrNoToken = agent.Errorf(agent.CodeUnauthorized, "send one of the worker's http.tokens as `Authorization: Bearer TOKEN`")

// ErrTooManyStrangers stands in for that past a rate.
var ErrTooManyStrangers = agent.Errorf(agent.CodeLimited, "too many requests have come without a valid token")

// Caller is who has made a request.
type Caller struct {
	// Name is empty where there are no tokens.
	Name string
	// Tenant is nil for a caller who may see all.
	Tenant *string

	account *account
}

// account is a token, and what it has in use.
type account struct {
	Token
	digest  [sha256.Size]byte
	rate    *rate.Limiter
	streams *semaphore.Weighted
}

// Guard admits requests.
type Guard struct {
	config   Config
	accounts []*account
	// anyone is nil unless there are no tokens.
	anyone      *account
	failures    *rate.Limiter
	hosts       []string
	crossOrigin *http.CrossOriginProtection
}

// NewGuard reads the tokens from the environment. The configuration has passed its check.
func NewGuard(c Config) (*Guard, error) {
	c.RequestsPerSecond = cmp.Or(c.RequestsPerSecond, 200)
	c.MaxStreams = cmp.Or(c.MaxStreams, 2000)
	g := &Guard{config: c, failures: newLimiter(failuresPerSecond), hosts: slices.Clone(c.Hosts), crossOrigin: http.NewCrossOriginProtection()}
	for _, token := range c.Tokens {
		secret := strings.TrimSpace(os.Getenv(token.Env))
		if len(secret) < redact.MinSecret {
			return nil, fmt.Errorf("http.tokens: $%s, the token of %s, is not set, or has fewer than %d characters", token.Env, token.Name, redact.MinSecret)
		}
		if other := g.accountOf(secret); other != nil {
			return nil, fmt.Errorf("http.tokens: %s and %s have the same token", other.Name, token.Name)
		}
		g.accounts = append(g.accounts, g.newAccount(token, secret))
	}
	if len(c.Tokens) == 0 {
		g.anyone = g.newAccount(Token{}, "")
	}
	if host, _, err := net.SplitHostPort(c.Listen); err == nil {
		g.hosts = append(g.hosts, host)
	}
	origins := slices.Clone(c.Origins)
	if public, err := url.Parse(c.PublicURL); err == nil && c.PublicURL != "" {
		g.hosts = append(g.hosts, public.Hostname())
		origins = append(origins, public.Scheme+"://"+public.Host)
	}
	var err error
	for _, origin := range origins {
		err = errors.Join(err, g.crossOrigin.AddTrustedOrigin(origin))
	}
	return g, err
}

func newLimiter(perSecond int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), burstSeconds*perSecond)
}

func (g *Guard) newAccount(token Token, secret string) *account {
	return &account{
		Token:   token,
		digest:  sha256.Sum256([]byte(secret)),
		rate:    newLimiter(g.config.RequestsPerSecond),
		streams: semaphore.NewWeighted(int64(g.config.MaxStreams)),
	}
}

// accountOf takes the same time whichever token a secret is, or is like.
func (g *Guard) accountOf(secret string) (found *account) {
	digest := sha256.Sum256([]byte(secret))
	for _, a := range g.accounts {
		if subtle.ConstantTimeCompare(a.digest[:], digest[:]) == 1 {
			found = a
		}
	}
	return found
}

// CheckPlace refuses a request that another site may have had a browser make, and one from another
// machine if there are no tokens.
func (g *Guard) CheckPlace(r *http.Request) error {
	// Only a name can be made to lead here by someone else's DNS.
	host := (&url.URL{Host: r.Host}).Hostname()
	known := slices.ContainsFunc(g.hosts, func(name string) bool { return strings.EqualFold(name, host) })
	if !known && !strings.EqualFold(host, "localhost") && net.ParseIP(host) == nil {
		return agent.Errorf(agent.CodeUnauthorized, "the API is not served under the name %.100q; add it to http.hosts", host)
	}
	if err := g.crossOrigin.Check(r); err != nil {
		return agent.Errorf(agent.CodeUnauthorized, "a page of another site cannot do this, unless its origin is in http.origins")
	}
	if from, _, _ := net.SplitHostPort(r.RemoteAddr); g.anyone != nil && !IsLoopback(from) {
		return agent.Errorf(agent.CodeUnauthorized, "without http.tokens only this machine is served")
	}
	return nil
}

// Shares reports whether the pages of an origin may read the API's replies.
func (g *Guard) Shares(origin string) bool { return slices.Contains(g.config.Origins, origin) }

// Admit returns who has made a request, unless that is nobody known, or they have made too many.
func (g *Guard) Admit(r *http.Request) (Caller, error) {
	a := g.identify(r)
	if a == nil {
		return Caller{}, g.turnAway()
	}
	if !a.rate.Allow() {
		return Caller{}, agent.Errorf(agent.CodeLimited, "a token may make %d requests a second; see http.requests_per_second", g.config.RequestsPerSecond)
	}
	caller := Caller{Name: a.Name, account: a}
	if a.Proxy {
		caller.Name = cmp.Or(text.Line(r.Header.Get(g.config.IdentityHeader), 200), a.Name)
	}
	if a.Tenant != "" {
		caller.Tenant = &a.Tenant
	}
	if asked := r.Header.Values(wire.TenantHeader); len(asked) > 0 {
		tenant, err := url.QueryUnescape(asked[0])
		if err != nil || a.Tenant != "" && tenant != a.Tenant {
			return Caller{}, agent.Errorf(agent.CodeUnauthorized, "the token does not reach the tenant in %s", wire.TenantHeader)
		}
		caller.Tenant = &tenant
	}
	return caller, nil
}

func (g *Guard) identify(r *http.Request) *account {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch {
	case g.anyone != nil:
		return g.anyone
	case strings.EqualFold(scheme, "Bearer"):
		return g.accountOf(strings.TrimSpace(secret))
	}
	return g.signedIn(r)
}

func (g *Guard) turnAway() error {
	if !g.failures.Allow() {
		return ErrTooManyStrangers
	}
	return ErrNoToken
}

// OpenStream counts a stream against the caller's limit, until it is closed.
func (c Caller) OpenStream() (closeStream func(), err error) {
	if !c.account.streams.TryAcquire(1) {
		return nil, agent.Errorf(agent.CodeLimited, "the token has as many streams open as http.max_streams allows")
	}
	return func() { c.account.streams.Release(1) }, nil
}
