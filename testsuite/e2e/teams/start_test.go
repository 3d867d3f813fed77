//go:build chaos

package teams

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// unborn is a team whose worker is frozen after it has recorded a child, and before it starts it.
type unborn struct {
	*rig.Fleet
	worker        rig.Worker
	parent        *client.Run
	childID, copy string
}

func newUnborn(t *testing.T, child ...reply) unborn {
	u := unborn{Fleet: rig.NewFleet(t, rig.Shared(t), cast{"lead": {use("delegate", task("worker", "a"))}, "a": child}.respond)}
	recorded := u.Arm("after-act")
	u.worker, u.parent = u.Worker(), u.Start(lead(u.Workspace))
	recorded()
	u.copy = copies(t, u.Config.DataDir)[0]
	u.childID = u.parent.ID() + ".worker-" + filepath.Base(u.copy)[:8] // both come from the child's key
	return u
}

func TestDelegateWhoseReceiptIsLostStartsOneChild(t *testing.T) {
	t.Parallel()
	u := newUnborn(t, say("the answer"))
	u.worker.Kill()
	u.Worker()
	result := rig.Result(t, u.parent, agent.Succeeded)
	heard(t, u.Model, "lead", u.childID, "the answer")
	if n := len(copies(t, u.Config.DataDir)); n != 1 || result.SideEffects != agent.EffectsNone {
		t.Errorf("there are %d copies, and the side effects are %s", n, result.SideEffects)
	}
}

func TestParentHearsOfAChildThatFailsInPreflight(t *testing.T) {
	t.Parallel()
	u := newUnborn(t)
	expect.NoError(t, os.RemoveAll(u.copy))
	u.worker.Signal(syscall.SIGCONT)
	rig.Result(t, u.parent, agent.Succeeded)
	heard(t, u.Model, "lead", "outcome: failed", "setup_failed")
}

func TestParentHearsOfAChildThatWasTerminatedBeforeItBegan(t *testing.T) {
	t.Parallel()
	u := newUnborn(t)
	_, err := u.Temporal.ExecuteWorkflow(t.Context(), temporalclient.StartWorkflowOptions{ID: u.childID, TaskQueue: "unserved"}, agent.WorkflowType)
	expect.NoError(t, err)
	expect.NoError(t, u.Temporal.TerminateWorkflow(t.Context(), u.childID, "", "test"))
	u.worker.Signal(syscall.SIGCONT)
	rig.Result(t, u.parent, agent.Succeeded)
	heard(t, u.Model, "lead", "outcome: unknown", "before it began")
}

func TestCancelDuringDelegateLeavesNoChildRunning(t *testing.T) {
	t.Parallel()
	u := newUnborn(t, held(say("never"), t.Context().Done()))
	expect.NoError(t, u.parent.Cancel(t.Context()))
	u.worker.Signal(syscall.SIGCONT)
	rig.Result(t, u.parent, agent.Canceled)
	if status, err := u.Client.Get(u.childID).Status(t.Context()); err == nil && status.State != agent.StateDone {
		t.Errorf("the child is %s", status.State)
	}
}
