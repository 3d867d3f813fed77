// Package production tests what an operator relies on: several hosts, outages, tenants,
// encryption, telemetry and upgrades.
package production

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // the tests wait for timeouts, not for the CPU
	rig.Main(m, func(options *worker.Options) { options.Tools = []agent.Tool{post} })
}

type posting struct {
	Ledger string `json:"ledger"`
	// Hold names a file. The call does not return while it exists.
	Hold    string `json:"hold,omitempty"`
	Unclear bool   `json:"unclear,omitempty"`
}

// post is an effect without a probe. It adds the run's id to a ledger, however often it is called.
var post = agent.NewTool("post", "Post to a ledger.", func(ctx context.Context, call agent.Call, in posting) (string, error) {
	file, err := os.OpenFile(in.Ledger, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err := file.WriteString(call.RunID + "\n"); err != nil {
		return "", err
	}
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if _, err := os.Stat(in.Hold); err != nil {
			break
		}
	}
	if in.Unclear {
		return "", errors.New("the connection was reset")
	}
	return "posted", ctx.Err()
})

func newLedger(t *testing.T) string { return filepath.Join(t.TempDir(), "ledger") }

func lines(t *testing.T, path string) []string { return strings.Fields(rig.ReadFile(t, path)) }

// newHold returns a file for [posting.Hold].
func newHold(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "hold")
	rig.WriteFile(t, path, "")
	return path
}

// newGate returns a channel for [testsuite.Reply.Hold].
func newGate() (gate chan struct{}, open func()) {
	gate = make(chan struct{})
	return gate, sync.OnceFunc(func() { close(gate) })
}

func held(reply testsuite.Reply, gate chan struct{}) testsuite.Reply {
	reply.Hold = gate
	return reply
}

// byPrompt gives each prompt its own script.
func byPrompt(scripts map[string][]testsuite.Reply) func(testsuite.ModelRequest) testsuite.Reply {
	return func(r testsuite.ModelRequest) testsuite.Reply { return testsuite.Script(scripts[r.Prompt()]...)(r) }
}

var (
	done     = testsuite.Say("done")
	question = testsuite.Use("ask_user", `{"question": "Go on?"}`)
)

func asking(prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Tools: agent.ToolSet{Only: []string{"ask_user"}}}
}

func applied(p agent.Pending) agent.Reconciliation {
	return agent.Reconciliation{ID: p.ID, Digest: p.Digest, Verdict: agent.VerdictApplied, Evidence: "it is in the ledger", EffectsStopped: true}
}

func code(err error) agent.Code {
	if refusal, ok := errors.AsType[*agent.Error](err); ok {
		return refusal.Code
	}
	return ""
}

// newStore names an empty store for hosts to share. The interop tag makes it PostgreSQL.
var newStore = func(t *testing.T) string { return filepath.Join(t.TempDir(), "store.db") }

// database opens a store behind its workers' backs.
func database(t *testing.T, location string) *sql.DB {
	t.Helper()
	driver := "pgx"
	if !strings.Contains(location, "://") {
		driver, location = "sqlite", "file:"+location+"?_pragma=busy_timeout(60000)"
	}
	db, err := sql.Open(driver, location)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func count(t *testing.T, db *sql.DB, query string) (n int) {
	t.Helper()
	expect.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&n))
	return n
}
