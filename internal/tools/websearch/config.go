package websearch

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/reckon/reckon/internal/system/outbound"
)

// Config names a search service.
type Config struct {
	// Type is "searxng" or "brave".
	Type string `json:"type,omitempty"`
	// URL is the service's root. SearXNG needs one. For Brave, empty means its public API.
	URL string `json:"url,omitempty"`
	// APIKeyEnv names the variable that holds Brave's key.
	APIKeyEnv string `json:"api_key_env,omitempty"`
}

// Secrets lists what must be kept out of results: the key, and a password in the URL.
func Secrets(config Config) []string {
	secrets := []string{os.Getenv(config.APIKeyEnv)}
	if address, err := url.Parse(config.URL); err == nil {
		password, _ := address.User.Password()
		secrets = append(secrets, password)
	}
	return secrets
}

// connect checks the configuration, and sends nothing.
func connect(config Config) (client, error) {
	switch config.Type {
	case "searxng":
		return connectSearXNG(config)
	case "brave":
		return connectBrave(config)
	}
	return client{}, fmt.Errorf("type is %q, and must be searxng or brave", config.Type)
}

func connectSearXNG(config Config) (client, error) {
	switch {
	case config.URL == "":
		return client{}, errors.New("searxng needs url, the address of your instance")
	case config.APIKeyEnv != "":
		return client{}, errors.New("searxng takes no key, so leave out api_key_env")
	}
	return newClient(searXNG{}, outbound.Endpoint{URL: config.URL})
}

func connectBrave(config Config) (client, error) {
	key := strings.TrimSpace(os.Getenv(config.APIKeyEnv))
	switch {
	case config.APIKeyEnv == "":
		return client{}, errors.New("brave needs api_key_env, the name of the variable that holds its key")
	case key == "":
		// The name is not quoted, since a common slip is to write the key itself there.
		return client{}, errors.New("the variable that api_key_env names is not set")
	}
	return newClient(brave{}, outbound.Endpoint{
		URL:     cmp.Or(config.URL, braveRoot),
		Headers: map[string]string{"X-Subscription-Token": key},
	})
}
