package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Kind says what a caller can do about an [Error].
type Kind string

// Only RateLimited and Unavailable can pass if the same request is sent again.
const (
	Auth        Kind = "auth"
	Quota       Kind = "quota"
	Rejected    Kind = "rejected"
	Overflow    Kind = "context_overflow"
	RateLimited Kind = "rate_limit"
	Unavailable Kind = "unavailable"
)

// Error is a failed attempt.
type Error struct {
	Kind Kind
	// Message is one bounded line, in the provider's words if it had any. It never holds the key.
	Message string
	// RetryAfter is the pause that the provider asked for, or zero.
	RetryAfter time.Duration
	// MaybeBilled is set if the request was sent and its reply was lost.
	MaybeBilled bool
	// Misdirected marks a rejection of the model's name or the endpoint, and not of the conversation.
	Misdirected bool
}

func (e *Error) Error() string { return e.Message }

const (
	maxMessageBytes = 1000
	maxRetryAfter   = 24 * time.Hour
)

var (
	quotaWords    = regexp.MustCompile(`(?i)insufficient_quota|credit_balance_exhausted|billing_hard_limit|credit balance is too low`)
	overflowWords = regexp.MustCompile(`(?i)context_length_exceeded|too_many_prompt_tokens|exceed_context_size|` +
		`maximum (context|prompt) length|(prompt|input) (is )?too long|context size has been exceeded|` +
		`exceeds the (available )?context|max_tokens must be at least 1|input token count.*exceeds the maximum|` +
		`reduce the length of the messages|greater than the context length`)
	// Gemini answers a bad key with 400.
	authWords    = regexp.MustCompile(`(?i)invalid_api_key|authentication_error|api key not valid|pass a valid api key`)
	rateWords    = regexp.MustCompile(`(?i)rate_?limit`)
	invalidWords = regexp.MustCompile(`invalid_request_error|invalid_prompt`)
)

// complaint is an error body, in any of the shapes that providers use.
type complaint struct {
	Error      json.RawMessage `json:"error"`
	Message    loose           `json:"message"`
	Detail     loose           `json:"detail"`
	Type       loose           `json:"type"`
	Code       loose           `json:"code"`
	StatusCode loose           `json:"status_code"`
	// Metadata.Raw is where OpenRouter puts the words of the provider behind it.
	Metadata struct {
		Raw loose `json:"raw"`
	} `json:"metadata"`
}

// loose is a string for which some providers send another JSON value. That is kept as its text.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(l))
	}
	*l = loose(data)
	return nil
}

func present(value json.RawMessage) bool {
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
	c.Message = cmp.Or(c.Message, c.Detail, loose(body))
	if c.Metadata.Raw != "" {
		c.Message += ": " + c.Metadata.Raw
	}
	return c
}

// kind goes by the status before the words: a 429 about "too many tokens" is no overflow.
// The status is 0 for an error in a stream that names none.
func (c complaint) kind(status int) Kind {
	words := string(c.Type + " " + c.Code + " " + c.Message)
	switch {
	case status == http.StatusPaymentRequired || quotaWords.MatchString(words):
		return Quota
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return Auth
	case status == http.StatusTooManyRequests || status == 0 && rateWords.MatchString(words):
		return RateLimited
	case status == http.StatusRequestEntityTooLarge || overflowWords.MatchString(words):
		return Overflow
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusConflict:
		return Unavailable
	case c.Code == "tool_use_failed": // Groq refused what the model wrote; another sample may pass.
		return Unavailable
	case authWords.MatchString(words):
		return Auth
	case status == 0 && !invalidWords.MatchString(words):
		return Unavailable
	}
	return Rejected
}

func statusError(resp *http.Response, body []byte) *Error {
	c := parseComplaint(body)
	words := cmp.Or(strings.TrimSpace(string(c.Message)), http.StatusText(resp.StatusCode))
	if to := resp.Header.Get("Location"); to != "" {
		words = "base_url redirects to " + to
	}
	e := &Error{
		Kind:        c.kind(resp.StatusCode),
		Message:     fmt.Sprintf("HTTP %d: %s", resp.StatusCode, words),
		RetryAfter:  retryAfter(resp.Header),
		MaybeBilled: resp.StatusCode == http.StatusGatewayTimeout,
		Misdirected: resp.StatusCode < http.StatusBadRequest || resp.StatusCode == http.StatusNotFound || c.Code == "model_not_found",
	}
	if resp.StatusCode == http.StatusPaymentRequired && e.RetryAfter > 0 {
		e.Kind = RateLimited // OpenRouter: the credit is held by requests in flight.
	}
	return e
}

// streamError reads an error that came after HTTP 200.
func streamError(event []byte) *Error {
	c := parseComplaint(event)
	status, err := strconv.Atoi(string(cmp.Or(c.StatusCode, c.Code)))
	if err != nil || status < 400 || status > 599 {
		status = 0
	}
	return &Error{Kind: c.kind(status), Message: string(c.Message)}
}

func retryAfter(header http.Header) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		seconds = ms / 1000
	} else if s, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && s > 0 {
		seconds = s
	} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = max(time.Until(at).Seconds(), 0)
	}
	return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
}
