// Package e2b provides sandboxes from E2B, over its REST API and the Connect protocol of envd,
// the daemon inside each sandbox.
package e2b

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
)

// DefaultLease is what a zero [Config.Lease] stands for.
const DefaultLease = agent.Duration(10 * time.Minute)

// Config holds the operator's settings for E2B.
type Config struct {
	// Template is what sandboxes are made from. Empty means "base".
	Template string `json:"template,omitempty"`
	// Domain is where E2B is hosted. Empty means $E2B_DOMAIN, or else e2b.app.
	Domain string `json:"domain,omitempty"`
	// APIURL is the control plane. Empty means $E2B_API_URL, or else https://api.<domain>.
	APIURL string `json:"api_url,omitempty"`
	// SandboxURL is one address for all sandboxes. Empty means $E2B_SANDBOX_URL, or else
	// each sandbox's own host under the domain.
	SandboxURL string `json:"sandbox_url,omitempty"`
	// APIKeyEnv names the variable that holds the key. Empty means E2B_API_KEY.
	APIKeyEnv string `json:"api_key_env,omitempty"`
	// Network lets sandboxes reach the internet. Their ports are never public.
	Network bool `json:"network,omitempty"`
	// Lease is how long a sandbox lives on after the last renewal. Zero means ten minutes.
	Lease agent.Duration `json:"lease,omitempty"`
	// RepeatCreate sends a create whose answer was lost again, under its idempotency key. Nil means true.
	RepeatCreate *bool `json:"repeat_create,omitempty"`
}

// New returns a provider. It reads the environment, and makes no request.
func New(config Config) (agent.SandboxProvider, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	key := strings.TrimSpace(os.Getenv(config.APIKeyEnv))
	if key == "" {
		return nil, fmt.Errorf("e2b: no API key: set %s in the worker's environment", config.APIKeyEnv)
	}
	return &provider{config: config, key: key}, nil
}

func (c Config) withDefaults() Config {
	c.Template = cmp.Or(c.Template, "base")
	c.Domain = cmp.Or(c.Domain, os.Getenv("E2B_DOMAIN"), "e2b.app")
	c.APIURL = strings.TrimRight(cmp.Or(c.APIURL, os.Getenv("E2B_API_URL"), "https://api."+c.Domain), "/")
	c.SandboxURL = strings.TrimRight(cmp.Or(c.SandboxURL, os.Getenv("E2B_SANDBOX_URL")), "/")
	c.APIKeyEnv = cmp.Or(c.APIKeyEnv, "E2B_API_KEY")
	c.Lease = cmp.Or(c.Lease, DefaultLease)
	return c
}

func (c Config) validate() error {
	switch {
	case strings.ContainsAny(c.Domain, "/@ "):
		return errors.New("e2b: domain must be a host name such as e2b.app")
	case !isBaseURL(c.APIURL):
		return fmt.Errorf("e2b: api_url %s", wantBaseURL)
	case c.SandboxURL != "" && !isBaseURL(c.SandboxURL):
		return fmt.Errorf("e2b: sandbox_url %s", wantBaseURL)
	case time.Duration(c.Lease) < time.Second:
		return fmt.Errorf("e2b: lease is %s, and must be at least 1s", time.Duration(c.Lease))
	}
	return nil
}

// A password or a query could hold a secret, and the URL is stored as part of the binding.
const wantBaseURL = "must be an http or https URL with no user, password or query"

func isBaseURL(raw string) bool {
	u, err := url.Parse(raw)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") &&
		u.Host != "" && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}
