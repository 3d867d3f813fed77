package mcp

import (
	"bufio"
	"bytes"
	"io"
)

// maxLine has room for a message and for what is cut out of it for being nested too deeply.
const maxLine = 33 << 20

// lineFilter reads what take makes of a stream's lines. The stream's end counts as an empty line.
type lineFilter struct {
	io.Closer
	lines  *bufio.Scanner
	take   func(line []byte) ([]byte, error)
	unread []byte
	// err comes once nothing is unread.
	err error
}

func filterLines(stream io.ReadCloser, take func(line []byte) ([]byte, error)) io.ReadCloser {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxLine)
	return &lineFilter{Closer: stream, lines: lines, take: take}
}

func (f *lineFilter) Read(into []byte) (int, error) {
	for len(f.unread) == 0 {
		if f.err != nil {
			return 0, f.err
		}
		f.unread, f.err = f.next()
	}
	n := copy(into, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *lineFilter) next() ([]byte, error) {
	if f.lines.Scan() {
		return f.take(bytes.Clone(f.lines.Bytes()))
	}
	if err := f.lines.Err(); err != nil {
		return nil, err
	}
	last, err := f.take(nil)
	if err != nil {
		return nil, err
	}
	return last, io.EOF
}
