package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/reckon/reckon/agent"
)

// ErrUnavailable wraps every failure of the database that may pass. The transaction may or may not
// have committed.
var ErrUnavailable = errors.New("the store is unavailable")

// ErrMissing means that the store lacks a record that another one refers to.
var ErrMissing = errors.New("a record is missing")

// failure tells an outage, which a run waits out, from a refusal that would come again for ever.
func failure(err error) error {
	if permanent(err) {
		return agent.Errorf(agent.CodeInternal, "the store refuses a statement, and trying again would not help: %v", err)
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// permanent leaves out what an operator mends in place, such as a full disk, a changed password
// or a standby that is yet to be promoted.
func permanent(err error) bool {
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return false
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Bad data, a broken constraint, a missing table or right, a limit, and corruption.
		classes := []string{"22", "23", "42", "54"}
		return slices.Contains(classes, refusal.Code[:min(2, len(refusal.Code))]) || refusal.Code == "XX001" || refusal.Code == "XX002"
	}
	if refusal, ok := errors.AsType[*sqlite.Error](err); ok {
		if refusal.Code() == sqlite3.SQLITE_CONSTRAINT_TRIGGER {
			return false // the schema has no triggers, so this one is an operator's
		}
		const primary = 0xff
		codes := []int{sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_NOTADB}
		return slices.Contains(codes, refusal.Code()&primary)
	}
	return false
}
