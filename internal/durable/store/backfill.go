package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// backfillPage is how many rows are held in memory at once.
const backfillPage = 500

// backfill is migration 5, which fills in the columns of migration 4 from the rows' bodies. It is in
// Go because PostgreSQL's JSON functions refuse a body with \u0000 anywhere in it. Its statements
// are its own, so that it still works once later migrations have changed the tables.
func (s *Store) backfill() *goose.Migration {
	return goose.NewGoMigration(5, &goose.GoFunc{RunTx: func(ctx context.Context, begun *sql.Tx) error {
		tx := s.newTx(ctx, migration{begun})
		if s.postgres {
			// A worker of release 1 that is still running inserts by position. SQLite refuses that now,
			// and PostgreSQL does once a column has no default.
			tx.exec(`ALTER TABLE runs ALTER COLUMN tenant DROP DEFAULT`)
			tx.exec(`ALTER TABLE effects ALTER COLUMN tool DROP DEFAULT`)
			tx.exec(`ALTER TABLE calls ALTER COLUMN session_id DROP DEFAULT`)
			tx.exec(`ALTER TABLE questions ALTER COLUMN tool DROP DEFAULT`)
			tx.exec(`ALTER TABLE jobs ALTER COLUMN host DROP DEFAULT`)
			tx.exec(`ALTER TABLE children ALTER COLUMN copy_name DROP DEFAULT`)
			tx.exec(`ALTER TABLE sandboxes ALTER COLUMN provider DROP DEFAULT`)
		}
		eachBody(tx, "runs", "run_key", tx.backfillRun)
		eachBody(tx, "effects", "id", tx.backfillEffect)
		eachBody(tx, "questions", "id", tx.backfillQuestion)
		eachBody(tx, "jobs", "id", tx.backfillJob)
		eachBody(tx, "children", "run_key", tx.backfillChild)
		eachBody(tx, "sandboxes", "session_id", tx.backfillSandbox)
		tx.backfillUsage()
		return tx.err
	}}, nil)
}

// eachBody visits a table's records in the order of a column, which need not be unique. One that
// cannot be read is passed over: it fails the run that needs it, and not the whole store.
func eachBody[T any](tx *Tx, table, column string, visit func(T)) {
	query := fmt.Sprintf(`SELECT body FROM %s WHERE %s > $1 AND %[2]s <= $2`, table, column)
	eachRange(tx, table, column, func(after, last string) {
		for _, encoded := range values[[]byte](tx, query, after, last) {
			var record T
			if json.Unmarshal(encoded, &record) == nil {
				visit(record)
			}
		}
	})
}

// eachRange cuts the values of a column into pages.
func eachRange(tx *Tx, table, column string, visit func(after, last string)) {
	query := fmt.Sprintf(`SELECT %s FROM %s WHERE %[1]s > $1 ORDER BY %[1]s LIMIT $2`, column, table)
	after := ""
	for {
		keys := values[string](tx, query, after, backfillPage)
		if len(keys) == 0 {
			return
		}
		last := keys[len(keys)-1]
		visit(after, last)
		after = last
	}
}

func (tx *Tx) backfillRun(r Run) {
	tx.exec(`UPDATE runs SET tenant = $2, host = $3, lease = $4, parent_key = $5, in_team = $6, outcome = $7, ended = $8 WHERE run_key = $1`,
		r.Key, r.Scope.Tenant, r.Host, r.Lease, r.Parent, bit(r.inTeam()), r.outcome(), millis(r.Ended))
	if !r.Live() {
		return
	}
	for i, dir := range dirHashes(r.Lease) {
		tx.exec(`INSERT INTO leases (host, dir_hash, held, run_key) VALUES ($1, $2, $3, $4)`, r.Host, dir, bit(i == 0), r.Key)
	}
}

