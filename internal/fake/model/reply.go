package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// Reply is what the model does with a request. The zero value is a complete, empty answer.
type Reply struct {
	// Text is streamed as one piece, after any Chunks.
	Text string
	// Chunks are pieces of text that are streamed one by one, each after Pause.
	Chunks []string
	Pause  time.Duration
	Calls  []Call
	// Reasoning is sent as a provider's reasoning, which a client should hand back. On every API
	// but Chat Completions it is signed, and a request that misuses the signature is rejected.
	Reasoning string
	// Length ends the reply as if it had reached the output limit.
	Length bool
	// Filtered ends the reply as if a content filter had stopped it. It outranks Length.
	Filtered bool
	// NoUsage leaves out the token counts and the cost.
	NoUsage bool
	// CostUSD, if not zero, is reported as OpenRouter reports a cost. Only Chat Completions and
	// Responses carry it.
	CostUSD float64

	// Hold, if not nil, keeps the stream open after the text and calls until it is closed.
	Hold <-chan struct{}
	// Cut closes the stream after the text and calls, without finishing the reply.
	Cut bool

	// Status, if not zero, makes the reply an HTTP error, with Text as its message.
	Status int
	// Code is the error's code and type, such as "insufficient_quota". Anthropic and Gemini say
	// that one and "context_length_exceeded" in their own way, and keep a code of their own such as
	// "overloaded_error" or "UNAVAILABLE". For any other they go by Status.
	Code string
	// RetryAfter is the error's Retry-After header, or Gemini's retryDelay. It is rounded up to
	// whole seconds.
	RetryAfter time.Duration

	// Rejection marks an error that is a verdict on the request, and not a part of the script.
	Rejection bool
}

// Call is a use of a tool.
type Call struct {
	// ID is the call's id. Empty in a reply means one that is unique at this server.
	ID   string
	Name string
	// Arguments is sent as it is, so it need not be valid JSON. Gemini can carry only an
	// object, and ends a reply that has anything else with MALFORMED_FUNCTION_CALL.
	Arguments string
}

// Say returns a reply of text alone.
func Say(text string) Reply { return Reply{Text: text} }

// Use returns a reply that calls one tool. See [Reply.And].
func Use(tool string, arguments any) Reply { return Reply{}.And(tool, arguments) }

// And returns r with one more call. A string is taken as the arguments' text, valid or not, and
// nil as no arguments. Any other value is encoded as JSON, and And panics if it cannot be.
func (r Reply) And(tool string, arguments any) Reply {
	call := Call{Name: tool}
	switch arguments := arguments.(type) {
	case nil:
		call.Arguments = "{}"
	case string:
		call.Arguments = arguments
	default:
		encoded, err := json.Marshal(arguments)
		if err != nil {
			panic(fmt.Sprintf("the arguments of %s: %v", tool, err))
		}
		call.Arguments = string(encoded)
	}
	r.Calls = append(r.Calls[:len(r.Calls):len(r.Calls)], call)
	return r
}

// Script answers a request that holds n assistant messages with replies[n]. It keeps no state,
// so a retry gets the same reply and concurrent runs do not disturb each other. A request past
// the script's end is rejected.
func Script(replies ...Reply) func(Request) Reply {
	return func(r Request) Reply {
		turn := r.Turn()
		if turn >= len(replies) {
			return PastScript(len(replies), turn)
		}
		return replies[turn]
	}
}

// PastScript rejects the request for a turn that a script of the given length does not have.
func PastScript(length, turn int) Reply {
	return Reply{
		Status:    http.StatusBadRequest,
		Code:      "script_ended",
		Text:      fmt.Sprintf("the script has %d replies, and reply %d was asked for", length, turn+1),
		Rejection: true,
	}
}

func (r Reply) pieces() []string {
	if r.Text == "" {
		return r.Chunks
	}
	return append(r.Chunks[:len(r.Chunks):len(r.Chunks)], r.Text)
}

// tokens is the size of the reply, reasoning included.
func (r Reply) tokens() int {
	size := len(r.Reasoning)
	for _, piece := range r.pieces() {
		size += len(piece)
	}
	for _, call := range r.Calls {
		size += len(call.Name) + len(call.Arguments)
	}
	return 1 + size/bytesPerToken
}

func (r Reply) reasoningTokens() int { return len(r.Reasoning) / bytesPerToken }
