package anthropic

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"

	"github.com/reckon/reckon/agent/provider"
)

// The types of block that go back to the model.
const (
	blockText     = "text"
	blockCall     = "tool_use"
	blockThinking = "thinking"
	blockRedacted = "redacted_thinking"
)

// thinking is [provider.Reply.Opaque] for the Messages API.
//
// A thinking block is signed together with all that came before it, and a request in which that
// has changed is refused. Many things change it: a trimmed result, a summary, a tool found by a
// search, the next run's instructions. So each reply keeps a digest of what it answered, and its
// thinking goes back only while that is still what precedes it.
type thinking struct {
	Prefix string `json:"prefix,omitempty"`
	Blocks []slot `json:"blocks,omitempty"`
}

// slot is one block of a reply: thinking whole, a text by its length, a call by its place.
type slot struct {
	Type     string `json:"type"`
	Thinking string `json:"thinking,omitempty"`
	// Signature holds a redacted block's data too.
	Signature string `json:"signature,omitempty"`
	Length    int    `json:"length,omitempty"`
}

// prefix digests a request as far as it has been translated.
type prefix struct{ hash hash.Hash }

func newPrefix(request provider.Request) prefix {
	p := prefix{sha256.New()}
	p.write(request.System)
	for _, tool := range request.Tools {
		p.write(tool.Name, tool.Description, string(tool.Schema))
	}
	return p
}

// add takes a message, and as much of its thinking as is sent.
func (p prefix) add(m provider.Message, sent thinking) {
	p.write(string(m.Role), m.Text, m.CallID, fmt.Sprint(m.Failed), sent.Prefix)
	for _, media := range m.Media {
		p.write(media.Name, media.URL)
	}
	for _, call := range m.Calls {
		p.write(call.ID, call.Name, call.Arguments)
	}
}

func (p prefix) write(fields ...string) {
	for _, field := range fields {
		_, _ = fmt.Fprintf(p.hash, "%d:%s", len(field), field) // A hash does not fail.
	}
}

func (p prefix) digest() string { return hex.EncodeToString(p.hash.Sum(nil)[:16]) }