func (tx *Tx) backfillEffect(e Effect) {
	tx.exec(`UPDATE effects SET tool = $2, kind = $3, host = $4, started = $5, moved = $6, decided_by = $7, doubted = $8 WHERE id = $1`,
		e.ID, e.Tool, string(e.Call.Kind), e.Host, millis(e.Started), millis(e.Moved()), e.decidedBy(), millis(e.doubted()))
}

func (tx *Tx) backfillQuestion(q Question) {
	live := slices.Contains(values[int](tx, `SELECT live FROM runs WHERE run_key = $1`, q.RunKey), 1)
	tx.exec(`UPDATE questions SET tool = $2, asked = $3, decided = $4, decided_by = $5, waiting = $6 WHERE id = $1`,
		q.Pending.ID, q.Pending.Tool, millis(q.Pending.Since), millis(q.Decided), q.DecidedBy(), bit(live && q.Decided.IsZero()))
}

func (tx *Tx) backfillJob(j Job) {
	tx.exec(`UPDATE jobs SET host = $2 WHERE id = $1`, j.ID, j.Host)
}

func (tx *Tx) backfillChild(c Child) {
	if c.Copy != "" {
		tx.exec(`UPDATE children SET copy_name = $2 WHERE run_key = $1`, c.Key, filepath.Base(c.Copy))
	}
}

func (tx *Tx) backfillSandbox(s Sandbox) {
	tx.exec(`UPDATE sandboxes SET provider = $3, closed = $4 WHERE session_id = $1 AND generation = $2`,
		s.Session, s.Generation, s.Provider, bit(s.Phase == wire.PhaseClosed))
}

// backfillUsage replaces the tables charges and spending.
func (tx *Tx) backfillUsage() {
	const amounts = `prompt_tokens, completion_tokens, cached_tokens, reasoning_tokens, cache_write_tokens, cost,
		model_calls, unknown_calls, unpriced_calls, tool_calls, sandbox_seconds`
	type charge struct {
		key, tenant  string
		seq, charged int64
		body         []byte
	}
	fields := func(c *charge) []any { return []any{&c.key, &c.seq, &c.tenant, &c.charged, &c.body} }
	eachRange(tx, "charges", "run_key", func(after, last string) {
		for _, c := range rows(tx, fields, `SELECT run_key, seq, tenant, charged, body FROM charges WHERE run_key > $1 AND run_key <= $2`, after, last) {
			var u agent.Usage
			if json.Unmarshal(c.body, &u) != nil {
				continue
			}
			tx.exec(`INSERT INTO usage (run_key, seq, tenant, charged, model, `+amounts+`)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)`,
				c.key, c.seq, c.tenant, c.charged, modelOf(u),
				u.PromptTokens, u.CompletionTokens, u.CachedTokens, u.ReasoningTokens, u.CacheWriteTokens, costOf(u),
				u.ModelCalls, u.UnknownCalls, u.UnpricedCalls, u.ToolCalls, u.SandboxSeconds)
		}
	})
	sums := "SUM(" + strings.ReplaceAll(amounts, ",", "), SUM(") + ")"
	tx.exec(`INSERT INTO daily_usage (tenant, charged, model, shard, ` + amounts + `)
		SELECT tenant, charged - charged % 86400000, model, 0, ` + sums + ` FROM usage GROUP BY 1, 2, 3`)
	tx.exec(`DROP TABLE charges`)
	tx.exec(`DROP TABLE spending`)
}

// migration is a transaction that goose begins and ends.
type migration struct{ tx *sql.Tx }

func (migration) distant() bool       { return false }
func (migration) end(context.Context) {}

func (m migration) send(ctx context.Context, statements []statement, _ bool) error {
	for _, s := range statements {
		if err := m.run(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (m migration) run(ctx context.Context, s statement) error {
	if s.eachRow == nil {
		_, err := m.tx.ExecContext(ctx, s.query, s.args...)
		return err
	}
	rows, err := m.tx.QueryContext(ctx, s.query, s.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return cmp.Or(s.read(rows), rows.Err())
}
