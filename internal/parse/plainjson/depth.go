package plainjson

import (
	"bufio"
	"fmt"
	"io"
)

// nesting follows the depth of JSON text, a byte at a time.
type nesting struct {
	depth    int
	inString bool
	escaped  bool
}

func (n *nesting) advance(b byte) {
	switch {
	case b == '\n':
		// No string spans lines, so a stray quote between messages misleads for one line only.
		n.inString = false
		n.escaped = false
	case n.escaped:
		n.escaped = false
	case n.inString:
		n.escaped = b == '\\'
		n.inString = b != '"'
	case b == '"':
		n.inString = true
	case b == '[' || b == '{':
		n.depth++
	case b == ']' || b == '}':
		n.depth = max(n.depth-1, 0)
	}
}

// Depth returns how deeply objects and arrays are nested in data.
func Depth(data []byte) int {
	var n nesting
	deepest := 0
	for _, b := range data {
		n.advance(b)
		deepest = max(deepest, n.depth)
	}
	return deepest
}

// pruned stands where [Prune] has taken out an object or an array.
const pruned = `"[nested too deeply]"`

// maxDropped is how many bytes [Prune] takes out of one message. Whoever reads the stream never
// sees them, so its own limit on a message cannot end a part that is never closed.
const maxDropped = 16 << 20

var errDroppedTooMuch = fmt.Errorf("more than %d MiB of a message is nested too deeply", maxDropped>>20)

// Prune passes a stream of JSON on, with a note in place of whatever is nested more than maxDepth
// levels deep. A decoder that would refuse a whole message for one such part can then read the rest.
// The stream fails for good once more than 16 MiB of one message has been taken out.
func Prune(stream io.Reader, maxDepth int) io.Reader {
	return &pruner{source: bufio.NewReader(stream), maxDepth: maxDepth}
}

type pruner struct {
	source   *bufio.Reader
	maxDepth int
	nesting  nesting
	// note is what remains to be passed on of the latest note.
	note string
	// dropped counts the bytes taken out of the current message.
	dropped int
}

// Read waits for the source only while it has nothing to return, since the stream may be live.
func (p *pruner) Read(into []byte) (int, error) {
	n := 0
	for n < len(into) && (n == 0 || p.source.Buffered() > 0) {
		if p.note != "" {
			copied := copy(into[n:], p.note)
			p.note = p.note[copied:]
			n += copied
			continue
		}
		if p.dropped > maxDropped {
			return n, errDroppedTooMuch
		}
		b, err := p.source.ReadByte()
		if err != nil {
			return n, err
		}
		before := p.nesting.depth
		if before == 0 {
			p.dropped = 0
		}
		p.nesting.advance(b)
		switch {
		case before > p.maxDepth:
			p.dropped++
		case p.nesting.depth > p.maxDepth:
			p.note = pruned
		default:
			into[n] = b
			n++
		}
	}
	return n, nil
}
