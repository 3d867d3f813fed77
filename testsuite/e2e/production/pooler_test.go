//go:build interop

package production

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// startPgBouncer returns the URL of a database through a pooler. In transaction mode that has fewer connections
// than one worker. In session mode each of a worker's keeps one, so it has enough for two workers.
func startPgBouncer(t *testing.T, database, mode string) string {
	direct, err := url.Parse(database)
	expect.NoError(t, err)
	pooled := *direct
	pooled.Host = rig.FreeAddress(t)
	password, _ := direct.User.Password()
	size := map[string]int{"session": 40, "transaction": 4}[mode]

	// It refuses to run as root, and its own user may not be able to enter TMPDIR.
	dir, err := os.MkdirTemp("/tmp", "reckon-pgbouncer.") //nolint:usetesting // as above
	expect.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	expect.NoError(t, os.Chmod(dir, 0o755))
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "users"), fmt.Appendf(nil, "%q %q\n", direct.User.Username(), password), 0o644))
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "ini"), fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s/users
pool_mode = %s
default_pool_size = %d
`, direct.Port(), pooled.Port(), dir, mode, size), 0o644))
	args := []string{filepath.Join(dir, "ini")}
	if os.Geteuid() == 0 {
		args = append(args, "--user", "nobody")
	}
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer"
	}
	rig.Spawn(t, nil, program, args...).Await(t, "process up")
	return pooled.String()
}

func TestInteropRunsGoThroughPgBouncer(t *testing.T) {
	for _, mode := range []string{"session", "transaction"} {
		t.Run(mode, func(t *testing.T) {
			ledger := newLedger(t)
			posts := testsuite.Use("post", posting{Ledger: ledger})
			f := rig.NewFleet(t, rig.Shared(t), testsuite.Script(posts, posts, done))
			f.Config.Store = startPgBouncer(t, rig.Database(t), mode)
			for range 2 {
				f.Config.DataDir = t.TempDir()
				f.Embedded()
			}
			var runs []*client.Run
			for range 20 {
				runs = append(runs, f.Start(agent.Request{Prompt: "post"}))
			}
			for _, run := range runs {
				rig.Result(t, run, agent.Succeeded)
				for _, event := range rig.History(t, f.Temporal, run.ID()) {
					if failure := event.GetActivityTaskFailedEventAttributes(); failure != nil {
						t.Errorf("an activity failed: %v", failure.GetFailure())
					}
				}
			}
			if posted := len(lines(t, ledger)); posted != 2*len(runs) {
				t.Errorf("%d runs posted %d times", len(runs), posted)
			}
		})
	}
}

func TestInteropRoundWithAFileWriteTakesFewTrips(t *testing.T) {
	const rounds = 30
	database, trips := rig.CountTrips(t, rig.Database(t))
	var counts, taken []int64
	h := rig.InProcess(t, func(r testsuite.ModelRequest) testsuite.Reply {
		counts = append(counts, trips.Load())
		if r.Turn() == rounds {
			return done
		}
		return testsuite.Use("write_file", fmt.Sprintf(`{"path": "note", "content": "%d"}`, r.Turn()))
	}, worker.Options{Config: worker.Config{Store: database}})
	rig.Result(t, h.Start(agent.Request{Prompt: "write", Workspace: &agent.Workspace{}}), agent.Succeeded)

	// The least leaves out the sweep, and each connection's first use of a statement.
	for i := range rounds {
		taken = append(taken, counts[i+1]-counts[i])
	}
	if least := slices.Min(taken); least > 20 {
		t.Errorf("the rounds took %v trips", taken)
	}
}
