package model

import (
	"context"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"
)

// stream writes a reply's events. It ignores failed writes, and stops waiting once the client has gone.
type stream struct {
	w   http.ResponseWriter
	ctx context.Context
}

// send writes a server-sent event. An empty name is left out.
func (s stream) send(name string, data []byte) {
	if name != "" {
		_, _ = fmt.Fprintf(s.w, "event: %s\n", name)
	}
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", data)
}

func (s stream) pause(d time.Duration) {
	if d > 0 {
		_ = http.NewResponseController(s.w).Flush()
		select {
		case <-time.After(d):
		case <-s.ctx.Done():
		}
	}
}

// mayFinish waits out the reply's hold, and reports whether the reply is to be completed.
func (s stream) mayFinish(reply Reply) bool {
	if reply.Hold != nil {
		_ = http.NewResponseController(s.w).Flush()
		select {
		case <-reply.Hold:
		case <-s.ctx.Done():
			return false
		}
	}
	return !reply.Cut
}

// halves splits s between two runes, as a provider splits text between chunks.
func halves(s string) [2]string {
	at := len(s) / 2
	for at > 0 && !utf8.RuneStart(s[at]) {
		at--
	}
	return [2]string{s[:at], s[at:]}
}
