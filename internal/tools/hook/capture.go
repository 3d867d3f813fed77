package hook

import (
	"bytes"
	"io"
	"os"
	"strings"
	"time"
)

// capture collects up to limit bytes from one of a command's streams.
type capture struct {
	limit      int
	onOverflow func()

	read, write *os.File
	done        chan error
	// These may be read after finish.
	kept       bytes.Buffer
	overflowed bool
}

// open returns the end of the pipe that the command writes to.
func (c *capture) open() (io.Writer, error) {
	var err error
	c.read, c.write, err = os.Pipe()
	if err != nil {
		return nil, err
	}
	c.done = make(chan error, 1)
	go func() {
		_, err := c.kept.ReadFrom(io.LimitReader(c.read, int64(c.limit)+1))
		c.overflowed = c.kept.Len() > c.limit
		if c.overflowed {
			c.onOverflow()
			_, err = io.Copy(io.Discard, c.read)
		}
		c.done <- err
	}()
	return c.write, nil
}

// finish reports whether the stream ended, which it does once no process holds it.
func (c *capture) finish() bool {
	if c.done == nil {
		return true
	}
	_ = c.write.Close()
	_ = c.read.SetReadDeadline(time.Now().Add(grace)) // a pipe supports deadlines
	err := <-c.done
	_ = c.read.Close()
	return err == nil
}

func (c *capture) text() string {
	return strings.TrimSpace(strings.TrimPrefix(strings.ToValidUTF8(c.kept.String(), "\uFFFD"), "\uFEFF"))
}
