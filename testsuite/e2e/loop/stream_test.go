package loop

import (
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/testsuite"
)

func TestRateLimitIsWaitedOut(t *testing.T) {
	asked := make(chan time.Time, 10)
	replies := coretest.InOrder(testsuite.Reply{Status: 429, RetryAfter: 2 * time.Second}, testsuite.Say("done"))
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		asked <- time.Now()
		return replies(r)
	})
	result := w.succeed(agent.Request{Prompt: "go", Budget: agent.Budget{MaxUnknownCalls: new(0)}})
	if first, second := <-asked, <-asked; second.Sub(first) < 2*time.Second || result.Usage.ModelCalls != 1 {
		t.Errorf("asked again after %v, with usage %+v", second.Sub(first), result.Usage)
	}
}
