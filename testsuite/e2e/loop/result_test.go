package loop

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/testsuite"
)

func TestResultOverItsLimitIsCutAndKeptWhole(t *testing.T) {
	long := strings.Repeat("é<", 200_000)
	w := setUp(t, testsuite.Script(testsuite.Say(long)))
	run := w.Start(agent.Request{Prompt: "go"})
	result := w.wait(run)
	if encoded, _ := plainjson.Marshal(result); len(encoded) > 256<<10 || !result.Truncated || result.Text == "" || !strings.HasPrefix(long, result.Text) {
		t.Errorf("the result has %d bytes; truncated: %v", len(encoded), result.Truncated)
	}
	if whole := w.artifact(run, result.Artifact); whole != long {
		t.Errorf("the artifact has %d bytes of %d", len(whole), len(long))
	}
}
