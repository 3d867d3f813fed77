package e2b

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/reckon/reckon/internal/text"
)

const (
	// apiTimeout is a little more than the 70 s that the control plane gives a request.
	apiTimeout  = 75 * time.Second
	maxAPIReply = 8 << 20
)

var (
	pooled = newClient(true)
	// A create gets a connection of its own: on a pooled one that the server had just closed,
	// it would fail in a way that cannot be told from a lost reply.
	unpooled = newClient(false)
)

// CloseIdle closes the process's connections to E2B that no request is using.
func CloseIdle() { pooled.CloseIdleConnections() }

func newClient(keepAlive bool) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DisableKeepAlives:   !keepAlive,
			IdleConnTimeout:     30 * time.Second,
			TLSHandshakeTimeout: 15 * time.Second,
			MaxIdleConnsPerHost: 8,
		},
		// Following a redirect would send the request again, and the key somewhere else.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// channel is how a request goes out.
type channel struct {
	client *http.Client
	// idempotencyKey gives net/http no leave to repeat the request, since [send] keeps its body from being read twice.
	idempotencyKey string
}

// call sends one request to the control plane. Nil stands for no body, in or out.
func (p *provider) call(ctx context.Context, via channel, method, path string, in, out any) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, p.config.APIURL+path, &body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("X-API-Key", p.key)
	req.Header.Set("Content-Type", "application/json")
	if via.idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", via.idempotencyKey)
	}
	resp, err := send(via.client, req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if out != nil {
		if err := json.NewDecoder(io.LimitReader(resp.Body, maxAPIReply)).Decode(out); err != nil {
			return nil, fmt.Errorf("read the reply: %w", err)
		}
	}
	return resp.Header, nil
}

// send sends a body at most once, and turns every answer but a success into a [*statusError].
func send(client *http.Client, req *http.Request) (*http.Response, error) {
	// Over HTTP/2, net/http sends a body that it can get anew once more if the peer resets the
	// stream with PROTOCOL_ERROR, which a proxy may do after its backend has acted.
	req.GetBody = nil
	resp, err := client.Do(req)
	if err != nil || resp.StatusCode/100 == 2 {
		return resp, err
	}
	defer resp.Body.Close()
	// The status says enough if the body is cut short or is not JSON.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 16<<10))
	failure := &statusError{status: resp.StatusCode}
	_ = json.Unmarshal(body, failure)
	failure.Message = text.Line(cmp.Or(failure.Message, string(body)), 300)
	return nil, failure
}

type statusError struct {
	status    int
	Code      int    `json:"code"`
	ErrorCode string `json:"error_code"`
	Message   string `json:"message"`
}

func (e *statusError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.status, e.Message) }

// answered reports whether E2B itself gave this status. A gateway's 404, which lacks E2B's
// error body, must not pass for proof that a sandbox is gone.
func answered(err error, status int) bool {
	failure, ok := errors.AsType[*statusError](err)
	return ok && failure.status == status && failure.Code == status
}
