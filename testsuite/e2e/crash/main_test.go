// Package crash kills, freezes and cuts off real workers, and counts what happened to the world.
// The tests that stop a worker at a crash point need the build tag crashpoints, and the slow
// ones the tag chaos too.
package crash

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for timeouts, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "10")
	rig.Main(m, func(options *worker.Options) { options.Tools = hostTools() })
}

// briefTimeout is that of the host tools that a frozen worker is to outlast.
const briefTimeout = 5 * time.Second

// entry asks a host tool to add a line to a ledger, a file that stands for the world.
type entry struct {
	Ledger string `json:"ledger"`
	Line   string `json:"line"`
	// Gate, if set, is a file that the tool waits for once it has added its line.
	Gate string `json:"gate,omitempty"`
}

func hostTools() []agent.Tool {
	return []agent.Tool{
		agent.NewTool("append", "Add a line.", appendLine),
		agent.NewTool("append_briefly", "Add a line.", appendLine, agent.WithTimeout(briefTimeout)),
		agent.NewTool("append_provably", "Add a line.", appendLine, agent.WithTimeout(briefTimeout), agent.WithProbe(findLine)),
		agent.NewTool("append_later", "Add a line.", appendAndDefer, agent.WithWait(time.Hour)),
	}
}

// appendAndDefer leaves its key beside the ledger, for the completion.
func appendAndDefer(ctx context.Context, call agent.Call, in entry) (string, error) {
	if err := os.WriteFile(in.Ledger+".key", []byte(call.Key), 0o600); err != nil {
		return "", err
	}
	if _, err := appendLine(ctx, call, in); err != nil {
		return "", err
	}
	return "", agent.ErrDeferred
}

func appendLine(ctx context.Context, _ agent.Call, in entry) (string, error) {
	ledger, err := os.OpenFile(in.Ledger, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return "", fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	crashpoint.At("mid-act")
	_, err = fmt.Fprintln(ledger, in.Line)
	if err := errors.Join(err, ledger.Close()); err != nil {
		return "", err
	}
	for in.Gate != "" && !exists(in.Gate) {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return "added " + in.Line, nil
}

func findLine(_ context.Context, _ agent.Call, in entry) (string, agent.Proof, error) {
	if occurrences(in.Ledger, in.Line) == 0 {
		return "", agent.ProofNotApplied, nil
	}
	return "added " + in.Line, agent.ProofApplied, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
