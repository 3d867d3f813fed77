package llm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/reckon/reckon/internal/text"
)

const (
	maxErrorBytes = 64 << 10
	// drainTime is how long a finished response gets to end, so that its connection can be reused.
	drainTime = 100 * time.Millisecond
	// minSecretBytes keeps a placeholder key such as "x" from being blotted out of every word.
	minSecretBytes = 8
)

// pool follows no redirect: it would take the key, and the conversation, to another host.
var pool = &http.Client{
	Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     time.Minute,
		TLSHandshakeTimeout: 15 * time.Second,
	},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

var errSilent = errors.New("the model is silent")

// An exchange is one request and its response. As go-openai's HTTP client, it makes up for what
// the library lacks: request fields that it cannot express, error bodies and Retry-After,
// timeouts, and a faithful reading of the event stream.
type exchange struct {
	profile Profile
	key     string
	// fields are laid over the body that the library wrote.
	fields map[string]any

	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer

	dispatched bool        // the library accepted the request
	sent       atomic.Bool // all of it went out
	started    bool        // the model has produced something
	events     *eventReader
}

func newExchange(ctx context.Context, p Profile, key string) *exchange {
	x := &exchange{profile: p.withDefaults(), key: key}
	x.ctx, x.cancel = context.WithCancelCause(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteRequest: func(info httptrace.WroteRequestInfo) { x.sent.Store(info.Err == nil) },
	}))
	x.watchdog = time.AfterFunc(time.Duration(x.profile.FirstByteTimeout), func() { x.cancel(errSilent) })
	return x
}

func (x *exchange) progress() {
	x.started = true
	x.watchdog.Reset(time.Duration(x.profile.IdleTimeout))
}

func (x *exchange) drain() {
	x.watchdog.Reset(drainTime)
	_, _ = io.Copy(io.Discard, x.events.body)
}

func (x *exchange) close() {
	x.watchdog.Stop()
	x.cancel(nil)
}

func (x *exchange) client() *openai.Client {
	config := openai.DefaultConfig(x.key)
	config.BaseURL, config.HTTPClient = x.profile.BaseURL, x
	if azure := x.profile.Azure; azure != nil {
		config.APIType, config.APIVersion, config.AzureModelMapperFunc = openai.APITypeAzure, azure.APIVersion, url.PathEscape
		if azure.Entra {
			config.APIType = openai.APITypeAzureAD
		}
	}
	return openai.NewClientWithConfig(config)
}

// Do implements [openai.HTTPDoer].
func (x *exchange) Do(req *http.Request) (*http.Response, error) {
	streamed := req.Method == http.MethodPost
	if streamed {
		body, err := x.completeBody(req.Body)
		if err != nil {
			return nil, err
		}
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	req.Header.Set("User-Agent", "reckon")
	for name, value := range x.profile.Headers {
		req.Header.Set(name, value)
	}

	x.dispatched = true
	resp, err := pool.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer func() { _ = resp.Body.Close() }()
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // The status stands without it.
		return nil, statusError(resp, body)
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxResponseBytes)
	if streamed {
		x.events = newEventReader(resp.Body)
		resp.Body = x.events
	}
	return resp, nil
}

// completeBody decodes only what the library wrote. The conversation, which is nearly all of a
// request, is in x.fields and is encoded once.
func (x *exchange) completeBody(written io.Reader) ([]byte, error) {
	var head map[string]json.RawMessage
	if err := json.NewDecoder(written).Decode(&head); err != nil {
		return nil, err
	}
	for name, value := range head {
		if _, ok := x.fields[name]; !ok {
			x.fields[name] = value
		}
	}
	for name, value := range x.profile.ExtraBody {
		x.fields[name] = value
		if value == nil {
			delete(x.fields, name)
		}
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(x.fields)
	return body.Bytes(), err
}

// explain turns whatever ended the exchange into the error that the package promises.
func (x *exchange) explain(caller context.Context, err error) error {
	if caller.Err() != nil {
		return caller.Err()
	}
	e, told := errors.AsType[*Error](err)
	switch {
	case told:
		e.MaybeBilled = e.MaybeBilled || x.started
	case !x.dispatched:
		e = &Error{Kind: Rejected, Message: err.Error()}
		if errors.Is(err, openai.ErrReasoningToolsRequireResponses) {
			e.Message += "; set api: responses in the model's profile"
		}
	default:
		e = &Error{Kind: Unavailable, Message: x.describe(err), MaybeBilled: x.sent.Load() || x.events != nil}
	}
	e.Message = text.Line(x.redact(e.Message), maxMessageBytes)
	return e
}

func (x *exchange) describe(err error) string {
	silent := errors.Is(context.Cause(x.ctx), errSilent)
	_, tooLong := errors.AsType[*http.MaxBytesError](err)
	switch {
	case silent && x.started:
		return fmt.Sprintf("the model's reply stalled for %s (idle_timeout)", time.Duration(x.profile.IdleTimeout))
	case silent:
		return fmt.Sprintf("%s sent no output within %s (first_byte_timeout)", x.profile.host(), time.Duration(x.profile.FirstByteTimeout))
	case tooLong:
		return fmt.Sprintf("the response is over the limit of %d MiB", maxResponseBytes>>20)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCut.Error()
	}
	return err.Error()
}

// redact blots out the key, and the profile's headers, which may hold another.
func (x *exchange) redact(message string) string {
	secrets := []string{x.key}
	for _, value := range x.profile.Headers {
		secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
	}
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			message = strings.ReplaceAll(message, secret, "[redacted]")
		}
	}
	return message
}
