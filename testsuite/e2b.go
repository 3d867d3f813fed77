package testsuite

import (
	"testing"

	"github.com/reckon/reckon/internal/fake/e2b"
)

type (
	// E2B is a stand-in for the E2B service. It runs real processes on this host with no
	// isolation, each sandbox in a home directory of its own.
	//
	// Sandboxes returns all that were ever created, and Live those still running or paused.
	// The fault switches are DropCreateReplies, LoseCreateOutcomes, RefuseCreates, HoldCreate,
	// DelayListing, FailKills, CutStreams, FailSandboxRequests and Expire.
	E2B = e2b.Server
	// E2BSandbox is one of its sandboxes. State is "running", "paused", "killed" or "expired".
	E2BSandbox = e2b.Sandbox
)

// E2BKey is the API key that [E2B] accepts.
const E2BKey = e2b.APIKey

// NewE2B starts an [E2B] that ends, with all its processes, when the test does. Its URL is the
// value for both E2B_API_URL and E2B_SANDBOX_URL.
func NewE2B(t testing.TB) *E2B {
	server := e2b.Start(t.TempDir())
	t.Cleanup(server.Close)
	return server
}
