package mcp

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// stdoutFilter passes on the JSON-RPC messages in a server's standard output, [adapted]. Many
// servers log there too, and the SDK would end the session at the first such line.
//
// A message must begin its line, or follow a carriage return. One that follows other text may be a
// log's quotation of some other reply, and must not be taken for the result of a call.
type stdoutFilter struct {
	// logged gets all that is not a message.
	logged *tail
	// misplaced counts the lines that were skipped although they end like a reply.
	misplaced atomic.Int64
	// indented is what has been read of an object that is printed over several lines.
	indented []byte
}

func (f *stdoutFilter) take(line []byte) ([]byte, error) {
	if f.indented != nil {
		goesOn := bytes.HasPrefix(line, []byte(" ")) || bytes.HasPrefix(line, []byte("\t"))
		if goesOn && len(f.indented)+len(line) < maxLine {
			f.indented = append(f.indented, line...)
			return nil, nil
		}
		if string(line) == "}" {
			line = append(f.indented, line...)
		}
		f.indented = nil
	}
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if !bytes.HasPrefix(line, []byte("{")) {
		line = bytes.TrimSpace(line[bytes.LastIndexByte(line, '\r')+1:])
	}
	if string(line) == "{" {
		f.indented = line
		return nil, nil
	}
	if bytes.Contains(line, []byte(`"jsonrpc"`)) {
		message, err := adapted(line)
		if err != nil {
			return nil, err
		}
		if isMessage(message) {
			return append(message, '\n'), nil
		}
		if line[0] != '{' && bytes.HasSuffix(line, []byte("}")) && !isRequest(line) {
			f.misplaced.Add(1)
		}
	}
	f.logged.add(string(line) + "\n")
	return nil, nil
}

// isMessage reports whether a line is a message that the SDK takes, or a batch of them. An error
// with no id, which some servers give a notification, is none. A broken reply counts, so that its
// call fails now and not at its timeout.
func isMessage(line []byte) bool {
	if !json.Valid(line) {
		return bytes.HasPrefix(line, []byte(`{"`)) && !isRequest(line)
	}
	batch := []json.RawMessage{line}
	if line[0] == '[' {
		batch = nil
		_ = json.Unmarshal(line, &batch) // it is a valid array
	}
	return len(batch) > 0 && !slices.ContainsFunc(batch, func(message json.RawMessage) bool {
		_, err := jsonrpc.DecodeMessage(message)
		return err != nil
	})
}

var kindOfMessage = regexp.MustCompile(`"(method|result|error)"`)

// isRequest judges text that need not be JSON.
func isRequest(line []byte) bool { return string(kindOfMessage.Find(line)) == `"method"` }
