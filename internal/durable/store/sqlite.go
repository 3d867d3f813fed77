package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
)

// sqliteFile has one connection that writes, and several that read.
type sqliteFile struct {
	path           string
	writer, reader *sqlitePool
	// A file has no server that starts. In place of that, opening names the time since the file was
	// last out of use, and every process that has it open shares the lock inUse.
	opening string
	inUse   *flock.Flock
}

func sqliteURI(path string) string { return "file:" + (&url.URL{Path: path}).EscapedPath() }

// sqliteDSN keeps temporary data in memory. Otherwise each upsert would map and unmap 64 KiB for its journal.
func sqliteDSN(path string) string {
	return sqliteURI(path) +
		"?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=fullfsync(on)&_pragma=temp_store(memory)"
}

func (s *Store) openSQLite(ctx context.Context, path string) error {
	writer, err := openSQLitePool(path, 1)
	if err != nil {
		return err
	}
	reader, err := openSQLitePool(path, 4)
	if err != nil {
		return errors.Join(err, writer.db.Close())
	}
	file := &sqliteFile{path: path, writer: writer, reader: reader}
	s.db = file
	migrating := flock.New(path + ".lock")
	if err := migrating.Lock(); err != nil {
		return err
	}
	defer migrating.Close()
	if err := file.joinOpening(path + ".open"); err != nil {
		return err
	}
	s.opening = file.opening
	return s.migrate(ctx, goose.DialectSQLite3, writer.db)
}

// joinOpening begins a new opening if no other process has the store open. Callers take turns.
func (f *sqliteFile) joinOpening(path string) error {
	f.inUse = flock.New(path)
	first, err := f.inUse.TryLock()
	if err != nil {
		return err
	}
	if first {
		if err := errors.Join(os.WriteFile(path, []byte(rand.Text()), 0o600), f.inUse.Unlock()); err != nil {
			return err
		}
	}
	if err := f.inUse.RLock(); err != nil {
		return err
	}
	opening, err := os.ReadFile(path)
	f.opening = string(opening)
	return err
}

func (f *sqliteFile) begin(ctx context.Context, kind txKind) (conn, error) {
	if kind == writing || kind == urgent {
		return f.writer.begin(ctx, kind, "BEGIN IMMEDIATE")
	}
	return f.reader.begin(ctx, kind, "BEGIN")
}

func (f *sqliteFile) ping(ctx context.Context) error {
	c, err := f.begin(ctx, reading)
	if err == nil {
		c.end(ctx)
	}
	return err
}

func (f *sqliteFile) close() {
	f.reader.close()
	f.writer.close()
	if f.inUse != nil {
		_ = f.inUse.Close()
	}
}

// sqlitePool keeps each connection with its prepared statements, and lends them in the order of asking.
// That of database/sql picks among waiters at random, so that under load some would wait for long.
type sqlitePool struct {
	db   *sql.DB
	idle chan *sqliteConn
	// ahead has no buffer. It hands a connection to an urgent transaction, if one is waiting.
	ahead  chan *sqliteConn
	closed atomic.Bool
}

func openSQLitePool(path string, size int) (*sqlitePool, error) {
	db, err := sql.Open("sqlite", sqliteDSN(path)+"&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	pool := &sqlitePool{db: db, idle: make(chan *sqliteConn, size), ahead: make(chan *sqliteConn)}
	for range size {
		pool.idle <- &sqliteConn{pool: pool}
	}
	return pool, nil
}

func (p *sqlitePool) begin(ctx context.Context, kind txKind, how string) (conn, error) {
	var ahead <-chan *sqliteConn
	if kind == urgent {
		ahead = p.ahead
	}
	var c *sqliteConn
	select {
	case c = <-ahead:
	case c = <-p.idle:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := c.send(ctx, []statement{{query: how}}, false); err != nil {
		c.end(ctx)
		return nil, err
	}
	c.open = true
	return c, nil
}

// close leaves a connection that is in use to be closed when its transaction ends.
func (p *sqlitePool) close() {
	p.closed.Store(true)
	_ = p.db.Close()
	for range cap(p.idle) {
		select {
		case c := <-p.idle:
			c.end(context.Background())
		default:
		}
	}
}

type sqliteConn struct {
	pool *sqlitePool
	// conn is nil until it is first needed.
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
	open     bool
}

func (*sqliteConn) distant() bool { return false }

func (c *sqliteConn) send(ctx context.Context, statements []statement, last bool) error {
	for _, s := range statements {
		if err := c.run(ctx, s); err != nil {
			return err
		}
	}
	if !last {
		return nil
	}
	err := c.run(ctx, statement{query: "COMMIT"})
	c.open = err != nil
	return err
}

// run is not interrupted, since the means for that would cost more than most statements.
func (c *sqliteConn) run(ctx context.Context, s statement) error {
	if c.pool.closed.Load() {
		return sql.ErrConnDone
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	prepared, err := c.prepare(ctx, s.query)
	if err != nil {
		return err
	}
	if s.eachRow == nil {
		_, err := prepared.ExecContext(ctx, s.args...)
		return err
	}
	rows, err := prepared.QueryContext(ctx, s.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return cmp.Or(s.read(rows), rows.Err())
}

func (c *sqliteConn) prepare(ctx context.Context, query string) (_ *sql.Stmt, err error) {
	if prepared, known := c.prepared[query]; known {
		return prepared, nil
	}
	if c.conn == nil {
		if c.conn, err = c.pool.db.Conn(ctx); err != nil {
			return nil, err
		}
		c.prepared = map[string]*sql.Stmt{}
	}
	prepared, err := c.conn.PrepareContext(ctx, query)
	if err == nil {
		c.prepared[query] = prepared
	}
	return prepared, err
}

func (c *sqliteConn) end(ctx context.Context) {
	if c.open {
		// It fails only if SQLite has rolled back by itself, as it does when the disk is full.
		_, _ = c.conn.ExecContext(context.WithoutCancel(ctx), "ROLLBACK")
		c.open = false
	}
	if c.pool.closed.Load() && c.conn != nil {
		for _, prepared := range c.prepared {
			_ = prepared.Close()
		}
		_ = c.conn.Close()
		c.conn = nil
		c.prepared = nil
	}
	select {
	case c.pool.ahead <- c:
	default:
		c.pool.idle <- c
	}
}
