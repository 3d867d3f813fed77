package transport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/system/outbound"
)

// complaint is an error body, in any of the shapes that providers use.
type complaint struct {
	Error      json.RawMessage `json:"error"`
	Message    Loose           `json:"message"`
	Detail     Loose           `json:"detail"`
	Type       Loose           `json:"type"`
	Code       Loose           `json:"code"`
	StatusCode Loose           `json:"status_code"`
	// Details is a list from Google, and an object from Anthropic.
	Details Loose `json:"details"`
	// Metadata.Raw is where OpenRouter puts the words of the provider behind it.
	Metadata struct {
		Raw Loose `json:"raw"`
	} `json:"metadata"`
}

// Loose is a string for which some providers send another JSON value. That is kept as its text.
type Loose string

// UnmarshalJSON implements [json.Unmarshaler].
func (l *Loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(l))
	}
	*l = Loose(data)
	return nil
}

// Present reports whether a field was sent, and is not null.
func Present(value json.RawMessage) bool {
	return len(value) > 0 && string(value) != "null"
}

func parseComplaint(body []byte) complaint {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var c complaint
	// A body that fits in part still gives its other fields, and one that does not is quoted whole.
	_ = json.Unmarshal(body, &c)
	switch {
	case bytes.HasPrefix(c.Error, []byte("{")):
		inner := c.Error
		c = complaint{}
		_ = json.Unmarshal(inner, &c)
	case c.Message == "":
		_ = json.Unmarshal(c.Error, &c.Message)
	}
	c.Message = cmp.Or(c.Message, c.Detail, Loose(body))
	if c.Metadata.Raw != "" {
		c.Message += ": " + c.Metadata.Raw
	}
	return c
}

func (c complaint) words() string {
	return string(c.Type + " " + c.Code + " " + c.Message + " " + c.Details)
}

// retryDelay is the pause that Google asks for, which it gives in the body.
func (c complaint) retryDelay() time.Duration {
	var details []struct {
		RetryDelay string `json:"retryDelay"`
	}
	_ = json.Unmarshal([]byte(c.Details), &details) // Any other shape has no pause.
	for _, detail := range details {
		if pause, err := time.ParseDuration(detail.RetryDelay); err == nil {
			return min(max(pause, 0), outbound.MaxRetryAfter)
		}
	}
	return 0
}

func statusError(response *http.Response, body []byte) *provider.Error {
	c := parseComplaint(body)
	status := response.StatusCode
	words := cmp.Or(strings.TrimSpace(string(c.Message)), http.StatusText(status))
	if to := response.Header.Get("Location"); to != "" {
		words = "base_url redirects to " + to
	}
	failure := &provider.Error{
		Kind:        classify(status, c.words()),
		Message:     fmt.Sprintf("HTTP %d: %s", status, words),
		RetryAfter:  cmp.Or(outbound.RetryAfter(response.Header), c.retryDelay()),
		MaybeBilled: status == http.StatusGatewayTimeout,
		AtGateway:   status == http.StatusGatewayTimeout,
	}
	if status == http.StatusPaymentRequired && failure.RetryAfter > 0 {
		failure.Kind = provider.RateLimited // OpenRouter: the credit is held by requests in flight.
	}
	return failure
}

// StreamError reads an error that came after HTTP 200.
func StreamError(event []byte) *provider.Error {
	c := parseComplaint(event)
	status, err := strconv.Atoi(string(cmp.Or(c.StatusCode, c.Code)))
	if err != nil || status < 400 || status > 599 {
		status = statusOfType[string(c.Type)]
	}
	return &provider.Error{Kind: classify(status, c.words()), Message: string(c.Message), RetryAfter: c.retryDelay()}
}
