package rig

import (
	"crypto/rand"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/reckon/reckon/internal/devserver/instance"
)

// Database makes an empty database on the server that .ci/with-postgres started, and returns its URL.
func Database(t testing.TB) string {
	t.Helper()
	server, err := url.Parse(os.Getenv("RECKON_TEST_POSTGRES"))
	if err != nil || server.Host == "" {
		t.Fatal("RECKON_TEST_POSTGRES is not a URL; run this under .ci/with-postgres")
	}
	admin := must(t, func() (*pgx.Conn, error) { return pgx.Connect(t.Context(), server.String()) })
	defer admin.Close(t.Context())
	server.Path = "test_" + strings.ToLower(rand.Text())
	if _, err := admin.Exec(t.Context(), "CREATE DATABASE "+server.Path); err != nil {
		t.Fatal(err)
	}
	return server.String()
}

// CountTrips returns a URL for a database that leads through a proxy, which counts the round trips.
func CountTrips(t testing.TB, database string) (_ string, trips *atomic.Int64) {
	t.Helper()
	direct := must(t, func() (*url.URL, error) { return url.Parse(database) })
	listener := must(t, func() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") })
	t.Cleanup(func() { _ = listener.Close() })
	trips = new(atomic.Int64)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, direct.Host, trips)
		}
	}()
	proxied := *direct
	proxied.Host = listener.Addr().String()
	return proxied.String(), trips
}

// relay counts each message that says that the server is ready for the next query.
func relay(client net.Conn, address string, trips *atomic.Int64) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	messages := pgproto3.NewFrontend(io.TeeReader(server, client), io.Discard)
	for {
		message, err := messages.Receive()
		if err != nil {
			return
		}
		if _, ready := message.(*pgproto3.ReadyForQuery); ready {
			trips.Add(1)
		}
	}
}

// FreeAddress returns one on loopback on which nothing listens.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener := must(t, func() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") })
	defer listener.Close()
	instance.Reserve(listener)
	return listener.Addr().String()
}
