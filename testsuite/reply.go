package testsuite

import (
	"slices"
	"time"

	"github.com/reckon/reckon/internal/fake/model"
)

// Reply is what a [Model] does with a request: text, calls, an HTTP error, a broken stream. The
// zero value is a complete, empty answer.
type Reply struct {
	// Text is streamed as one piece, after any Chunks.
	Text string
	// Chunks are pieces of text that are streamed one by one, each after Pause.
	Chunks []string
	Pause  time.Duration
	Calls  []ToolCall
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

	// Set on the error with which a [Script] answers past its end.
	pastScript bool
}

// ToolCall is a use of a tool, in a [Reply] or a [ModelMessage].
type ToolCall struct {
	// ID is the call's id. Empty in a reply means one that is unique at this server.
	ID   string
	Name string
	// Arguments is sent as it is, so it need not be valid JSON. Gemini can carry only an
	// object, and ends a reply that has anything else with MALFORMED_FUNCTION_CALL.
	Arguments string
}

// Say returns a reply of text alone.
func Say(text string) Reply { return Reply{Text: text} }

// Use returns a reply that calls a tool. [Reply.And] adds more calls, and says how arguments are sent.
func Use(tool string, arguments any) Reply { return Reply{}.And(tool, arguments) }

// And returns r with one more call. A string is taken as the arguments' text, valid or not, and
// nil as no arguments. Any other value is encoded as JSON, and And panics if it cannot be.
func (r Reply) And(tool string, arguments any) Reply {
	call := model.Use(tool, arguments).Calls[0]
	r.Calls = append(slices.Clip(r.Calls), ToolCall(call))
	return r
}

// Script answers a request that holds n assistant messages with replies[n], so a retry gets the
// same reply and concurrent runs can share a model. A request past the end is rejected.
func Script(replies ...Reply) func(ModelRequest) Reply {
	return func(r ModelRequest) Reply {
		turn := r.Turn()
		if turn < len(replies) {
			return replies[turn]
		}
		refusal := model.PastScript(len(replies), turn)
		return Reply{Status: refusal.Status, Code: refusal.Code, Text: refusal.Text, pastScript: true}
	}
}

// forServer returns the reply in the type of the server, which cannot import this package.
func (r Reply) forServer() model.Reply {
	reply := model.Reply{
		Text:       r.Text,
		Chunks:     r.Chunks,
		Pause:      r.Pause,
		Reasoning:  r.Reasoning,
		Length:     r.Length,
		Filtered:   r.Filtered,
		NoUsage:    r.NoUsage,
		CostUSD:    r.CostUSD,
		Hold:       r.Hold,
		Cut:        r.Cut,
		Status:     r.Status,
		Code:       r.Code,
		RetryAfter: r.RetryAfter,
		Rejection:  r.pastScript,
	}
	for _, call := range r.Calls {
		reply.Calls = append(reply.Calls, model.Call(call))
	}
	return reply
}
