package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
)

// maxLine has room for a message and for what is cut out of it for being nested too deeply.
const maxLine = 33 << 20

// messageReader passes on the JSON-RPC messages in a server's standard output. Many servers log
// there too, and the SDK would end the session at the first such line.
//
// A message must begin its line. One that follows other text may be a log's quotation of some
// other reply, and must not be taken for the result of a call.
type messageReader struct {
	lines *bufio.Scanner
	// logged gets all that is not a message.
	logged *tail
	// indented is what has been read of an object that is printed over several lines.
	indented []byte
	unread   []byte
}

func onlyMessages(stdout io.ReadCloser, logged *tail) io.ReadCloser {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxLine)
	return struct {
		io.Reader
		io.Closer
	}{&messageReader{lines: lines, logged: logged}, stdout}
}

func (r *messageReader) Read(into []byte) (int, error) {
	for len(r.unread) == 0 {
		if !r.lines.Scan() {
			if err := r.lines.Err(); err != nil {
				return 0, err
			}
			return 0, io.EOF
		}
		r.take(r.lines.Bytes())
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *messageReader) take(line []byte) {
	if r.indented != nil {
		goesOn := bytes.HasPrefix(line, []byte(" ")) || bytes.HasPrefix(line, []byte("\t"))
		if goesOn && len(r.indented)+len(line) < maxLine {
			r.indented = append(r.indented, line...)
			return
		}
		if string(line) == "}" {
			line = append(r.indented, line...)
		}
		r.indented = nil
	}
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	switch {
	case string(line) == "{":
		r.indented = []byte("{")
	case isMessage(line):
		r.unread = append(bytes.Clone(line), '\n')
	default:
		r.logged.add(string(line) + "\n")
	}
}

// isMessage reports whether a line is meant as a message or a batch of them. A broken one counts,
// so that its call fails now and not at its timeout.
func isMessage(line []byte) bool {
	if !bytes.Contains(line, []byte(`"jsonrpc"`)) {
		return false
	}
	if !json.Valid(line) {
		return bytes.HasPrefix(line, []byte(`{"`))
	}
	type envelope struct {
		Version string `json:"jsonrpc"`
	}
	var batch []envelope
	if line[0] == '[' {
		return json.Unmarshal(line, &batch) == nil && len(batch) > 0 && batch[0].Version == "2.0"
	}
	var single envelope
	return json.Unmarshal(line, &single) == nil && single.Version == "2.0"
}
