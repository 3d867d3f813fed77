package websearch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reckon/reckon/internal/system/outbound"
)

// A search that meets a rate limit is sent again, since a model often makes several at once and
// Brave counts them by the second.
const (
	tries = 3
	pause = time.Second
)

// service is one search API's wire format.
type service interface {
	// path is what follows the service's root.
	path() string
	parameters(query string, limit int) url.Values
	// parse reads the body of a 200.
	parse(body []byte) ([]hit, error)
	// explain returns the likely cause of any other status, or "".
	explain(status int, body []byte) string
}

// hit is one page that a search found, in plain text.
type hit struct {
	title   string
	url     string
	snippet string
}

var errNotResults = errors.New("its reply is not a list of results, so the worker's web_search.url may be wrong")

// client asks one service.
type client struct {
	service service
	address url.URL
	http    *http.Client
}

func newClient(s service, endpoint outbound.Endpoint) (client, error) {
	if err := endpoint.Check(); err != nil {
		return client{}, err
	}
	address, _ := url.Parse(endpoint.URL) // Check has parsed it
	// An operator may well give the whole address, as the services' own pages do.
	root := strings.TrimSuffix(strings.TrimRight(address.Path, "/"), s.path())
	address.Path = root + s.path()
	return client{service: s, address: *address, http: endpoint.Client()}, nil
}

func (c client) search(ctx context.Context, query string, limit int) ([]hit, error) {
	parameters := c.address.Query()
	maps.Copy(parameters, c.service.parameters(query, limit))
	address := c.address
	address.RawQuery = parameters.Encode()

	attempt := func() ([]hit, error) {
		status, body, err := c.get(ctx, address.String())
		switch {
		case err != nil:
			return nil, backoff.Permanent(errors.New(outbound.Scrub(err)))
		case status == http.StatusTooManyRequests:
			return nil, c.refusal(status, body)
		case status != http.StatusOK:
			return nil, backoff.Permanent(c.refusal(status, body))
		}
		hits, err := c.service.parse(body)
		return hits, backoff.Permanent(err)
	}
	return backoff.Retry(ctx, attempt, backoff.WithBackOff(backoff.NewConstantBackOff(pause)), backoff.WithMaxTries(tries))
}

func (c client) get(ctx context.Context, address string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReplyBytes))
	return response.StatusCode, body, err
}

// refusal does not quote the body, which may be a whole page or repeat the key.
func (c client) refusal(status int, body []byte) error {
	if cause := c.service.explain(status, body); cause != "" {
		return fmt.Errorf("it answered HTTP %d: %s", status, cause)
	}
	return fmt.Errorf("it answered HTTP %d", status)
}
