// Package gocache lends a user's Go build cache to a command that must not write to it. A command that could
// would put its own code into the user's next build.
//
// The go command starts this program again, as $GOCACHEPROG says, and asks it for each entry. It answers from
// the command's own cache or else the user's, and stores in the first. Go before 1.24 ignores the variable.
package gocache

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/cache"
)

const helperName = "reckon-go-cache"

func init() {
	if len(os.Args) != 3 || os.Args[1] != helperName {
		return
	}
	own, err := os.UserCacheDir()
	if err == nil {
		err = serve(os.Stdin, os.Stdout, filepath.Join(own, helperName), os.Args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, helperName+":", err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// Command returns the value of $GOCACHEPROG, for a program that links this package.
func Command(program, lentCache string) string {
	return quote(program) + " " + helperName + " " + quote(lentCache)
}

// quote follows the go command's splitting, which knows no escapes.
func quote(word string) string {
	if strings.Contains(word, "'") {
		return `"` + word + `"`
	}
	return "'" + word + "'"
}

// request and response are the messages that `go doc cmd/go/internal/cacheprog` describes.
type request struct {
	ID       int64
	Command  string
	ActionID []byte
	BodySize int64
}

type response struct {
	ID            int64
	KnownCommands []string  `json:",omitempty"`
	Err           string    `json:",omitempty"`
	Miss          bool      `json:",omitempty"`
	OutputID      []byte    `json:",omitempty"`
	Size          int64     `json:",omitempty"`
	Time          time.Time `json:",omitzero"`
	DiskPath      string    `json:",omitempty"`
}

// layers has the command's own cache, and then the lent one if that can be opened.
type layers []*cache.Cache

func serve(in io.Reader, out io.Writer, ownDir, lentDir string) error {
	if err := os.MkdirAll(ownDir, 0o700); err != nil {
		return err
	}
	own, err := cache.Open(ownDir)
	if err != nil {
		return err
	}
	caches := layers{own}
	if lent, err := cache.Open(lentDir); err == nil {
		caches = append(caches, lent)
	}

	requests := json.NewDecoder(in)
	answer := response{KnownCommands: []string{"get", "put"}}
	for {
		if err := json.NewEncoder(out).Encode(answer); err != nil {
			return err
		}
		asked, body, err := read(requests)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		answer = caches.answer(asked, body)
		answer.ID = asked.ID
	}
}

func read(requests *json.Decoder) (asked request, body []byte, err error) {
	err = requests.Decode(&asked)
	if err == nil && asked.BodySize > 0 {
		err = requests.Decode(&body)
	}
	return asked, body, err
}

func (caches layers) answer(asked request, body []byte) response {
	var id cache.ActionID
	copy(id[:], asked.ActionID)
	if asked.Command == "put" {
		if err := caches[0].PutBytes(id, body); err != nil {
			return response{Err: err.Error()}
		}
	}
	for _, c := range caches {
		if file, entry, err := c.GetFile(id); err == nil {
			return response{OutputID: entry.OutputID[:], Size: entry.Size, Time: entry.Time, DiskPath: file}
		}
	}
	return response{Miss: true}
}
