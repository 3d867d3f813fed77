// Package access decides who may use the HTTP API: it has the settings, the tokens, and the checks of
// hosts, origins and rates.
package access

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// DefaultPort is that of `reckon dev`.
const DefaultPort = 8234

// Config is the HTTP API's settings.
type Config struct {
	// Listen is HOST:PORT. Empty means that the worker does not listen. Beyond loopback it needs tokens.
	Listen string `json:"listen,omitempty"`
	// PublicURL is where people reach the pages, for links in Temporal's UI and in webhooks. Empty
	// means the address that is listened on, if that is loopback.
	PublicURL string `json:"public_url,omitempty"`
	// TemporalUI is the namespace's page in Temporal's UI, such as https://temporal.example.com/namespaces/default.
	TemporalUI string `json:"temporal_ui,omitempty"`
	// Tokens are what callers must show. With none, only this machine is served.
	Tokens []Token `json:"tokens,omitempty"`
	// IdentityHeader names who decides, on a request whose token is a proxy's.
	IdentityHeader string `json:"identity_header,omitempty"`
	// Hosts are the names by which the API is reached, besides localhost, addresses and that of PublicURL.
	Hosts []string `json:"hosts,omitempty"`
	// Origins are those of other sites whose pages may call the API, such as https://app.example.com.
	Origins []string `json:"origins,omitempty"`
	// RequestsPerSecond limits each token on each worker, with bursts of five seconds' worth. Zero means 200.
	RequestsPerSecond int `json:"requests_per_second,omitempty"`
	// MaxStreams limits the streams that each token has open on each worker. Zero means 2,000.
	MaxStreams int `json:"max_streams,omitempty"`
}

// Token is a secret that a caller shows, and what it stands for.
type Token struct {
	// Env is the variable that has it.
	Env string `json:"env"`
	// Name is recorded as who decides.
	Name string `json:"name"`
	// Tenant, if set, is the only one whose runs the caller can start and see.
	Tenant string `json:"tenant,omitempty"`
	// Proxy is set if the caller has signed people in, and names them in the identity header.
	Proxy bool `json:"proxy,omitempty"`
}

// Check finds the mistakes that do not depend on the environment.
func (c Config) Check() error {
	problems := []error{checkURL("public_url", c.PublicURL), checkURL("temporal_ui", c.TemporalUI), c.checkListen()}
	for i, token := range c.Tokens {
		if token.Env == "" || token.Name == "" {
			problems = append(problems, fmt.Errorf("http.tokens[%d] needs env and name", i))
		}
	}
	if hasProxy := slices.ContainsFunc(c.Tokens, func(t Token) bool { return t.Proxy }); hasProxy != (c.IdentityHeader != "") {
		problems = append(problems, errors.New("http.identity_header and a token with proxy: true have no effect without each other"))
	}
	for _, origin := range c.Origins {
		if err := http.NewCrossOriginProtection().AddTrustedOrigin(origin); err != nil {
			problems = append(problems, fmt.Errorf("http.origins: %w", err))
		}
	}
	for _, host := range c.Hosts {
		if strings.ContainsAny(host, ":/*") {
			problems = append(problems, fmt.Errorf("http.hosts: %q is not a plain name; leave out the scheme, the port and wildcards", host))
		}
	}
	if c.RequestsPerSecond < 0 || c.MaxStreams < 0 {
		problems = append(problems, errors.New("http.requests_per_second and http.max_streams cannot be negative"))
	}
	return errors.Join(problems...)
}

func checkURL(key, written string) error {
	if written == "" {
		return nil
	}
	parsed, err := url.Parse(written)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || strings.ContainsAny(written, "?#<> ") {
		return fmt.Errorf("http.%s is %q, and must be an http: or https: URL with no query", key, written)
	}
	return nil
}

func (c Config) checkListen() error {
	if c.Listen == "" {
		return nil
	}
	host, _, err := net.SplitHostPort(c.Listen)
	if err != nil {
		return fmt.Errorf("http.listen: %w", err)
	}
	if len(c.Tokens) == 0 && !IsLoopback(host) {
		return fmt.Errorf("http.listen is %s, which other machines can reach; set http.tokens, or listen on 127.0.0.1", c.Listen)
	}
	return nil
}

// IsLoopback reports whether a name or an address is this machine's alone.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// RunURL returns the address of a run's page, or "" if none is known.
func (c Config) RunURL(id string) string { return link(c.PublicURL, "/runs/", id) }

// WorkflowURL returns the address of a run in Temporal's UI, or "" if none is known.
func (c Config) WorkflowURL(id string) string { return link(c.TemporalUI, "/workflows/", id) }

func link(base, path, id string) string {
	if base == "" {
		return ""
	}
	return strings.TrimSuffix(base, "/") + path + url.PathEscape(id)
}
