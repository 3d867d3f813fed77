package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
)

// eventFilter has the messages in a stream of server-sent events [adapted]. It drops JSON that is
// no message, at which the SDK would end the session.
type eventFilter struct {
	// data is that of the event which has not ended yet.
	data []byte
}

func (f *eventFilter) take(line []byte) ([]byte, error) {
	if data, isData := bytes.CutPrefix(line, []byte("data:")); isData {
		if len(f.data)+len(line) > maxLine {
			return nil, bufio.ErrTooLong
		}
		f.data = fmt.Appendf(f.data, "%s\n", bytes.TrimSpace(data))
		return nil, nil
	}
	if len(line) > 0 {
		return append(line, '\n'), nil
	}
	message, err := adapted(f.data)
	if err != nil {
		return nil, err
	}
	f.data = nil
	if json.Valid(message) && !isMessage(message) {
		message = nil
	}
	var event []byte
	for data := range bytes.Lines(message) {
		event = fmt.Appendf(event, "data: %s\n", bytes.TrimSpace(data))
	}
	return append(event, '\n'), nil
}
