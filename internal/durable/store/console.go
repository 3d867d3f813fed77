package store

import (
	"encoding/json"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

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

// Entry loads one entry. One that is missing or altered fails the transaction.
func (tx *Tx) Entry(session, hash string) (e Entry) {
	encoded, found := value[[]byte](tx, `SELECT body FROM entries WHERE session_id = $1 AND hash = $2`, session, hash)
	if !found {
		tx.fail(agent.Errorf(agent.CodeSessionCorrupt, "transcript entry %s is missing", hash))
	} else if text.Digest(encoded) != hash || json.Unmarshal(encoded, &e) != nil {
		tx.fail(agent.Errorf(agent.CodeSessionCorrupt, "transcript entry %s has been altered", hash))
	}
	e.Hash = hash
	return e
}

// ArtifactPart loads up to limit bytes of a session's artifact.
func (tx *Tx) ArtifactPart(session, id string, offset, limit int) ([]byte, bool) {
	return value[[]byte](tx, `SELECT substr(content, $3, $4) FROM artifacts WHERE session_id = $1 AND id = $2`, session, text.Printable(id), offset+1, limit)
}

// Kept reports whether the store still has a run's records, and not only a trace of it.
func (tx *Tx) Kept(key string) bool {
	_, found := value[int](tx, `SELECT 1 FROM plans WHERE run_key = $1`, key)
	return found
}

// SessionRuns returns the runs of a session whose records are kept, oldest first.
func (tx *Tx) SessionRuns(session string) []Run {
	return bodies[Run](tx, `SELECT r.body FROM runs r JOIN plans p ON p.run_key = r.run_key WHERE r.session_id = $1 ORDER BY r.started`, session)
}

// Steps returns a run's steps in order, beginning with number from.
func (tx *Tx) Steps(key string, from int) []Step {
	return bodies[Step](tx, `SELECT body FROM steps WHERE run_key = $1 AND step >= $2 ORDER BY step`, key, from)
}

// Sessions returns up to limit sessions whose ids follow after: a tenant's, or with nil all.
func (tx *Tx) Sessions(tenant *string, after string, limit int) []Session {
	if tenant == nil {
		return bodies[Session](tx, `SELECT body FROM sessions WHERE id > $1 ORDER BY id LIMIT $2`, after, limit)
	}
	return bodies[Session](tx, `SELECT body FROM sessions WHERE id > $1 AND tenant = $3 ORDER BY id LIMIT $2`, after, limit, *tenant)
}

// CopyTranscript gives a session another's entries and artifacts.
func (tx *Tx) CopyTranscript(from, to string) {
	tx.exec(`INSERT INTO entries SELECT $2, hash, parent, base, body FROM entries WHERE session_id = $1`, from, to)
	tx.exec(`INSERT INTO artifacts SELECT $2, id, content FROM artifacts WHERE session_id = $1`, from, to)
}

// ForgetSeen makes a session read each file again before it may change it.
func (tx *Tx) ForgetSeen(session string) { tx.exec(`DELETE FROM seen WHERE session_id = $1`, session) }

// Charged is an entry of the usage ledger.
type Charged struct {
	Tenant string
	Time   time.Time
	Usage  agent.Usage
}

// EachCharge visits the ledger's entries from one time up to another.
func (tx *Tx) EachCharge(from, to time.Time, visit func(Charged)) {
	if tx.err != nil {
		return
	}
	rows, err := tx.tx.QueryContext(tx.ctx, `SELECT tenant, charged, body FROM charges WHERE charged >= $1 AND charged < $2`, from.UnixMilli(), to.UnixMilli())
	if !tx.check(err) {
		return
	}
	defer rows.Close()
	for rows.Next() {
		var (
			c       Charged
			millis  int64
			encoded []byte
		)
		if !tx.check(rows.Scan(&c.Tenant, &millis, &encoded)) || !tx.check(json.Unmarshal(encoded, &c.Usage)) {
			return
		}
		c.Time = time.UnixMilli(millis)
		visit(c)
	}
	tx.check(rows.Err())
}
