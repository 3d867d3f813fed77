package provider

import "time"

// Error is a failed attempt at asking a model.
type Error struct {
	Kind Kind
	// Message is in the provider's words, if it had any.
	Message string
	// RetryAfter is the pause that the provider asked for, or zero.
	RetryAfter time.Duration
	// MaybeBilled is set if the request was sent and its reply was lost.
	MaybeBilled bool
	// AtGateway is set if it was a gateway that reported that loss, as with HTTP 504.
	AtGateway bool
}

func (e *Error) Error() string { return e.Message }

// Kind says what reckon does about an [Error].
type Kind string

// These are waited out, or a fallback is asked.
const (
	RateLimited Kind = "rate_limit"
	Unavailable Kind = "unavailable"
)

// After these, only a fallback is asked.
const (
	Auth  Kind = "auth"
	Quota Kind = "quota"
	// NotFound means that the endpoint has no such model or route.
	NotFound Kind = "not_found"
)

// These are about the request, so no other model is asked.
const (
	// Overflow means that the request is too long. The conversation is compacted.
	Overflow Kind = "context_overflow"
	// BadContent means that something in the conversation was refused: by a policy, or as a
	// file that cannot be read. The session goes on with a fresh branch.
	BadContent Kind = "bad_content"
	// Rejected is any other refusal.
	Rejected Kind = "rejected"
)
