package teams

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// The cancel comes either before the half-done merge is inspected, or between that and the attempt
// that would complete it.
func TestCancelLeavesAHalfDoneMergeUnresolved(t *testing.T) {
	t.Parallel()
	for name, inspected := range map[string]bool{"before the inspection": false, "after the inspection": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			merging := make(chan struct{})
			f := rig.NewFleet(t, rig.Shared(t), cast{
				"lead": {use("delegate", task("worker", "a")), held(use("child_merge", child(0)), merging)},
				"a":    {use("write_file", file("one", "1")).And("write_file", file("two", "2"))},
			}.respond)
			victim := f.Worker()
			run := f.Start(lead(f.Workspace))
			reached(t, f.Model, "lead", 1)
			midMerge := f.Arm("mid-act")
			close(merging)
			midMerge()
			victim.Kill()
			if inspected {
				nextAttempt := f.Arm("before-claim")
				victim = f.Worker()
				nextAttempt()
				victim.Kill()
			}
			expect.NoError(t, run.Cancel(t.Context()))
			f.Worker()

			result, err := run.Wait(t.Context())
			expect.NoError(t, err)
			hasFiles(t, f.Workspace, map[string]string{"one": "1", "two": ""})
			if len(result.Unresolved) != 1 || result.Unresolved[0].Tool != "child_merge" || result.SideEffects != agent.EffectsPossible {
				t.Errorf("the result hides the half-done merge: %+v", result)
			}
		})
	}
}

func TestHalfDoneMergeThatIsThenRefusedParks(t *testing.T) {
	t.Parallel()
	merging := make(chan struct{})
	f := rig.NewFleet(t, rig.Shared(t), cast{
		"lead": {use("delegate", task("worker", "a")), held(use("child_merge", child(0)), merging)},
		"a":    {use("write_file", file("one", "1")).And("write_file", file("two", "2"))},
	}.respond)
	victim := f.Worker()
	run := f.Start(lead(f.Workspace))
	reached(t, f.Model, "lead", 1)
	midMerge := f.Arm("mid-act")
	close(merging)
	midMerge()
	victim.Kill()
	f.Config.Permissions.Deny = []string{"child_merge"}
	f.Worker()
	pending := rig.State(t, run, agent.StateNeedsReconciliation).Pending[0]
	if !strings.Contains(pending.Reason, "half way") || !strings.Contains(pending.Reason, "denied") {
		t.Errorf("the reason is %q", pending.Reason)
	}
	hasFiles(t, f.Workspace, map[string]string{"one": "1", "two": ""})
}
