package store

import (
	"database/sql"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/pressly/goose/v3"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
)

// format1 is a store as release 1 leaves it, with runs in flight: "live" holds a workspace, waits for
// an approval, and has a child, a job and an effect in doubt. "old" has ended.
var format1 = []string{
	`INSERT INTO meta VALUES ('id', 'released'), ('needs_format', '1')`,
	`INSERT INTO sessions VALUES ('s', 'acme', '{"id": "s", "scope": {"tenant": "acme"}, "owner": "live"}')`,
	`INSERT INTO plans VALUES ('old', '{}'), ('live', '{}'), ('kid', '{}')`,
	`INSERT INTO runs VALUES ('old', 'old-id', 's', 0, 1000, '{"key": "old", "id": "old-id", "session": "s", "scope": {"tenant": "acme"},
		"host": "h", "lease": "/gone", "ended": "2026-01-02T00:00:00Z", "result": {"outcome": "failed", "text": "nul \u0000"}}')`,
	`INSERT INTO runs VALUES ('live', 'live-id', 's', 1, 2000, '{"key": "live", "id": "live-id", "session": "s", "scope": {"tenant": "acme"},
		"host": "h", "lease": "/repo/app", "executions": ["first"], "charges": 2, "step": 1, "reserved": {"kid": {}}}')`,
	`INSERT INTO runs VALUES ('kid', 'kid-id', 'k', 1, 3000, '{"key": "kid", "id": "kid-id", "session": "k", "scope": {"tenant": "acme"}, "parent": "live"}')`,
	`INSERT INTO runs VALUES ('broken', 'broken-id', 'b', 0, 4000, 'not JSON')`,
	`INSERT INTO children VALUES ('kid', 'live', '{"key": "kid", "parent": "live", "copy": "/data/copies/abc"}')`,
	`INSERT INTO effects VALUES ('live.1.tool.0', 'live.1.tool.0', 'live', 's', 'in_doubt', '{"id": "live.1.tool.0", "run_key": "live", "session": "s",
		"call": {"step": 1, "kind": "tool", "tool": "pay"}, "tool": "pay", "state": "in_doubt", "host": "h", "started": "2026-01-03T00:00:00Z",
		"history": [{"from": "claimed", "to": "in_doubt", "time": "2026-01-03T00:01:00Z"}]}')`,
	`INSERT INTO effects VALUES ('old.1.push.0', 'old.1.push.0', 'old', 's', 'decided', '{"id": "old.1.push.0", "run_key": "old", "session": "s",
		"call": {"step": 1, "kind": "push", "tool": "push"}, "tool": "push", "state": "decided", "decision": {"verdict": "applied", "by": "operator"}}')`,
	`INSERT INTO calls VALUES ('live.1.tool.1', 'live', 1, '{"id": "live.1.tool.1", "run_key": "live", "step": 1, "result": {"text": "` + longText + `"}}')`,
	`INSERT INTO questions VALUES ('asks', 'live', '{"run_key": "live", "pending": {"id": "asks", "since": "2026-01-04T00:00:00Z"}}')`,
	`INSERT INTO questions VALUES ('asked', 'old', '{"run_key": "old", "pending": {"id": "asked", "since": "2026-01-01T00:00:00Z"}}')`,
	`INSERT INTO questions VALUES ('told', 'live', '{"run_key": "live", "pending": {"id": "told"}, "decided": "2026-01-03T00:00:00Z", "approval": {"by": "operator"}}')`,
	`INSERT INTO jobs VALUES ('job', 'live', 's', 1, '{"id": "job", "run_key": "live", "session": "s", "host": "h"}')`,
	`INSERT INTO sandboxes VALUES ('s', 1, '{"session": "s", "generation": 1, "phase": "closed", "provider": "e2b"}')`,
	`INSERT INTO sandboxes VALUES ('s', 2, '{"session": "s", "generation": 2, "phase": "ready", "provider": "e2b", "id": "box"}')`,
	`INSERT INTO charges VALUES ('live', 1, 'acme', 86400001, '{"prompt_tokens": 10, "model_calls": 1, "by_model": {"m": {"prompt_tokens": 10}}}')`,
	`INSERT INTO charges VALUES ('live', 2, 'acme', 86400002, '{"tool_calls": 3}')`,
	`INSERT INTO charges VALUES ('old', 1, 'acme', 86400003, '{"prompt_tokens": 5, "model_calls": 1, "by_model": {"m": {"prompt_tokens": 5}}}')`,
}

