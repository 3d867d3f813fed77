//go:build interop

package store

import (
	"crypto/rand"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reckon/reckon/internal/fake/expect"
)

func TestDurabilityIsReadByARoleWithoutPrivileges(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	at, err := url.Parse(location(t))
	expect.NoError(t, err)
	admin, err := pgx.Connect(ctx, at.String())
	expect.NoError(t, err)
	defer admin.Close(ctx)
	run := func(statement string) {
		t.Helper()
		_, err := admin.Exec(ctx, statement)
		expect.NoError(t, err)
	}
	role := "plain_" + strings.ToLower(rand.Text())
	run("CREATE ROLE " + role + " LOGIN PASSWORD 'plain'")
	run("GRANT CREATE ON SCHEMA public TO " + role)
	run("ALTER ROLE " + role + " SET synchronous_commit = local")
	plain := *at
	plain.User = url.UserPassword(role, "plain")
	s := open(t, plain.String())

	// .ci/with-postgres turns fsync off.
	want := &Durability{FullPageWrites: true, SynchronousCommit: "local"}
	compare := func() {
		t.Helper()
		got, err := s.Durability(ctx)
		expect.NoError(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
	compare()

	replica, err := pgconn.Connect(ctx, at.String()+"&replication=true")
	expect.NoError(t, err)
	defer replica.Close(ctx)
	want.Replicas = 1
	compare()

	run("SELECT pg_create_physical_replication_slot('" + role + "', false, true)")
	want.Replicas = 2
	compare()
}
