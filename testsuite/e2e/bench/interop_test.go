//go:build interop

package bench

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/testsuite/internal/rig"
)

func BenchmarkRunsAtOnceOnPostgreSQL(b *testing.B) { measureThroughput(b, rig.Database) }

// BenchmarkRoundOnAStockServer uses the Temporal CLI's server, with no setting changed.
func BenchmarkRoundOnAStockServer(b *testing.B) {
	server := &rig.Server{Address: rig.FreeAddress(b)}
	host, port, _ := net.SplitHostPort(server.Address)
	server.Process = rig.Spawn(b, nil, cmp.Or(os.Getenv("RECKON_TEST_TEMPORAL"), "temporal"),
		"server", "start-dev", "--headless", "--ip", host, "--port", port, "--db-filename", filepath.Join(b.TempDir(), "temporal.db"))
	server.Await(b, `Server: `)
	for _, c := range [][2]string{{"effect", "act"}, {"workspace", writeFile}} {
		b.Run(c[0], func(b *testing.B) { measureRounds(b, server, job{Tool: c[1], Rounds: 30}, 3) })
	}
}

// BenchmarkTripsInARound counts all of the worker's, its sweep's and its beats' too.
func BenchmarkTripsInARound(b *testing.B) {
	for _, c := range [][2]string{{"effect", "act"}, {"workspace", writeFile}} {
		b.Run(c[0], func(b *testing.B) {
			j := job{Tool: c[1], Rounds: 100}
			database, trips := rig.CountTrips(b, rig.Database(b))
			_, _, reckon := contenders(b, rig.Shared(b), database, j, func(int) {})
			reckon()
			before := trips.Load()
			reckon()
			b.ReportMetric(float64(trips.Load()-before)/float64(j.Rounds), "trips/round")
		})
	}
}
