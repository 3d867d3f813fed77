package engine

import (
	"sync"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

const liveTailBytes = 8 << 10

// liveText returns a function that shows growing text to watchers, or nil if the run does not
// stream. Offsets count redacted text.
func (r *run) liveText(live wire.Live) func(string) {
	if !r.plan.Request.Stream {
		return nil
	}
	var (
		mutex sync.Mutex
		held  string // an ending that could be the start of a secret
	)
	return func(more string) {
		mutex.Lock()
		defer mutex.Unlock()
		var safe string
		if safe, held = r.secrets.Cut(held + more); safe == "" {
			return
		}
		whole := live.Text + safe
		live.Text = text.Tail(whole, liveTailBytes)
		live.Offset += len(whole) - len(live.Text)
		r.task.Show(live)
	}
}
