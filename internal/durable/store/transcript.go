package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"slices"
	"time"
	"unsafe"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
)

// Entry is a node in a session's tree of messages. Its hash covers its parent's, so an altered
// entry cannot pass for the original.
type Entry struct {
	Hash   string    `json:"-"`
	Parent string    `json:"parent,omitempty"`
	RunID  string    `json:"run_id"`
	Step   int       `json:"step"`
	Time   time.Time `json:"time"`
	// Base marks an entry whose messages replace all before them in the model's context: a
	// compaction, or the start of a fresh branch.
	Base bool `json:"base,omitempty"`
	// Fresh marks the latter. Its first message is a recap.
	Fresh bool `json:"fresh,omitempty"`
	// Summary is what a model wrote for a compaction.
	Summary  string         `json:"summary,omitempty"`
	Messages []chat.Message `json:"messages"`
	// Todo is the to-do list, if the calls that the entry answers have changed it.
	Todo *string `json:"todo,omitempty"`
}

// storedEntry is an entry as it is hashed and stored.
type storedEntry struct {
	Entry
	// Texts maps the place of each message whose text is in an artifact to that artifact.
	Texts map[int]string `json:"texts,omitempty"`
	// Packed has the messages of a compaction, which mostly repeats earlier entries, as gzipped JSON.
	Packed []byte `json:"packed,omitempty"`
}

// packedFrom is how many messages make a compaction worth packing.
const packedFrom = 32

// pack cannot fail, since it writes to memory what has been encoded before.
func (e storedEntry) pack() storedEntry {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_ = json.NewEncoder(packer).Encode(e.Messages)
	_ = packer.Close()
	e.Messages = nil
	e.Packed = packed.Bytes()
	return e
}

