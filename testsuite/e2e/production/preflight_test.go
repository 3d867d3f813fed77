package production

import (
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func wantUntouched(t *testing.T, result agent.Result, want agent.Code) {
	t.Helper()
	if result.Error.Code != want || result.SideEffects != agent.EffectsNone || result.Usage.ModelCalls > 0 {
		t.Errorf("the run ended with %v, side effects %s and %d model calls; want %s", result.Error, result.SideEffects, result.Usage.ModelCalls, want)
	}
}

func TestRunWhoseHostIsAwayInPreflightKeepsItsDeadline(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	c := newCluster(t, testsuite.Script(write, done))
	away := c.host("away")
	away.Kill()
	c.host("other")
	run := c.Start(agent.Request{
		Prompt: "write", Workspace: &agent.Workspace{Host: away.Host}, Budget: agent.Budget{Deadline: time.Now().Add(5 * time.Second)},
	})
	wantUntouched(t, rig.Result(t, run, agent.Failed), agent.CodeBudgetExceeded)
}

// The store has no record of such a run, so a retirement that another run brings about cannot tell it.
func TestRunWhoseHostIsAwayInPreflightNoticesItsRetirement(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	c := newCluster(t, testsuite.Script(question))
	away := c.host("away")
	request := asking("ask")
	request.Workspace = &agent.Workspace{Host: away.Host}
	admitted := c.Start(request)
	rig.State(t, admitted, agent.StateNeedsApproval)
	away.Kill()
	c.host("other")
	run := c.Start(request)
	rig.State(t, run, agent.StateWaitingForHost)

	expect.NoError(t, c.Temporal.SignalWorkflow(t.Context(), admitted.ID(), "", "host_lost", agent.HostLoss{Host: away.Host, Evidence: "its disk is gone"}))
	wantUntouched(t, rig.Result(t, run, agent.Failed), agent.CodeHostLost)
}
