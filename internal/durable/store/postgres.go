package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

const (
	postgresConnections = 16
	// idleSetting ends the transaction of a worker that has frozen or dropped off the network, which
	// would keep its locks. It is set in each transaction, since a pooler refuses it at the start.
	idleSetting = "idle_in_transaction_session_timeout"
)

// postgresServer keeps nothing in a session but prepared statements, and behind a pooler not even those.
type postgresServer struct {
	pool *pgxpool.Pool
	// reserve has one more connection, for urgent transactions.
	reserve   *pgxpool.Pool
	idleLimit string
}

func (s *Store) openPostgres(ctx context.Context, dsn string) error {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return err
	}
	if !strings.Contains(dsn, "pool_max_conns=") {
		config.MaxConns = postgresConnections
	}
	// By default each pause of a second, such as any model call, would cost a trip.
	config.ShouldPing = func(_ context.Context, about pgxpool.ShouldPingParams) bool { return about.IdleDuration > time.Minute }
	each := config.ConnConfig
	each.ConnectTimeout = cmp.Or(each.ConnectTimeout, 10*time.Second)
	server := &postgresServer{idleLimit: cmp.Or(each.RuntimeParams[idleSetting], "30s")}
	delete(each.RuntimeParams, idleSetting)

	first, err := pgx.ConnectConfig(ctx, each)
	if err != nil {
		return err
	}
	defer first.Close(ctx)
	pooled, err := isPooled(ctx, first)
	if err != nil {
		return err
	}
	if pooled && each.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		each.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	if server.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return err
	}
	single := config.Copy()
	single.MaxConns = 1
	single.MinConns = 0
	single.MinIdleConns = 0
	if server.reserve, err = pgxpool.NewWithConfig(ctx, single); err != nil {
		server.pool.Close()
		return err
	}
	s.db = server

	if err := lockMigrations(ctx, first); err != nil {
		return err
	}
	db := stdlib.OpenDB(*each)
	defer db.Close()
	err = s.migrate(ctx, goose.DialectPostgres, db)
	_, unlocked := first.PgConn().Exec(ctx, "ROLLBACK").ReadAll()
	return cmp.Or(err, unlocked)
}

// isPooled reports whether a pooler is in between. One makes up the process id that it greets with.
func isPooled(ctx context.Context, c *pgx.Conn) (bool, error) {
	var process uint32
	err := c.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol).Scan(&process)
	return process != c.PgConn().PID(), err
}

// lockMigrations leaves a transaction open that has the lock. It holds none while it waits, or
// workers that start together could use up a pooler's connections.
func lockMigrations(ctx context.Context, c *pgx.Conn) error {
	try := fmt.Sprintf(`BEGIN; SET LOCAL %s = 0; SELECT pg_try_advisory_xact_lock(%d)`, idleSetting, lock.DefaultLockID)
	for {
		results, err := c.PgConn().Exec(ctx, try).ReadAll()
		if err != nil || string(results[len(results)-1].Rows[0][0]) == "t" {
			return err
		}
		if _, err := c.PgConn().Exec(ctx, "ROLLBACK").ReadAll(); err != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (p *postgresServer) begin(ctx context.Context, kind txKind) (conn, error) {
	pool := p.pool
	if kind == urgent {
		pool = p.reserve
	}
	acquired, err := pool.Acquire(ctx)
	return &postgresConn{server: p, conn: acquired, kind: kind}, err
}

func (p *postgresServer) ping(ctx context.Context) error { return p.pool.Ping(ctx) }

func (p *postgresServer) close() {
	p.pool.Close()
	p.reserve.Close()
}

type postgresConn struct {
	server *postgresServer
	conn   *pgxpool.Conn
	kind   txKind
}

func (*postgresConn) distant() bool { return true }

func (c *postgresConn) begun() bool { return c.conn.Conn().PgConn().TxStatus() != 'I' }

func (c *postgresConn) send(ctx context.Context, statements []statement, last bool) error {
	if len(statements) == 0 && !c.begun() {
		return nil
	}
	last = last || c.kind == peeking
	batch := new(pgx.Batch)
	if !c.begun() {
		c.queueBegin(batch, last)
	}
	for _, s := range statements {
		queued := batch.Queue(s.query, s.args...)
		if s.eachRow != nil {
			queued.Query(func(rows pgx.Rows) error { return cmp.Or(s.read(rows), rows.Err()) })
		}
	}
	if last {
		batch.Queue("COMMIT")
	}
	err := c.conn.SendBatch(ctx, batch).Close()
	if err != nil && ctx.Err() == nil && c.conn.Conn().IsClosed() {
		c.server.pool.Reset() // the others are likely to be broken too
	}
	return err
}

func (c *postgresConn) queueBegin(batch *pgx.Batch, last bool) {
	if c.kind == writing || c.kind == urgent {
		// Whatever the server's default, a read after [Tx.Lock] must see the last holder's writes.
		batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	} else {
		batch.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	}
	if !last {
		batch.Queue(`SELECT set_config('`+idleSetting+`', $1, true)`, c.server.idleLimit)
	}
}

func (c *postgresConn) end(ctx context.Context) {
	if c.begun() {
		_, _ = c.conn.Exec(ctx, "ROLLBACK") // if this fails, the pool closes the connection
	}
	c.conn.Release()
}
