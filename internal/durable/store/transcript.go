package store

import (
	"encoding/json"
	"time"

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
}

// StartsFresh reports whether the entry begins a fresh branch. In format 1 that is an empty base.
func (e Entry) StartsFresh() bool { return e.Fresh || e.Base && len(e.Messages) == 0 }

// Append adds an entry at the session's head. The caller stores the session.
func (tx *Tx) Append(s *Session, e Entry) {
	e.Parent, e.Time = s.Head, time.Now()
	encoded := encode(tx, e)
	s.Head = text.Digest(encoded)
	tx.exec(`INSERT INTO entries VALUES ($1, $2, $3, $4, $5)`, s.ID, s.Head, e.Parent, flag(e.Base), encoded)
}

// Entries returns the entries that lead to head, oldest first. It goes back to the nearest
// base, or to the entry after the one whose hash is since, whichever comes first.
func (tx *Tx) Entries(session, head, since string) []Entry {
	rows := values[[]byte](tx, `
		WITH RECURSIVE chain (parent, base, body, distance) AS (
			SELECT parent, base, body, 0 FROM entries WHERE session_id = $1 AND hash = $2 AND hash <> $3
			UNION ALL
			SELECT e.parent, e.base, e.body, distance + 1 FROM chain JOIN entries e ON e.session_id = $1 AND e.hash = chain.parent
			WHERE chain.base = 0 AND e.hash <> $3 AND distance < 1000000
		) SELECT body FROM chain ORDER BY distance`, session, head, since)
	entries := make([]Entry, len(rows))
	want, based := head, false
	for i, encoded := range rows {
		e := &entries[len(rows)-1-i]
		if text.Digest(encoded) != want || json.Unmarshal(encoded, e) != nil {
			tx.fail(agent.Errorf(agent.CodeSessionCorrupt, "transcript entry %s has been altered", want))
			return nil
		}
		e.Hash, want, based = want, e.Parent, e.Base
	}
	if want != "" && want != since && !based {
		tx.fail(agent.Errorf(agent.CodeSessionCorrupt, "transcript entry %s is missing", want))
		return nil
	}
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
	entries := tx.Entries(s.ID, s.Head, known.Head)
	var messages []chat.Message
	if len(entries) > 0 && !entries[0].Base && entries[0].Parent == known.Head {
		messages = append(messages, known.Messages...)
	}
	for _, e := range entries {
		messages = append(messages, e.Messages...)
	}
	return Context{s.Head, messages}
}
