// Package transport is the HTTP under every provider's SDK. It makes up for what they lack, and
// does so alike for all: error bodies and Retry-After, limits, a faithful reading of the event
// stream, and knowing whether a lost request may have been billed.
package transport

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/agent/provider"
)

const (
	maxErrorBytes    = 64 << 10
	maxResponseBytes = 256 << 20
)

// ErrCut means that a stream ended before the provider had marked its reply as finished.
var ErrCut = errors.New("the stream ended before the reply was complete")

var pool = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	ForceAttemptHTTP2:   true,
	HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	MaxIdleConnsPerHost: 256,
	IdleConnTimeout:     time.Minute,
	TLSHandshakeTimeout: 15 * time.Second,
}

// Limits is what an endpoint says of a model, in tokens. Zero means that it does not say.
type Limits struct {
	Window int
	Output int
}

// An Exchange is one request and its response. The zero value is ready for use.
type Exchange struct {
	// Headers are set last, over those of the SDK.
	Headers map[string]string

	dispatched bool        // the SDK accepted the request
	sent       atomic.Bool // all of it went out
}

// Client returns an HTTP client for the exchange.
func (x *Exchange) Client() *http.Client { return &http.Client{Transport: x} }

// RoundTrip turns any status but success into a [*provider.Error]. So no redirect is followed,
// which would take the key and the conversation to another host.
func (x *Exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	trace := &httptrace.ClientTrace{
		WroteRequest: func(info httptrace.WroteRequestInfo) { x.sent.Store(info.Err == nil) },
	}
	request = request.Clone(httptrace.WithClientTrace(request.Context(), trace))
	request.Header.Set("User-Agent", "reckon")
	for name, value := range x.Headers {
		request.Header.Set(name, value)
	}

	if err := passTap(request); err != nil {
		return nil, err
	}
	x.dispatched = true
	response, err := pool.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer func() { _ = response.Body.Close() }()
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status stands without it.
		return nil, statusError(response, body)
	}
	x.sent.Store(true)
	response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	return response, nil
}

// Explain classes whatever ended the exchange.
func (x *Exchange) Explain(err error) *provider.Error {
	if told, ok := errors.AsType[*provider.Error](err); ok {
		return told
	}
	if !x.dispatched {
		return &provider.Error{Kind: provider.Rejected, Message: err.Error()}
	}
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		err = fmt.Errorf("the response is over the limit of %d MiB", maxResponseBytes>>20)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrCut
	}
	return &provider.Error{Kind: provider.Unavailable, Message: err.Error(), MaybeBilled: x.sent.Load()}
}
