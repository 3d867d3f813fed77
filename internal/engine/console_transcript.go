package engine

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/wire"
)

// ReadTranscript returns part of the session's conversation, up to where the run left it, as
// JSON lines.
func (c Console) ReadTranscript(ctx context.Context, in wire.ReadInput) (chunk wire.Chunk, err error) {
	run, err := c.findRun(ctx, in.Run)
	if err != nil {
		return chunk, err
	}
	err = c.Store.Read(ctx, func(tx *store.Tx) error {
		next := in.From
		if session, _ := tx.Session(run.Session); session.Owner == run.Key {
			run.Head = session.Head // it may be live, or have been rewound
		}
		next.Version = cmp.Or(next.Version, run.Head)
		hashes := tx.Lineage(run.Session, next.Version)
		if next.Version != "" && len(hashes) == 0 {
			tx.Entry(run.Session, next.Version) // names it as missing
		}
		for ; next.Entry < len(hashes); next.Entry, next.Offset = next.Entry+1, 0 {
			entry := tx.Entry(run.Session, hashes[next.Entry])
			if next.Entry == 0 && entry.Parent != "" {
				tx.Entry(run.Session, entry.Parent) // likewise
			}
			lines := transcriptLines(entry)
			lines = lines[min(next.Offset, len(lines)):]
			if room := pageBytes - len(chunk.Data); len(lines) > room {
				next.Offset += room
				chunk = wire.Chunk{Data: append(chunk.Data, lines[:room]...), Next: &next}
				break
			}
			chunk.Data = append(chunk.Data, lines...)
		}
		return nil
	})
	return chunk, err
}

func transcriptLines(e store.Entry) (lines []byte) {
	add := func(m agent.Message) {
		m.RunID, m.Time = e.RunID, e.Time
		lines = append(append(lines, mustJSON(m)...), '\n')
	}
	if e.Base {
		// Its messages are those that were kept, which have been shown already.
		what := "Old tool results were trimmed."
		if e.StartsFresh() {
			what = "The conversation was begun afresh."
		}
		if e.Fresh {
			what += "\n" + e.Messages[0].Text
		}
		add(agent.Message{Turn: e.Step + 1, Role: "compaction", Text: cmp.Or(e.Summary, what)})
		return lines
	}
	for _, m := range e.Messages {
		shown := agent.Message{Turn: e.Step, Role: string(m.Role), Text: m.Text, Reasoning: m.Reasoning, CallID: m.CallID}
		for _, file := range m.Media {
			shown.Files = append(shown.Files, agent.ShownFile{Name: file.Name, Type: file.Type, Artifact: file.Artifact, URL: file.URL})
		}
		if m.Role == chat.User {
			shown.Turn++ // the turn that reads it
		}
		for _, call := range m.Calls {
			arguments := json.RawMessage(call.Arguments)
			if !json.Valid(arguments) {
				arguments = mustJSON(call.Arguments)
			}
			shown.Calls = append(shown.Calls, agent.ToolCall{ID: call.ID, Name: call.Name, Arguments: arguments})
		}
		add(shown)
	}
	return lines
}
