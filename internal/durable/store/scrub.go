package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
)

// scrubPatience is how long a scrub waits for a file's other users.
const scrubPatience = time.Minute

// Scrub removes from a SQLite store's files what deleted rows have left there. PostgreSQL is only
// told to free their space, since to rewrite a table it would lock every run out.
func (s *Store) Scrub(ctx context.Context) error {
	if err := s.db.scrub(ctx); err != nil {
		return failure(err)
	}
	return nil
}

func (f *sqliteFile) scrub(ctx context.Context) error { return ScrubFile(ctx, f.path) }

func (p *postgresServer) scrub(ctx context.Context) error {
	const withContent = `runs, sessions, entries, artifacts, plans, handoff_plans, steps, calls, notes, changes, events,
		questions, jobs, effects, children, inbox, live_text`
	_, err := p.pool.Exec(ctx, `VACUUM `+withContent, pgx.QueryExecModeSimpleProtocol)
	return err
}

// ScrubFile rewrites a SQLite database, which may be in use, and empties its write-ahead log. Writers wait meanwhile.
func ScrubFile(ctx context.Context, path string) error {
	db, err := sql.Open("sqlite", fmt.Sprintf("%s?mode=rw&_pragma=busy_timeout(%d)", sqliteURI(path), scrubPatience.Milliseconds()))
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, `VACUUM`); err != nil {
		return err
	}
	// A checkpoint does not wait for another one.
	empty := func() (busy int, err error) {
		err = db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, new(int), new(int))
		if err == nil && busy != 0 {
			err = fmt.Errorf("the write-ahead log of %s stays in use", path)
		}
		return busy, err
	}
	_, err = backoff.Retry(ctx, empty, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)), backoff.WithMaxElapsedTime(scrubPatience))
	return err
}
