package admin

import (
	"cmp"
	"context"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// ReadTranscript returns part of the session's conversation, up to where the run left it, as
// JSON lines.
func (a *Admin) ReadTranscript(ctx context.Context, c Caller, in wire.ReadInput) (wire.Chunk, error) {
	record, err := a.findRun(ctx, c, in.Run)
	if err != nil {
		return wire.Chunk{}, err
	}
	return store.Get(ctx, a.Store, func(tx *store.Tx) wire.Chunk {
		from := in.From
		from.Version = cmp.Or(from.Version, headOf(tx, record))
		chunk := transcriptChunk(tx, record.Session, from)
		if !chunk.More() {
			chunk.Data = append(chunk.Data, heldLines(tx, record)...)
		}
		return chunk
	})
}

// headOf is where a run has left the conversation, or has got to.
func headOf(tx *store.Tx, record store.Run) string {
	if session, kept := tx.FindSession(record.Session); kept && session.Owner == record.Key {
		return session.Head // it may be live, or have been rewound
	}
	return record.Head
}

func transcriptChunk(tx *store.Tx, session string, next wire.Position) wire.Chunk {
	hashes := tx.Lineage(session, next.Version)
	if next.Version != "" && len(hashes) == 0 {
		tx.Entry(session, next.Version) // names it as missing
	}
	var data []byte
	for next.Entry < len(hashes) {
		entry := tx.Entry(session, hashes[next.Entry])
		if next.Entry == 0 && entry.Parent != "" {
			tx.Entry(session, entry.Parent) // likewise
		}
		lines := transcriptLines(entry)
		lines = lines[min(next.Offset, len(lines)):]
		if room := pageBytes - len(data); len(lines) > room {
			next.Offset += room
			return wire.Chunk{Data: append(data, lines[:room]...), Next: &next}
		}
		data = append(data, lines...)
		next.Entry++
		next.Offset = 0
	}
	return wire.Chunk{Data: data}
}

func transcriptLines(entry store.Entry) []byte {
	var lines []byte
	for _, message := range shownMessages(entry) {
		message.RunID = entry.RunID
		message.Time = entry.Time
		lines = append(lines, plainjson.Must(message)...)
		lines = append(lines, '\n')
	}
	return lines
}

func shownMessages(entry store.Entry) []agent.Message {
	if entry.Base {
		// Its messages are those that were kept, which have been shown already.
		what := "Old tool results were trimmed."
		if entry.StartsFresh() {
			what = "The conversation was begun afresh."
		}
		if entry.Fresh {
			what += "\n" + entry.Messages[0].Text
		}
		return []agent.Message{{Turn: entry.Step + 1, Role: "compaction", Text: cmp.Or(entry.Summary, what)}}
	}
	var all []agent.Message
	for _, m := range entry.Messages {
		shown := agent.Message{Turn: entry.Step, Role: string(m.Role), Text: m.Text, Reasoning: m.Reasoning, CallID: m.CallID}
		if m.Role == chat.User {
			shown.Turn++ // the turn that reads it
		}
		for _, file := range m.Media {
			shown.Files = append(shown.Files, agent.ShownFile{Name: file.Name, Type: file.Type, Artifact: file.Artifact, URL: file.URL})
		}
		for _, call := range m.Calls {
			shown.Calls = append(shown.Calls, agent.ToolCall{ID: call.ID, Name: call.Name, Arguments: call.ArgumentsAsJSON()})
		}
		all = append(all, shown)
	}
	return all
}
