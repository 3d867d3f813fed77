package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Transcript yields the session's conversation from its beginning to where the run left it, or
// has got to. What a compaction took from the model's context is still there. Like all that
// reads the store, it needs a worker.
func (r *Run) Transcript(ctx context.Context) iter.Seq2[agent.Message, error] {
	return r.client.via.transcript(ctx, r)
}

func (viaTemporal) transcript(ctx context.Context, r *Run) iter.Seq2[agent.Message, error] {
	return func(yield func(agent.Message, error) bool) {
		lines := json.NewDecoder(r.open(ctx, wire.ReadTranscript, ""))
		for {
			var message agent.Message
			if err := lines.Decode(&message); errors.Is(err, io.EOF) || !yield(message, err) || err != nil {
				return
			}
		}
	}
}

// Artifact returns an artifact of the run's session, such as a check's output.
func (r *Run) Artifact(ctx context.Context, id string) ([]byte, error) {
	return r.client.via.read(ctx, r, wire.ReadArtifact, id)
}

// File returns a file of at most 64 MiB from the run's workspace, as it is now. The targets of a
// run in a sandbox are kept as the run left them, and outlive the sandbox.
func (r *Run) File(ctx context.Context, path string) ([]byte, error) {
	return r.client.via.read(ctx, r, wire.ReadFile, path)
}

// Diff returns the run's changes so far, as a patch that git apply takes. For a cloned or remote
// workspace they are the whole session's, against the commit that it began from.
func (r *Run) Diff(ctx context.Context) ([]byte, error) {
	return r.client.via.read(ctx, r, wire.ReadDiff, "")
}

// Rewind puts the workspace's files and the session's conversation back as they were before a
// turn; the session's next run goes on from there. It refuses while anything in the session is
// under way or in doubt. If it is cut short, calling it again completes it.
func (r *Run) Rewind(ctx context.Context, to agent.Rewind) (agent.Rewound, error) {
	console, name, err := r.locate(ctx)
	if err != nil {
		return agent.Rewound{}, err
	}
	return ask(ctx, console, wire.Rewind, wire.RewindInput{Run: name, Rewind: to})
}

// Report returns the decisions that were made in the run, and its children.
func (r *Run) Report(ctx context.Context) (agent.Report, error) { return r.client.via.report(ctx, r) }

func (viaTemporal) report(ctx context.Context, r *Run) (agent.Report, error) {
	console, name, err := r.locate(ctx)
	if err != nil {
		return agent.Report{}, err
	}
	return ask(ctx, console, wire.ReadReport, name)
}

func (viaTemporal) read(ctx context.Context, r *Run, op wire.ConsoleOp[wire.ReadInput, wire.Chunk], name string) ([]byte, error) {
	return io.ReadAll(r.open(ctx, op, name))
}

func (r *Run) open(ctx context.Context, op wire.ConsoleOp[wire.ReadInput, wire.Chunk], what string) io.Reader {
	console, name, err := r.locate(ctx)
	return &chunks{
		err: err,
		fetch: func(from wire.Position) (wire.Chunk, error) {
			return ask(ctx, console, op, wire.ReadInput{Run: name, Name: what, From: from})
		},
	}
}

// chunks reads a stream, and fetches each chunk when it is needed.
type chunks struct {
	fetch  func(wire.Position) (wire.Chunk, error)
	unread []byte
	next   wire.Position
	err    error
}

func (c *chunks) Read(into []byte) (int, error) {
	for len(c.unread) == 0 {
		if c.err != nil {
			return 0, c.err
		}
		var chunk wire.Chunk
		if chunk, c.err = c.fetch(c.next); c.err != nil {
			return 0, c.err
		}
		c.unread = chunk.Data
		if chunk.More() {
			c.next = *chunk.Next
		} else {
			c.err = io.EOF
		}
	}
	n := copy(into, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
