package store

import (
	"cmp"
	"fmt"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

const (
	// MaxArtifactBytes is the most that is kept of a tool's result.
	MaxArtifactBytes = 16 << 20
	// maxResultBytes is the most of it that the model is shown.
	maxResultBytes = 72 << 10
	// maxInlineBytes is the longest result that is not worth a row of its own.
	maxInlineBytes = 256
)

type artifactKey struct{ session, id string }

func artifactID(content []byte) string { return text.Digest(content)[:20] }

// PutArtifact stores content within a session, and returns its id, which depends only on the content.
func (tx *Tx) PutArtifact(session string, content []byte) string {
	key := artifactKey{session, artifactID(content)}
	if !tx.artifacts[key] {
		tx.exec(`INSERT INTO artifacts (session_id, id, content) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, session, key.id, append([]byte{}, content...))
		tx.artifacts[key] = true
	}
	return key.id
}

// FindArtifact loads an artifact of a session.
func (tx *Tx) FindArtifact(session, id string) ([]byte, bool) {
	return value[[]byte](tx, `SELECT content FROM artifacts WHERE session_id = $1 AND id = $2`, session, text.Printable(id))
}

// FindArtifactPart loads up to limit bytes of a session's artifact.
func (tx *Tx) FindArtifactPart(session, id string, offset, limit int) ([]byte, bool) {
	return value[[]byte](tx, `SELECT substr(content, $3, $4) FROM artifacts WHERE session_id = $1 AND id = $2`, session, text.Printable(id), offset+1, limit)
}

// Fit cuts a result's text to size, and keeps the whole as an artifact of the session.
func (tx *Tx) Fit(session string, result tools.Result) tools.Result {
	if len(result.Text) > maxResultBytes && !result.Whole {
		id := tx.PutArtifact(session, []byte(text.Ends(result.Text, MaxArtifactBytes)))
		result.Text = fmt.Sprintf("%s\n[The result is %d bytes. Read the rest with read_artifact, id %s.]", text.Ends(result.Text, 32<<10), len(result.Text), id)
		result.Uncut = cmp.Or(result.Uncut, id)
	}
	return result
}

// UncutText returns a result's text as it was before [Tx.Fit].
func (tx *Tx) UncutText(session string, result tools.Result) string {
	if result.Uncut == "" {
		return result.Text
	}
	content, _ := tx.FindArtifact(session, result.Uncut) // one that is missing fails its verification
	return tx.verified(storedText{session: session, id: result.Uncut, content: content})
}

// A tool's result belongs in its effect's receipt, in its call's record, and in one or more entries
// of the transcript. So that it is stored once, each of these names the artifact that has its text.

// storeText returns a result without its text, and the id of the artifact that has that. A short
// result comes back as it is, with no id.
func (tx *Tx) storeText(session string, result *tools.Result) (*tools.Result, string) {
	if result == nil || len(result.Text) <= maxInlineBytes {
		return result, ""
	}
	rest := *result
	rest.Text = ""
	return &rest, tx.PutArtifact(session, []byte(validUTF8(result.Text)))
}

// storedText is the part of a row that names such an artifact, with the content that was found for it.
type storedText struct {
	session, id string
	content     []byte
}

// verified returns the text. One that is missing or altered fails the transaction.
func (tx *Tx) verified(stored storedText) string {
	if artifactID(stored.content) != stored.id {
		tx.fail(agent.Errorf(agent.CodeSessionCorrupt, "the result in artifact %s is missing, or has been altered", stored.id))
	}
	tx.artifacts[artifactKey{stored.session, stored.id}] = true
	return string(stored.content)
}

// withText begins a query for the rows of effects or calls, under the name owner.
const withText = `SELECT body, session_id, text_id,
	(SELECT content FROM artifacts a WHERE a.session_id = owner.session_id AND a.id = owner.text_id) FROM `

// decodeWithText reads such rows. result returns the part of a record whose text may be in an artifact.
func decodeWithText[T any](tx *Tx, found []fields, result func(*T) *tools.Result) []T {
	var all []T
	for _, row := range found {
		record := decode[T](tx, row[0])
		stored := storedText{session: string(row[1]), id: string(row[2]), content: row[3]}
		if holder := result(&record); holder != nil && stored.id != "" {
			holder.Text = tx.verified(stored)
		}
		all = append(all, record)
	}
	return all
}
