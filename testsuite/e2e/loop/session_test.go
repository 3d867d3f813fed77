package loop

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// holdFirst makes the run whose prompt is "hold" wait at a gate, and answers all else at once.
func holdFirst(r testsuite.ModelRequest) testsuite.Reply {
	if coretest.LastText(r) == "hold" {
		return testsuite.Use("wait", nil)
	}
	return testsuite.Say("done")
}

func TestTerminatedOwnerBlocksNothing(t *testing.T) {
	hold := newGate()
	w := setUp(t, holdFirst, tools(hold.tool()))
	request := w.inWorkspace("hold")
	request.Scope.Session = "s"
	owner := w.Start(request)
	hold.await(t, 1)
	expect.NoError(t, w.Temporal.TerminateWorkflow(w.ctx, owner.ID(), "", "by an operator"))
	if result := rig.Result(t, owner, agent.Unknown); result.Retryable || result.SideEffects != agent.EffectsPossible {
		t.Errorf("got %+v", result)
	}
	request.Prompt = "next"
	w.succeed(request)
	coretest.WantRoles(t, w.last(), "user assistant tool user")
}

func TestSendSteersTheLiveRunOrStartsTheNext(t *testing.T) {
	hold := newGate()
	w := setUp(t, holdFirst, tools(hold.tool()))
	send := func(prompt string) *client.Run {
		run, err := w.Client.Send(w.ctx, agent.Request{Prompt: prompt, Scope: agent.Scope{Session: w.Options.Config.TaskQueue}})
		expect.NoError(t, err)
		return run
	}
	first := send("hold")
	hold.await(t, 1)
	if second := send("also"); second.ID() != first.ID() {
		t.Errorf("the message went to %s, while %s was live", second.ID(), first.ID())
	}
	hold.open()
	rig.Result(t, first, agent.Succeeded)
	rig.Result(t, send("later"), agent.Succeeded)
	if got := coretest.Conversation(w.last()); got != "hold\n\nwaited\nalso\ndone\nlater\n" {
		t.Errorf("the session holds %q", got)
	}
}

func TestSendLosesNoMessageWhileRunsStartAndEnd(t *testing.T) {
	rig.Long(t)
	const senders, each = 3, 5
	w := setUp(t, coretest.Always(testsuite.Say("noted")))
	message := func(sender, n int) string { return fmt.Sprintf("message %d of %d.", n, sender) }
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for n := range each {
				run, err := w.Client.Send(w.ctx, agent.Request{Prompt: message(sender, n), Scope: agent.Scope{Session: w.Options.Config.TaskQueue}})
				var result agent.Result
				if err == nil && (sender > 0 || n == each-1) { // The first sender does not wait, and so meets every moment of a run.
					result, err = run.Wait(w.ctx)
				}
				if err != nil || result.Error != nil {
					t.Errorf("%s %v %v", message(sender, n), err, result.Error)
				}
			}
		})
	}
	sending.Wait()
	seen := coretest.Conversation(w.last())
	for i := range senders * each {
		if sent := message(i/each, i%each); strings.Count(seen, sent) != 1 {
			t.Errorf("the model saw %q %d times", sent, strings.Count(seen, sent))
		}
	}
}
