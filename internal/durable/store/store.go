// Package store keeps what must outlive a worker: transcripts, the effect journal, artifacts,
// events and usage. The same SQL runs on SQLite and on PostgreSQL.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/reckon/reckon/internal/system/bell"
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

	db       database
	postgres bool
	// opening is that of a SQLite file.
	opening string
	// news rings with a run's key when this process has committed events of that run's.
	news bell.Bell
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

func (s *Store) migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithDisableGlobalRegistry(true), goose.WithGoMigrations(s.backfill()))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

func (s *Store) identify(tx *Tx) error {
	tx.exec(`INSERT INTO meta (name, value) VALUES ('id', $1) ON CONFLICT DO NOTHING`, strings.ToLower(rand.Text()[:12]))
	s.ID = scalar[string](tx, `SELECT value FROM meta WHERE name = 'id'`)
	if needs := scalar[int](tx, `SELECT CAST(value AS INTEGER) FROM meta WHERE name = 'needs_format'`); needs > format {
		return fmt.Errorf("it needs format %d, and this release knows %d; upgrade reckon", needs, format)
	}
	return nil
}

// Close releases the store's connections.
func (s *Store) Close() {
	if s.db != nil {
		s.db.close()
	}
}

// Ping reports whether the store answers.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.db.ping(ctx)
}