// openFormat1 returns a connection of release 1's kind to a new store of its format.
func openFormat1(t *testing.T, at string, statements ...string) *sql.DB {
	t.Helper()
	driver, dialect, source := "sqlite", goose.DialectSQLite3, sqliteDSN(at)
	if strings.Contains(at, "://") {
		driver, dialect, source = "pgx", goose.DialectPostgres, at
	}
	db, err := sql.Open(driver, source)
	expect.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	scripts, err := fs.Sub(migrations, "migrations")
	expect.NoError(t, err)
	migrator, err := goose.NewProvider(dialect, db, scripts, goose.WithDisableGlobalRegistry(true))
	expect.NoError(t, err)
	_, err = migrator.UpTo(t.Context(), 1)
	expect.NoError(t, err)
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		expect.NoError(t, err)
	}
	return db
}

func migrated(t *testing.T, statements ...string) *Store {
	t.Helper()
	at := location(t)
	openFormat1(t, at, statements...)
	return open(t, at)
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func keysOf(runs []Run) []string {
	var keys []string
	for _, record := range runs {
		keys = append(keys, record.Key)
	}
	slices.Sort(keys)
	return keys
}

func TestMigrationFindsWhatReleaseOneLeftInFlight(t *testing.T) {
	t.Parallel()
	s := migrated(t, format1...)
	wantEqual(t, "the store's id", s.ID, "released")
	write(t, s, func(tx *Tx) {
		wantEqual(t, "the tenant's runs", keysOf(tx.LiveRunsOf("acme")), []string{"live"})
		wantEqual(t, "the runs in teams", keysOf(tx.LiveRunsInTeams()), []string{"kid", "live"})
		wantEqual(t, "the host's runs", tx.LiveRunIDsOn("h"), []string{"live-id"})
		wantEqual(t, "the host's open effects", len(tx.OpenEffectsOn("h")), 1)
		wantEqual(t, "the host's jobs", len(tx.RunningJobsOn("h")), 1)
		wantEqual(t, "the pushes", len(tx.Pushes("s")), 1)
		wantEqual(t, "the open sandbox", tx.OpenSandboxes(), []Sandbox{{Session: "s", Generation: 2, Phase: wire.PhaseReady, Provider: "e2b", ID: "box"}})
		wantEqual(t, "the child with the copy", found(tx.FindChildWithCopy("abc")).Key, "kid")
		wantEqual(t, "the unanswered", len(tx.Unanswered("live")), 1)
		wantEqual(t, "a stored result", tx.Call("live.1.tool.1").Result.Text, longText)
		wantEqual(t, "what waits", tx.Waits(10), []Wait{
			{ID: "live.1.tool.0", RunKey: "live", Since: time.Date(2026, 1, 3, 0, 1, 0, 0, time.UTC)},
			{ID: "asks", RunKey: "live", Since: time.Date(2026, 1, 4, 0, 0, 0, 0, time.UTC)},
		})
		wantEqual(t, "the failed runs", values[string](tx, `SELECT run_key FROM runs WHERE outcome = 'failed' AND ended > 0`), []string{"old"})
		wantEqual(t, "what the operator decided", values[string](tx, `SELECT id FROM effects WHERE decided_by = 'operator'
			UNION ALL SELECT id FROM questions WHERE decided_by = 'operator' ORDER BY 1`), []string{"old.1.push.0", "told"})
	})
}

func TestMigratedRunKeepsItsLeaseUntilItEnds(t *testing.T) {
	t.Parallel()
	s := migrated(t, format1...)
	wantEqual(t, "the holder above", holderOf(t, s, "h", "/repo"), "live")
	wantEqual(t, "the holder of an ended run's directory", holderOf(t, s, "h", "/gone"), "")
	end(t, s, Owner{Key: "live", Execution: "first"})
	wantEqual(t, "the holder once it has ended", holderOf(t, s, "h", "/repo"), "")
}

func TestMigratedLedgerKeepsItsTotalsAndTakesMore(t *testing.T) {
	t.Parallel()
	s := migrated(t, format1...)
	expect.NoError(t, change(t, s, Owner{Key: "live", Execution: "first"}, func(tx *Tx, record *Run, _ *Session) {
		tx.Charge(record, agent.Usage{ToolCalls: 1})
	}))
	tokens := agent.Tokens{PromptTokens: 15}
	want := agent.Usage{Tokens: tokens, ByModel: map[string]agent.Tokens{"m": tokens}, ModelCalls: 2, ToolCalls: 3}
	wantEqual(t, "the whole day", sum(t, s, nil, time.UnixMilli(0), time.UnixMilli(0).Add(3*day)), want)
	wantEqual(t, "a part of it", sum(t, s, nil, time.UnixMilli(86400001), time.UnixMilli(86400004)), want)
	wantEqual(t, "the tool calls ever", sum(t, s, nil, time.Time{}, time.Now().Add(day)).ToolCalls, 4)
}

func TestMigrationReachesEveryPage(t *testing.T) {
	t.Parallel()
	const count = 2*backfillPage + 1
	var runs, charges []string
	for i := range count {
		runs = append(runs, fmt.Sprintf(`('r%d', 'id', 's', 1, 0, '{"key": "r%[1]d", "scope": {"tenant": "acme"}}')`, i))
		charges = append(charges, fmt.Sprintf(`('r%d', %d, 'acme', 1, '{"tool_calls": 1}')`, i/3, i))
	}
	s := migrated(t, `INSERT INTO runs VALUES `+strings.Join(runs, ", "), `INSERT INTO charges VALUES `+strings.Join(charges, ", "))
	wantEqual(t, "the live runs", get(t, s, func(tx *Tx) int { return tx.CountLiveRunsOf("acme", 2*count) }), count)
	wantEqual(t, "the tool calls", sum(t, s, nil, time.Time{}, time.Now()).ToolCalls, count)
}

// A worker of release 1 that outlives the migration must not write what the columns would not show.
func TestReleaseOneCanNeitherClaimNorChangeARunAfterTheMigration(t *testing.T) {
	t.Parallel()
	at := location(t)
	release1 := openFormat1(t, at, format1...)
	s := open(t, at)
	for _, statement := range []string{
		`INSERT INTO runs VALUES ('live', 'live-id', 's', 0, 0, '{}') ON CONFLICT (run_key) DO UPDATE SET live = excluded.live, body = excluded.body`,
		`INSERT INTO effects VALUES ('new', 'new', 'live', 's', 'claimed', '{}') ON CONFLICT (id) DO UPDATE SET state = excluded.state, body = excluded.body`,
		`INSERT INTO calls VALUES ('new', 'live', 1, '{}') ON CONFLICT (id) DO UPDATE SET body = excluded.body`,
		`INSERT INTO questions VALUES ('asks', 'live', '{}') ON CONFLICT (id) DO UPDATE SET body = excluded.body`,
		`INSERT INTO jobs VALUES ('new', 'live', 's', 1, '{}') ON CONFLICT DO NOTHING`,
		`INSERT INTO children VALUES ('new', 'live', '{}') ON CONFLICT (run_key) DO UPDATE SET body = excluded.body`,
		`INSERT INTO sandboxes VALUES ('s', 2, '{}') ON CONFLICT (session_id, generation) DO UPDATE SET body = excluded.body`,
		`INSERT INTO charges VALUES ('live', 9, 'acme', 1, '{}')`,
	} {
		if _, err := release1.ExecContext(t.Context(), statement); err == nil {
			t.Errorf("the store took: %s", statement)
		}
	}
	needs := get(t, s, func(tx *Tx) int {
		return scalar[int](tx, `SELECT CAST(value AS INTEGER) FROM meta WHERE name = 'needs_format'`)
	})
	wantEqual(t, "the format that the store needs", needs, 2)
}
