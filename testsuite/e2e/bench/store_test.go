//go:build interop

package bench

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// fleetRecords fills a store with $1 runs, of which $2 are live. They belong to ten tenants and a hundred
// other hosts, and are spread over thirty days. Each has a session, an effect and a charge. Each live one
// holds a workspace, and waits for a person: on an approval or on its effect, in turn.
var fleetRecords = []string{
	`CREATE TABLE fleet AS SELECT n, 'run-' || n AS key, 'tenant-' || n % 10 AS tenant, 'host-' || n % 100 AS host, (n <= $2)::int AS live,
		(extract(epoch FROM now()) * 1000)::bigint - (n::bigint * 2654435761) % (30 * 86400000::bigint) AS began
		FROM generate_series(1, $1) n`,
	`INSERT INTO sessions (id, tenant, body) SELECT key, tenant, json_build_object('id', key, 'owner', key) FROM fleet`,
	`INSERT INTO runs (run_key, run_id, session_id, tenant, host, lease, live, started, ended, outcome, body)
		SELECT key, key, key, tenant, host, '/work/' || key, live, began, began * (1 - live), CASE live WHEN 0 THEN 'succeeded' ELSE '' END,
			json_build_object('key', key, 'id', key, 'session', key, 'host', host, 'ended', CASE live WHEN 0 THEN now() END)
		FROM fleet`,
	`INSERT INTO leases (host, dir_hash, held, run_key) SELECT host, md5(key || held), held, key FROM fleet, generate_series(0, 1) held WHERE live = 1`,
	`INSERT INTO effects (id, call_id, run_key, session_id, tool, kind, host, started, moved, doubted, state, body)
		SELECT key, key, key, key, 'refund', 'tool', host, began, began, began * live * (1 - n % 2),
			CASE WHEN live = 1 AND n % 2 = 0 THEN 'in_doubt' ELSE 'settled' END,
			json_build_object('id', key, 'run_key', key, 'session', key, 'host', host)
		FROM fleet`,
	`INSERT INTO questions (id, run_key, tool, asked, waiting, body) SELECT key, key, 'refund', began, live, '{}' FROM fleet WHERE n % 2 = 1`,
	`INSERT INTO usage SELECT key, 1, tenant, began, 'model', 1000, 100, 0, 0, 0, 1000000, 1, 0, 0, 1, 0 FROM fleet`,
	`INSERT INTO daily_usage SELECT tenant, began - began % 86400000, 'model', n / 10 % 8,
		1000 * count(*), 100 * count(*), 0, 0, 0, 1000000 * count(*), count(*), 0, 0, count(*), 0 FROM fleet GROUP BY 1, 2, 3, 4`,
	`DROP TABLE fleet`,
	`VACUUM ANALYZE`,
}

// amongRuns returns a worker on a new PostgreSQL database that has so many runs.
func amongRuns(b *testing.B, all, live int) *coretest.Worker {
	database := rig.Database(b)
	execute := func(statement string) {
		db, err := sql.Open("pgx", database)
		if err == nil {
			defer db.Close()
			_, err = db.ExecContext(b.Context(), statement)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	settings := config.Config{Store: database, MaxRunsPerTenant: 100_000}
	w := coretest.NewWorker(b, testsuite.Script(testsuite.Say("done")), engine.Options{Config: settings})
	sizes := strings.NewReplacer("$1", fmt.Sprint(all), "$2", fmt.Sprint(live))
	for _, statement := range fleetRecords {
		execute(sizes.Replace(statement))
	}
	return w
}

// storeWork is what must not get slower as the store grows. Each returns how long it took.
func storeWork(b *testing.B, w *coretest.Worker) map[string]func() time.Duration {
	timed := func(do func()) time.Duration {
		began := time.Now()
		do()
		return time.Since(began)
	}
	sweeper := w.Engine.NewSweeper()
	return map[string]func() time.Duration{
		"admission": func() time.Duration {
			request := w.InWorkspace("work")
			request.Scope.Tenant = "tenant-0"
			var r *coretest.Run
			took := timed(func() { r = w.Start(request) })
			r.End(agent.Succeeded)
			return took
		},
		"pending": func() time.Duration {
			const page = 50
			return timed(func() {
				w.Read(func(tx *store.Tx) {
					if waits := tx.Waits(page); len(waits) != page {
						b.Errorf("%d things wait", len(waits))
					}
				})
			})
		},
		"usage": func() time.Duration {
			return timed(func() {
				page, err := w.Engine.Admin.SumUsage(b.Context(), w.Operator(), wire.UsageInput{Filter: agent.UsageFilter{Tenant: "tenant-1", By: "day"}})
				if err != nil || len(page.Items) < 25 {
					b.Errorf("the usage has %d days: %v", len(page.Items), err)
				}
			})
		},
		"sweep": func() time.Duration { return timed(func() { w.Check(sweeper.Sweep(b.Context(), true)) }) },
	}
}

func BenchmarkStoreOfAMillionRuns(b *testing.B) {
	const warmUp, laps = 10, 100
	small := storeWork(b, amongRuns(b, 1000, 100))
	large := storeWork(b, amongRuns(b, 1_010_000, 10_000))
	for name := range small {
		var few, many []time.Duration
		for range warmUp + laps {
			few = append(few, small[name]())
			many = append(many, large[name]())
		}
		middle := func(times []time.Duration) float64 {
			return slices.Sorted(slices.Values(times[warmUp:]))[laps/2].Seconds()
		}
		b.ReportMetric(1000*middle(many), name+"-ms")
		ratio := middle(many) / middle(few)
		b.ReportMetric(ratio, name+"-ratio")
		if ratio > 2 {
			b.Errorf("%s takes %.1f times as long in the large store", name, ratio)
		}
	}
}
