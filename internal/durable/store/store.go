// Package store keeps what must outlive a worker: transcripts, the effect journal, artifacts,
// events and usage. The same SQL runs on SQLite and on PostgreSQL.
package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	_ "modernc.org/sqlite" // the driver "sqlite"
)

// format is the newest store format that this release understands. A store refuses an older
// release once a migration has raised its "needs_format".
const format = 2

// openPatience is long, since another worker may be migrating the store.
const openPatience = time.Hour

//go:embed migrations/*.sql
var migrations embed.FS

// Store is an open database.
type Store struct {
	// ID tells this store from any other. A run pins it.
	ID string
	// Clock is nil for the real one. A test that skips time sets it before the store is used.
	Clock func() time.Time

	writer, reader *sql.DB
	postgres       bool
	statements     sync.Map // statementKey to *sql.Stmt
	// A SQLite file has no server that starts. In place of that, opening names the time since the
	// file was last out of use, and every process that has it open shares the lock inUse.
	opening string
	inUse   *flock.Flock
}

// Open opens a postgres:// URL or a SQLite file, and brings its schema up to date. Any number
// of workers may do so at once.
func Open(ctx context.Context, location string) (*Store, error) {
	s := &Store{postgres: strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")}
	open := s.openSQLite
	if s.postgres {
		open = s.openPostgres
	} else if scheme, _, ok := strings.Cut(location, "://"); ok {
		return nil, fmt.Errorf("the store is a postgres:// URL or the path of a SQLite file, and not %s://", scheme)
	}
	ctx, cancel := context.WithTimeout(ctx, openPatience)
	defer cancel()
	err := open(ctx, location)
	if err == nil {
		err = s.Write(ctx, s.identify)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("open the store: %w", err)
	}
	return s, nil
}

func sqliteDSN(path string) string {
	return (&url.URL{Scheme: "file", Opaque: (&url.URL{Path: path}).EscapedPath()}).String() +
		"?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=fullfsync(on)"
}

func (s *Store) openSQLite(ctx context.Context, path string) (err error) {
	dsn := sqliteDSN(path)
	if s.writer, err = sql.Open("sqlite", dsn+"&_txlock=immediate"); err != nil {
		return err
	}
	if s.reader, err = sql.Open("sqlite", dsn); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	s.reader.SetMaxOpenConns(4)
	s.reader.SetMaxIdleConns(4)
	migrating := flock.New(path + ".lock")
	if err := migrating.Lock(); err != nil {
		return err
	}
	defer migrating.Close()
	if err := s.joinOpening(path + ".open"); err != nil {
		return err
	}
	return s.migrate(ctx, goose.DialectSQLite3)
}

// joinOpening begins a new opening if no other process has the store open. Callers take turns.
func (s *Store) joinOpening(path string) error {
	s.inUse = flock.New(path)
	first, err := s.inUse.TryLock()
	if err != nil {
		return err
	}
	if first {
		if err := errors.Join(os.WriteFile(path, []byte(rand.Text()), 0o600), s.inUse.Unlock()); err != nil {
			return err
		}
	}
	if err := s.inUse.RLock(); err != nil {
		return err
	}
	opening, err := os.ReadFile(path)
	s.opening = string(opening)
	return err
}

func (s *Store) openPostgres(ctx context.Context, dsn string) error {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	// A worker that freezes or drops off the network inside a transaction must not keep its locks.
	const idle = "idle_in_transaction_session_timeout"
	config.RuntimeParams[idle] = cmp.Or(config.RuntimeParams[idle], "30s")
	s.writer = stdlib.OpenDB(*config)
	s.reader = s.writer
	s.writer.SetMaxOpenConns(16)
	s.writer.SetMaxIdleConns(16)
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, uint64(openPatience.Seconds())))
	if err != nil {
		return err
	}
	return s.migrate(ctx, goose.DialectPostgres, goose.WithSessionLocker(locker))
}

func (s *Store) migrate(ctx context.Context, dialect goose.Dialect, options ...goose.ProviderOption) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	options = append(options, goose.WithDisableGlobalRegistry(true), goose.WithGoMigrations(s.backfill()))
	provider, err := goose.NewProvider(dialect, s.writer, files, options...)
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

func (s *Store) identify(tx *Tx) error {
	tx.exec(`INSERT INTO meta (name, value) VALUES ('id', $1) ON CONFLICT DO NOTHING`, strings.ToLower(rand.Text()[:12]))
	s.ID = scalar[string](tx, `SELECT value FROM meta WHERE name = 'id'`)
	if needs := scalar[int](tx, `SELECT value FROM meta WHERE name = 'needs_format'`); needs > format {
		return fmt.Errorf("it needs format %d, and this release knows %d; upgrade reckon", needs, format)
	}
	return nil
}

// Close releases the store's connections.
func (s *Store) Close() {
	for _, db := range []*sql.DB{s.writer, s.reader} {
		if db != nil {
			_ = db.Close()
		}
	}
	if s.inUse != nil {
		_ = s.inUse.Close()
	}
}

// Ping reports whether the store answers.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.reader.PingContext(ctx)
}
