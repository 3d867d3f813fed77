package admin_test

import (
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func closed(r *coretest.Run) wire.ClosedRun { return wire.ClosedRun{Run: r.Name(), Execution: r.Key} }

func TestResultOfATerminatedRunHasWhatItsLiveChildSpentAndLeftOpen(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {delegation}, "help": {testsuite.Use("lose", nil)}})
	r := c.Start(agent.Request{Prompt: "go", Roles: aide})
	open := r.Await(agent.PendingEffect)
	refuses(c, c.admin().ReadResult, closed(r), agent.CodeConflict)

	r.Terminate()
	result := must(c, c.admin().ReadResult, closed(r))
	expect.Equal(t, "outcome", result.Outcome, agent.Unknown)
	expect.Equal(t, "side effects", result.SideEffects, agent.EffectsPossible)
	expect.Equal(t, "model calls", result.Usage.ModelCalls, len(c.Model.Requests()))
	if len(result.Unresolved) != 1 || result.Unresolved[0].ID != open.ID {
		t.Errorf("unresolved: %+v", result.Unresolved)
	}
}

func TestExecutionThatNeverReachedTheStoreDoesNotGetAnEarlierOnesSuccess(t *testing.T) {
	t.Parallel()
	c := newConsole(t, nil)
	r := c.succeed(talk("", "go"))
	expect.Equal(t, "the first execution's", must(c, c.admin().ReadResult, closed(r)).Outcome, agent.Succeeded)

	result := must(c, c.admin().ReadResult, wire.ClosedRun{Run: r.Name(), Execution: "after a reset"})
	expect.Equal(t, "the later one's", result.Outcome, agent.Unknown)
	refused(t, result.Error, agent.CodeTerminated)
}

func TestUnresolvedListHasEndedRunsUntilTheirEffectsAreDecided(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"lose": {testsuite.Use("lose", nil)}})
	listed := func(asker console) map[string]int {
		open := map[string]int{}
		for _, status := range must(asker, c.admin().ListUnresolved, "").Items {
			open[status.RunID] = len(status.Pending)
		}
		return open
	}
	c.succeed(talk("", "clean"))
	stopped, settle := c.leaveOpen(agent.Request{Prompt: "lose", Scope: agent.Scope{Tenant: "a"}})
	parked := c.Start(agent.Request{Prompt: "lose", Scope: agent.Scope{Tenant: "b"}})
	parked.Await(agent.PendingEffect)
	expect.Equal(t, "while one is live", listed(c), map[string]int{stopped.ID: 1})

	parked.Terminate()
	expect.Equal(t, "once it is terminated", listed(c), map[string]int{stopped.ID: 1, parked.ID: 1})
	expect.Equal(t, "for one tenant", listed(c.boundTo("a")), map[string]int{stopped.ID: 1})
	settle()
	expect.Equal(t, "after a decision", listed(c), map[string]int{parked.ID: 1})
}
