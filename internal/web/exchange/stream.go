package exchange

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// keepAliveEvery is well within the time after which proxies close a quiet connection.
const keepAliveEvery = 15 * time.Second

// Stream is a reply of server-sent events.
type Stream struct {
	// Context ends with the request, and when a write fails.
	Context context.Context

	w         http.ResponseWriter
	cancel    context.CancelFunc
	release   func()
	keepAlive *time.Timer
	mutex     sync.Mutex
}

// OpenStream begins the reply. The server closes the stream when the handler returns.
func (x *Exchange) OpenStream() (*Stream, error) {
	release, err := x.Caller.OpenStream()
	if err != nil {
		return nil, err
	}
	s := &Stream{w: x.W, release: release}
	s.Context, s.cancel = context.WithCancel(x.R.Context())
	x.W.Header().Set("Content-Type", "text/event-stream")
	x.W.Header().Set("X-Accel-Buffering", "no")
	s.mutex.Lock()
	s.keepAlive = time.AfterFunc(keepAliveEvery, func() { s.write(":\n\n") })
	s.mutex.Unlock()
	s.write("")
	x.Stream = s
	return s, nil
}

// Send writes an event, with an id unless that is "". JSON keeps the data on one line, so that no text can
// end the event or forge another.
func (s *Stream) Send(id string, data []byte) {
	if id != "" {
		id = "id: " + id + "\n"
	}
	s.write(id + "data: " + string(data) + "\n\n")
}

func (s *Stream) write(frame string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.Context.Err() != nil {
		return
	}
	connection := http.NewResponseController(s.w)
	_ = connection.SetWriteDeadline(time.Now().Add(patience)) // not every writer has deadlines
	if _, err := io.WriteString(s.w, frame); err != nil || connection.Flush() != nil {
		s.cancel()
	}
	_ = connection.SetWriteDeadline(time.Time{})
	s.keepAlive.Reset(keepAliveEvery)
}

// Close returns once nothing more will be written.
func (s *Stream) Close() {
	s.cancel()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.keepAlive.Stop()
	s.release()
}

// Delegate has a library's handler answer, under the limits of a stream.
func (x *Exchange) Delegate(handler http.Handler) error {
	release, err := x.Caller.OpenStream()
	if err != nil {
		return err
	}
	defer release()
	w := impatientWriter{x.W, http.NewResponseController(x.W)}
	handler.ServeHTTP(w, x.R)
	_ = w.connection.SetWriteDeadline(time.Time{})
	return nil
}

// impatientWriter gives up on a reader that takes nothing.
type impatientWriter struct {
	http.ResponseWriter
	connection *http.ResponseController
}

func (w impatientWriter) Write(part []byte) (int, error) {
	_ = w.connection.SetWriteDeadline(time.Now().Add(patience)) // not every writer has deadlines
	return w.ResponseWriter.Write(part)
}

// Flush leaves its failure to the next write.
func (w impatientWriter) Flush() { _ = w.connection.Flush() }
