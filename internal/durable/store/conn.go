package store

import (
	"context"
)

// database is SQLite or PostgreSQL.
type database interface {
	begin(ctx context.Context, kind txKind) (conn, error)
	ping(ctx context.Context) error
	scrub(ctx context.Context) error
	close()
}

type txKind int

const (
	writing txKind = iota
	// urgent writes, and does not queue behind the other transactions of this process.
	urgent
	reading
	// peeking reads with one consistent view for each trip, and so needs no trip to end.
	peeking
)

// conn is one transaction's way to the database.
type conn interface {
	// send runs statements in order, and with last set then commits. It takes one round trip.
	send(ctx context.Context, statements []statement, last bool) error
	// end rolls back what has not been committed.
	end(ctx context.Context)
	// distant reports whether a trip costs enough for statements to be saved up.
	distant() bool
}

type statement struct {
	query string
	args  []any
	// eachRow is nil if the statement's rows are of no interest.
	eachRow func(scan func(...any) error) error
}

// cursor is what the two drivers' rows have in common.
type cursor interface {
	Next() bool
	Scan(...any) error
}

func (s statement) read(rows cursor) error {
	for rows.Next() {
		if err := s.eachRow(rows.Scan); err != nil {
			return err
		}
	}
	return nil
}
