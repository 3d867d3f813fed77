// Package outbound makes HTTP requests that are sent at most once, and knows when one
// provably had no effect.
package outbound

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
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

// Owns reports whether an address has the endpoint's scheme and host.
func (e Endpoint) Owns(address *url.URL) bool {
	home, err := url.Parse(e.URL)
	return err == nil && home.Scheme == address.Scheme && strings.EqualFold(home.Host, address.Host)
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
	if t.Owns(req.URL) {
		for name, value := range t.Headers {
			req.Header.Set(name, value)
		}
	}
	// Over HTTP/2, net/http sends a body that it can get anew once more if the peer resets the
	// stream with PROTOCOL_ERROR, which a proxy may do after its backend has acted.
	req.GetBody = nil
	delivery, tracked := req.Context().Value(deliveryKey{}).(*Delivery)
	first := tracked && delivery.begun.CompareAndSwap(false, true)

	resp, err := fresh.RoundTrip(req)
	if err != nil {
		if first {
			delivery.refused.Store(!connected.Load())
		}
		return nil, err
	}
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxBody)
	}
	if first {
		if err := delivery.judge(resp); err != nil {
			return nil, err
		}
	}
	return resp, nil
}

// Protocol is what one must know of a service's protocol to tell what its statuses prove.
type Protocol struct {
	// IsReply reports whether a body is the service's own reply to the request. The status then
	// only mirrors an error, which may have come at any point of the work.
	IsReply func(body []byte) bool
	// Sessions is set where status 404 means that the request's session has ended.
	Sessions bool
}

// turnsAway lists the statuses by which HTTP says that a request was not carried out. A redirect
// with 307 or 308 asks for it to be sent again, whereas the others may point to its result.
func (p Protocol) turnsAway(status int) bool {
	switch status {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
		http.StatusUnauthorized, http.StatusForbidden, http.StatusMethodNotAllowed,
		http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType:
		return true
	case http.StatusNotFound:
		return p.Sessions
	}
	return false
}

// Delivery is the fate of the first request made under a context.
type Delivery struct {
	protocol       Protocol
	begun, refused atomic.Bool
}

type deliveryKey struct{}

// Track watches the first request that an [Endpoint.Client] makes under the returned context.
func Track(ctx context.Context, protocol Protocol) (context.Context, *Delivery) {
	delivery := &Delivery{protocol: protocol}
	return context.WithValue(ctx, deliveryKey{}, delivery), delivery
}

// judge notes whether a response turns its request away. It leaves the body to be read again.
func (d *Delivery) judge(resp *http.Response) error {
	if !d.protocol.turnsAway(resp.StatusCode) {
		return nil
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxBody))
	if err != nil {
		return fmt.Errorf("read the response with status %d: %w", resp.StatusCode, err)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	d.refused.Store(!d.protocol.IsReply(body))
	return nil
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
