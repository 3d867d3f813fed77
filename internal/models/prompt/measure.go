package prompt

import "github.com/reckon/reckon/internal/models/chat"

// Window is a model's context, in tokens.
type Window struct {
	Size int
	// Reserve is set aside for the reply. At most half of Size is.
	Reserve int
}

// Limit is the most that a request may measure.
func (w Window) Limit() int { return w.Size - min(w.Reserve, w.Size/2) }

// Anchor says that the provider counted Tokens for the system prompt, the tools and the first
// Messages messages. The zero value says nothing. A compaction voids it.
type Anchor struct {
	Messages int `json:"messages"`
	Tokens   int `json:"tokens"`
}

func (a Anchor) holdsFor(req chat.Request) bool {
	return a.Tokens > 0 && a.Messages >= 0 && a.Messages <= len(req.Messages)
}

// Measure returns a request's size in tokens: the provider's count as far as the anchor
// reaches, and an estimate for the rest. It reads lengths, and no text.
func Measure(req chat.Request, anchor Anchor) int {
	if anchor.holdsFor(req) {
		return anchor.Tokens + tokens(weigh(req.Messages[anchor.Messages:]...))
	}
	return tokens(weighPreamble(req) + weigh(req.Messages...))
}

// Estimates are made in bytes of text, at 3.5 to a token: between prose and code.
const (
	framingBytes = 16
	imageBytes   = 5000
)

func tokens(bytes int) int { return (2*bytes + 6) / 7 }

// capacity returns how many bytes fit a number of tokens. It corrects the estimate by how far
// off it was at the anchor, within bounds, since not all that a provider counts is text.
func capacity(limit int, req chat.Request, anchor Anchor) int {
	bytes := limit * 7 / 2
	if !anchor.holdsFor(req) {
		return bytes
	}
	estimated := tokens(weighPreamble(req) + weigh(req.Messages[:anchor.Messages]...))
	return min(max(bytes*estimated/anchor.Tokens, bytes/2), bytes)
}

func weighPreamble(req chat.Request) int {
	bytes := len(req.System)
	for _, tool := range req.Tools {
		bytes += framingBytes + len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return bytes
}

func weigh(messages ...chat.Message) int {
	bytes := 0
	for _, m := range messages {
		// Reasoning comes back encrypted, and so longer than what is billed.
		bytes += framingBytes + len(m.Text) + len(m.CallID) + len(m.Opaque)/2 + imageBytes*len(m.Images) + weighFiles(m.Media)
		for _, call := range m.Calls {
			bytes += framingBytes + len(call.ID) + len(call.Name) + len(call.Arguments)
		}
	}
	return bytes
}
