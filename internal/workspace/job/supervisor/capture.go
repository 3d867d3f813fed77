package supervisor

import (
	"bytes"
	"sync"
)

// MaxOutput is how much of an output is kept: half as much of its head, and this much of its tail.
const MaxOutput = 64 << 10

// LongHead is how much of the head is kept for a plan with LongOutput.
const LongHead = 8 << 20

// Capture is both ends of an output. Tail has up to MaxOutput bytes, and may overlap Head.
type Capture struct {
	Head, Tail []byte
	Total      int64
}

// recorder captures a stream in constant memory.
type recorder struct {
	mu sync.Mutex
	c  Capture
	// long is set to keep [LongHead] bytes of the head.
	long bool
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &r.c
	c.Total += int64(len(p))
	limit := MaxOutput / 2
	if r.long {
		limit = LongHead
	}
	c.Head = append(c.Head, p[:min(len(p), limit-len(c.Head))]...)
	// Slack spreads the cost of sliding the tail over many writes.
	c.Tail = append(c.Tail, p...)
	if len(c.Tail) > 8*MaxOutput {
		c.Tail = append(c.Tail[:0], c.Tail[len(c.Tail)-MaxOutput:]...)
	}
	return len(p), nil
}

func (r *recorder) snapshot() Capture {
	r.mu.Lock()
	defer r.mu.Unlock()
	tail := r.c.Tail[max(len(r.c.Tail)-MaxOutput, 0):]
	return Capture{Head: r.c.Head, Tail: bytes.Clone(tail), Total: r.c.Total}
}

// brief leaves out the rest of a long head.
func (c Capture) brief() Capture {
	c.Head = c.Head[:min(len(c.Head), MaxOutput/2)]
	return c
}
