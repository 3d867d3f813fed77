package llm

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	maxEventBytes    = 16 << 20
	maxResponseBytes = 256 << 20
)

// eventReader rewrites a response into the one form that go-openai reads without loss: a JSON
// object on each "data:" line, and nothing else. A provider's error becomes an error of Read,
// and a plain JSON body becomes a single event.
type eventReader struct {
	body    io.ReadCloser
	lines   *bufio.Scanner
	pending bytes.Buffer
	// streaming is set once a line has shown the body to be an event stream.
	streaming bool
	// done is set once the stream has declared its end, which the library does not tell from a
	// closed connection.
	done bool
}

func newEventReader(body io.ReadCloser) *eventReader {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxEventBytes)
	return &eventReader{body: body, lines: lines}
}

func (r *eventReader) Close() error { return r.body.Close() }

func (r *eventReader) stop() { r.done = true }

func (r *eventReader) Read(p []byte) (int, error) {
	for r.pending.Len() == 0 && !r.done {
		name, data, err := r.next()
		switch {
		case err != nil:
			return 0, err
		case name == "error" || holdsError(data):
			return 0, streamError(data)
		case string(data) == "[DONE]":
			r.stop()
		case data[0] == '{':
			// The space hides a leading `"error": null` from the library, which would stop at it.
			r.pending.WriteString("data: { ")
			r.pending.Write(data[1:])
			r.pending.WriteByte('\n')
		case name != "ping":
			return 0, fmt.Errorf("the stream has an event that is not a JSON object: %.200s", data)
		}
	}
	return r.pending.Read(p)
}

// next returns the next event that has data. It does not wait for the blank line after a first
// line that is whole JSON, since some servers send none.
func (r *eventReader) next() (name string, data []byte, err error) {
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
			r.streaming, name = true, string(value)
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
		return "", nil, errCut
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
		Type   loose           `json:"type"`
		Object loose           `json:"object"`
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return data[0] == '[' // Gemini wraps its errors in an array.
	}
	return present(event.Error) || event.Type == "error" || event.Object == "error"
}

// decodeEvent fails on an event that it cannot read: to skip one would be to lose part of a reply.
func decodeEvent[T any](data []byte) (event T, err error) {
	if err := json.Unmarshal(data, &event); err != nil {
		return event, fmt.Errorf("the stream has a malformed event: %w", err)
	}
	return event, nil
}
