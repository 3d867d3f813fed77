//go:build linux && live

package conformance

import (
	"os"
	"testing"
	"time"

	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/internal/workspace/job"
)

// TestLiveE2BWorkspace spends a few minutes of sandbox time on the account of $E2B_API_KEY.
func TestLiveE2BWorkspace(t *testing.T) {
	if os.Getenv("E2B_API_KEY") == "" {
		t.Skip("set E2B_API_KEY to try hosted E2B")
	}
	provider, err := e2b.New(e2b.Config{Template: os.Getenv("RECKON_TEST_E2B_TEMPLATE")})
	if err != nil {
		t.Fatal(err)
	}
	testTools(t, func(t *testing.T) (workspace.Files, job.Runner) {
		opened := openSandbox(t, provider, 5*time.Minute)
		return opened, opened
	})
}