func (e *storedEntry) unpack() error {
	if e.Packed == nil {
		return nil
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(e.Packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(unpacker).Decode(&e.Messages)
}

// StartsFresh reports whether the entry begins a fresh branch. In format 1 that is an empty base.
func (e Entry) StartsFresh() bool { return e.Fresh || e.Base && len(e.Messages) == 0 }

// Append adds an entry at the session's head. The caller stores the session.
func (tx *Tx) Append(s *Session, e Entry) {
	e.Parent = s.Head
	e.Time = tx.Now()
	e.Messages = slices.Clone(e.Messages)
	stored := storedEntry{Entry: e, Texts: map[int]string{}}
	texts := map[int]string{}
	for i, message := range e.Messages {
		if message.Role == chat.Tool && len(message.Text) > maxInlineBytes {
			texts[i] = validUTF8(message.Text)
			stored.Texts[i] = tx.PutArtifact(s.ID, []byte(texts[i]))
			stored.Messages[i].Text = ""
		}
	}
	encoded := encode(tx, stored)
	// It is remembered as it will be read, which is not quite as it was given.
	read := decode[storedEntry](tx, []byte(encoded)).Entry
	for i, content := range texts {
		read.Messages[i].Text = content
	}
	if e.Base && len(e.Messages) >= packedFrom {
		encoded = encode(tx, stored.pack())
	}
	s.Head = text.Digest(encoded)
	tx.exec(`INSERT INTO entries (session_id, hash, parent, base, body) VALUES ($1, $2, $3, $4, $5)`, s.ID, s.Head, e.Parent, bit(e.Base), encoded)
	tx.appended[s.Head] = read
}

// readEntry fails the transaction unless encoded is the entry that has this hash.
func (tx *Tx) readEntry(session, hash string, encoded []byte) Entry {
	var stored storedEntry
	if text.Digest(encoded) != hash || json.Unmarshal(encoded, &stored) != nil || stored.unpack() != nil {
		tx.fail(agent.Errorf(agent.CodeSessionCorrupt, "transcript entry %s has been altered", hash))
		return Entry{}
	}
	for i, id := range stored.Texts {
		content, _ := tx.FindArtifact(session, id) // one that is missing is not verified
		stored.Messages[i].Text = tx.verified(storedText{session: session, id: id, content: content})
	}
	stored.Hash = hash
	return stored.Entry
}

func missingEntry(hash string) error {
	return agent.Errorf(agent.CodeSessionCorrupt, "transcript entry %s is missing", hash)
}

// Entry loads one entry. One that is missing or altered fails the transaction.
func (tx *Tx) Entry(session, hash string) Entry {
	encoded, found := value[[]byte](tx, `SELECT body FROM entries WHERE session_id = $1 AND hash = $2`, session, hash)
	if !found {
		tx.fail(missingEntry(hash))
	}
	return tx.readEntry(session, hash, encoded)
}

// Lineage returns the hashes of all the entries that lead to head, oldest first.
func (tx *Tx) Lineage(session, head string) []string {
	return values[string](tx, `
		WITH RECURSIVE chain (hash, parent, distance) AS (
			SELECT hash, parent, 0 FROM entries WHERE session_id = $1 AND hash = $2
			UNION ALL
			SELECT e.hash, e.parent, distance + 1 FROM chain JOIN entries e ON e.session_id = $1 AND e.hash = chain.parent
			WHERE distance < 1000000
		) SELECT hash FROM chain ORDER BY distance DESC`, session, head)
}

// CopyTranscript gives a session another's entries and artifacts.
func (tx *Tx) CopyTranscript(from, to string) {
	tx.exec(`INSERT INTO entries (session_id, hash, parent, base, body) SELECT $2, hash, parent, base, body FROM entries WHERE session_id = $1`, from, to)
	tx.exec(`INSERT INTO artifacts (session_id, id, content) SELECT $2, id, content FROM artifacts WHERE session_id = $1`, from, to)
}

// Entries returns the entries that lead to head, oldest first. It goes back to the nearest
// base, or to the entry after the one whose hash is since, whichever comes first.
func (tx *Tx) Entries(session, head, since string) []Entry {
	newestFirst := values[[]byte](tx, `
		WITH RECURSIVE chain (parent, base, body, distance) AS (
			SELECT parent, base, body, 0 FROM entries WHERE session_id = $1 AND hash = $2 AND hash <> $3
			UNION ALL
			SELECT e.parent, e.base, e.body, distance + 1 FROM chain JOIN entries e ON e.session_id = $1 AND e.hash = chain.parent
			WHERE chain.base = 0 AND e.hash <> $3 AND distance < 1000000
		) SELECT body FROM chain ORDER BY distance`, session, head, since)
	var entries []Entry
	want := head
	based := false
	for _, encoded := range newestFirst {
		entry := tx.readEntry(session, want, encoded)
		entries = append(entries, entry)
		want = entry.Parent
		based = entry.Base
	}
	if want != "" && want != since && !based {
		tx.fail(missingEntry(want))
	}
	if tx.err != nil {
		return nil
	}
	slices.Reverse(entries)
	return entries
}

// Context is the messages that a model is shown at one head.
type Context struct {
	Head     string
	Messages []chat.Message
}

// Context returns the context at a session's head. It reads only what known, an earlier
// context of the session or the zero one, lacks.
func (tx *Tx) Context(s Session, known Context) Context {
	if known.Head == s.Head {
		return known
	}
	entries := tx.appendedSince(s.Head, known.Head)
	if entries == nil {
		entries = tx.Entries(s.ID, s.Head, known.Head)
	}
	var parts [][]chat.Message
	if len(entries) > 0 && !entries[0].Base && entries[0].Parent == known.Head {
		parts = append(parts, known.Messages)
	}
	for _, e := range entries {
		parts = append(parts, e.Messages)
	}
	return Context{s.Head, slices.Concat(parts...)}
}

// appendedSince is [Tx.Entries] with no trip, or nil unless the transaction has appended them all.
func (tx *Tx) appendedSince(head, since string) (entries []Entry) {
	for head != since {
		entry, appended := tx.appended[head]
		if !appended {
			return nil
		}
		entries = slices.Insert(entries, 0, entry)
		if entry.Base {
			break
		}
		head = entry.Parent
	}
	return entries
}

// Size is about how many bytes of memory the context takes.
func (c Context) Size() int {
	size := 0
	for _, m := range c.Messages {
		size += int(unsafe.Sizeof(m)) + len(m.Text) + len(m.Reasoning) + len(m.Opaque)
		for _, call := range m.Calls {
			size += int(unsafe.Sizeof(call)) + len(call.Arguments) + len(call.Opaque)
		}
		for _, image := range m.Images {
			size += len(image)
		}
	}
	return size
}
