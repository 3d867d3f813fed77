package transport

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	maxEventBytes = 16 << 20
	// drainTime is how long a finished response gets to end, so that its connection can be reused.
	drainTime = 100 * time.Millisecond
)

// Events rewrites a response into a form that an SDK reads without loss: one JSON object to an
// event, and nothing else. A plain JSON body becomes a single event. The SDK sees any failure
// as the end of the stream, since none of them reports all, and [Events.Err] has the cause.
type Events struct {
	// Frame writes an event in the form that the SDK wants. name may be empty.
	Frame func(out *bytes.Buffer, name string, data []byte)

	body    io.ReadCloser
	lines   *bufio.Scanner
	pending bytes.Buffer
	// streaming is set once a line has shown the body to be an event stream.
	streaming bool
	done      bool
	err       error
}

// Attach puts r in the place of a response's body.
func (r *Events) Attach(response *http.Response) {
	r.body = response.Body
	r.lines = bufio.NewScanner(r.body)
	r.lines.Buffer(nil, maxEventBytes)
	response.Body = r
}

// Stop ends the stream after an event that is known to be the last.
func (r *Events) Stop() { r.done = true }

// Done reports whether the stream declared its end, and did not merely close.
func (r *Events) Done() bool { return r.done }

// Err returns the provider's error, or why the stream could not be read to its end.
func (r *Events) Err() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// Close gives a finished stream a moment to end.
func (r *Events) Close() error {
	if r.done {
		overdue := time.AfterFunc(drainTime, func() { _ = r.body.Close() })
		_, _ = io.Copy(io.Discard, r.body)
		overdue.Stop()
	}
	return r.body.Close()
}

func (r *Events) Read(p []byte) (int, error) {
	for r.pending.Len() == 0 && !r.done && r.err == nil {
		r.err = r.fill()
	}
	return r.pending.Read(p)
}

func (r *Events) fill() error {
	name, data, err := r.next()
	switch {
	case err != nil:
		return err
	case name == "error" || holdsError(data):
		return StreamError(data)
	case string(data) == "[DONE]":
		r.Stop()
	case data[0] == '{':
		r.Frame(&r.pending, name, data)
	case name != "ping":
		return fmt.Errorf("the stream has an event that is not a JSON object: %.200s", data)
	}
	return nil
}

// next returns the next event that has data. It does not wait for the blank line after a first
// line that is whole JSON, since some servers send none.
func (r *Events) next() (name string, data []byte, err error) {
	var plain []byte
	for r.lines.Scan() {
		line := bytes.TrimPrefix(r.lines.Bytes(), []byte("\uFEFF"))
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimSpace(value)
		switch {
		case len(line) == 0 && len(data) > 0:
			return name, data, nil
		case len(line) == 0:
			name = ""
		case string(field) == "event":
			r.streaming = true
			name = string(value)
		case string(field) == "data":
			r.streaming = true
			if len(data) == 0 && (string(value) == "[DONE]" || json.Valid(value)) {
				return name, value, nil
			}
			data = append(data, value...)
		case len(field) > 0 && (!r.streaming || len(plain) > 0 || line[0] == '{' || line[0] == '['):
			// Outside an event, some servers write an error as bare JSON, even in mid-stream.
			if string(field) != "id" && string(field) != "retry" {
				plain = append(plain, line...)
			}
		}
		if len(data)+len(plain) > maxEventBytes {
			return "", nil, errLongEvent
		}
	}
	plain = bytes.TrimSpace(plain)
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return "", nil, errLongEvent
	case err != nil:
		return "", nil, err
	case json.Valid(data):
		return name, data, nil
	case json.Valid(plain):
		return name, plain, nil
	case len(data) > 0 || r.streaming && len(plain) > 0:
		return "", nil, ErrCut
	case len(plain) > 0:
		return "", nil, fmt.Errorf("the response is not an event stream; check base_url: %.200s", plain)
	}
	return "", nil, io.EOF
}

var errLongEvent = fmt.Errorf("an event of the stream is over the limit of %d MiB", maxEventBytes>>20)

func holdsError(data []byte) bool {
	if !bytes.Contains(data, []byte(`"error"`)) {
		return false
	}
	var event struct {
		Error  json.RawMessage `json:"error"`
		Type   Loose           `json:"type"`
		Object Loose           `json:"object"`
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return data[0] == '[' // Gemini wraps its errors in an array.
	}
	return Present(event.Error) || event.Type == "error" || event.Object == "error"
}

// Decode fails on an event that it cannot read: to skip one would be to lose part of a reply.
func Decode[T any](data []byte) (event T, err error) {
	if err := json.Unmarshal(data, &event); err != nil {
		return event, fmt.Errorf("the stream has a malformed event: %w", err)
	}
	return event, nil
}
