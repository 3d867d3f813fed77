package job

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/reckon/reckon/internal/workspace/job/supervisor"
)

// MaxOutput is how many bytes of a job's output are kept, half from each end.
const MaxOutput = supervisor.MaxOutput

// LongHead is how much of its beginning is kept instead with [Spec.LongOutput].
const LongHead = supervisor.LongHead

// Ends makes a [Status.Output] from the first and the last bytes of an output of total bytes.
// Each must have at least MaxOutput/2 bytes, or be the whole. They may overlap. All of head is kept.
func Ends(head, tail []byte, total int64) string {
	const half = MaxOutput / 2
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
