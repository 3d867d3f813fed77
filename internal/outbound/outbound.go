// Package outbound makes HTTP requests that are sent at most once, and knows when one
// provably had no effect.
package outbound

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"
)

// maxBody limits a response, unless it is a stream of events, which its reader must limit.
const maxBody = 16 << 20

// Endpoint is a service that the operator named.
type Endpoint struct {
	URL string
	// Headers go only to the scheme and host of URL.
	Headers map[string]string
}

// Check reports what is wrong with the endpoint, quoting nothing that may be secret.
func (e Endpoint) Check() error {
	u, err := url.Parse(e.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return errors.New("url must be an http:// or https:// address")
	}
	for name, value := range e.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("header %q has a character that HTTP does not allow", name)
		}
	}
	return nil
}

// Client returns a client that follows no redirect. Each request has a new connection: on a
// reused one, a server that had gone could not be told from one that died while acting.
func (e Endpoint) Client() *http.Client {
	return &http.Client{
		Transport:     transport{e},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

var fresh = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}

type transport struct{ Endpoint }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	req = req.Clone(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	if home, err := url.Parse(t.URL); err == nil && home.Scheme == req.URL.Scheme && strings.EqualFold(home.Host, req.URL.Host) {
		for name, value := range t.Headers {
			req.Header.Set(name, value)
		}
	}
	delivery, tracked := req.Context().Value(deliveryKey{}).(*Delivery)
	first := tracked && delivery.begun.CompareAndSwap(false, true)

	resp, err := fresh.RoundTrip(req)
	if first {
		delivery.refused.Store(!connected.Load() || (err == nil && turnedAway(resp.StatusCode)))
	}
	if err == nil && !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxBody)
	}
	return resp, err
}

// turnedAway lists the statuses that a server gives before it looks at what is asked of it.
func turnedAway(status int) bool {
	switch status {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
		http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType:
		return true
	}
	return false
}

// Delivery is the fate of the first request made under a context.
type Delivery struct{ begun, refused atomic.Bool }

type deliveryKey struct{}

// Track watches the first request that an [Endpoint.Client] makes under the returned context.
func Track(ctx context.Context) (context.Context, *Delivery) {
	delivery := new(Delivery)
	return context.WithValue(ctx, deliveryKey{}, delivery), delivery
}

// Refused reports proof that the request reached no server, or was turned away at the door.
func (d *Delivery) Refused() bool { return d.refused.Load() }

// Scrub returns err's text without the address of the request, which may hold a token.
func Scrub(err error) string {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return strings.ReplaceAll(err.Error(), failure.Error(), failure.Err.Error())
	}
	return err.Error()
}
