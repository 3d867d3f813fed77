package job

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"
)

// MaxOutput is how many bytes of a job's output are kept, half from each end.
const MaxOutput = 64 << 10

// Ends makes a [Status.Output] from the first and the last bytes of an output of total bytes.
// Each must have at least MaxOutput/2 bytes, or be the whole. They may overlap.
func Ends(head, tail []byte, total int64) string {
	const half = MaxOutput / 2
	head = head[:min(len(head), half)]
	tail = tail[len(tail)-int(max(min(int64(len(tail)), half, total-int64(len(head))), 0)):]
	if int64(len(head)+len(tail)) >= total {
		return valid(string(head) + string(tail))
	}
	head = head[:WholeRunes(head)]
	for cut := 1; cut < utf8.UTFMax && len(tail) > 0 && !utf8.RuneStart(tail[0]); cut++ {
		tail = tail[1:]
	}
	return fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", valid(string(head)), total-int64(len(head)+len(tail)), valid(string(tail)))
}

// WholeRunes returns the length of output without the unfinished rune that it may end in.
func WholeRunes(output []byte) int {
	for i := max(len(output)-utf8.UTFMax, 0); i < len(output); i++ {
		if !utf8.FullRune(output[i:]) {
			return i
		}
	}
	return len(output)
}

// valid uses a one-byte stand-in, so that binary output cannot grow past the limit.
func valid(s string) string { return strings.ToValidUTF8(s, "?") }

// capture is both ends of an output. Tail has up to MaxOutput bytes, and may overlap Head.
type capture struct {
	Head, Tail []byte
	Total      int64
}

func (c capture) String() string { return Ends(c.Head, c.Tail, c.Total) }

// recorder captures a stream in constant memory.
type recorder struct {
	mu sync.Mutex
	c  capture
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &r.c
	c.Total += int64(len(p))
	c.Head = append(c.Head, p[:min(len(p), MaxOutput/2-len(c.Head))]...)
	// Slack spreads the cost of sliding the tail over many writes.
	if c.Tail = append(c.Tail, p...); len(c.Tail) > 8*MaxOutput {
		c.Tail = append(c.Tail[:0], c.Tail[len(c.Tail)-MaxOutput:]...)
	}
	return len(p), nil
}

func (r *recorder) snapshot() capture {
	r.mu.Lock()
	defer r.mu.Unlock()
	tail := r.c.Tail[max(len(r.c.Tail)-MaxOutput, 0):]
	return capture{Head: r.c.Head, Tail: bytes.Clone(tail), Total: r.c.Total}
}
