//go:build interop

package e2b_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/reckon/reckon/internal/fake/e2b"
)

func TestInteropOfficialSDKWorksAndMeetsTheKnownQuirks(t *testing.T) {
	modules := os.Getenv("RECKON_TEST_NODE_MODULES")
	if modules == "" {
		t.Fatal("RECKON_TEST_NODE_MODULES must name a node_modules that holds e2b; run make test-interop")
	}
	server := e2b.Start(t.TempDir())
	defer server.Close()
	cmd := exec.CommandContext(t.Context(), "node", "testdata/sdk.cjs")
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "NODE_PATH=" + modules,
		"E2B_API_KEY=" + e2b.APIKey, "E2B_API_URL=" + server.URL, "E2B_SANDBOX_URL=" + server.URL,
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if made := server.Sandboxes(); len(made) != 2 || len(server.Live()) != 0 {
		t.Errorf("want two sandboxes, both killed: %+v", made)
	}
}
