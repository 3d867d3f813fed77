package teams

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestReadOnlyRolesRunTogether(t *testing.T) {
	t.Parallel()
	answer := make(chan struct{})
	h := rig.InProcess(t, cast{
		"lead": {use("delegate", task("reader", "a")).And("delegate", task("reader", "b"))},
		"a":    {held(say("from a"), answer)}, "b": {held(use("write_file", file("x", "x")), answer)},
	}.respond, worker.Options{})
	run := h.Start(lead(h.Workspace, agent.Role{Name: "reader", ConcurrentSafe: true}))
	reached(t, h.Model, "a", 0)
	reached(t, h.Model, "b", 0)
	close(answer)
	rig.Result(t, run, agent.Succeeded)
	heard(t, h.Model, "lead", "from a", "done")
	heard(t, h.Model, "b", `no tool "write_file"`)
}

func TestParentAndChildExchangeMessages(t *testing.T) {
	t.Parallel()
	reported, steered := make(chan struct{}), make(chan struct{})
	h := rig.InProcess(t, cast{
		"lead": {
			use("delegate", background("worker", "a")),
			held(use("child_result", child(0)).And("child_control", args{"child_id": "$0", "action": "steer", "message": "use metric"}), reported),
		},
		"a": {use("report_to_parent", args{"message": "half way"}), held(say("three feet"), steered), say("one metre")},
	}.respond, worker.Options{})
	run := h.Start(lead(""))
	reached(t, h.Model, "a", 1)
	close(reported)
	reached(t, h.Model, "lead", 2)
	heard(t, h.Model, "lead", "half way")
	heard(t, h.Model, "lead", "still working")
	close(steered)
	rig.Result(t, run, agent.Succeeded)
	heard(t, h.Model, "a", "use metric")
	heard(t, h.Model, "lead", "A child has ended", "one metre")
}

func TestChildIsRetriedOnlyIfItChangedNothing(t *testing.T) {
	t.Parallel()
	var world ledger
	var failures sync.Map
	team := cast{
		"lead":  {use("delegate", background("worker", "clean")).And("delegate", background("worker", "dirty"))},
		"clean": {say("second try")}, "dirty": {use("post", posting{"once"}), say("never")},
	}
	h := rig.InProcess(t, func(r request) reply {
		count, _ := failures.LoadOrStore(r.Prompt(), new(atomic.Int32))
		if failing := r.Prompt() == "clean" || r.Prompt() == "dirty" && r.Turn() == 1; failing && count.(*atomic.Int32).Add(1) == 1 {
			// No run waits this long, so the child fails at once.
			return reply{Status: http.StatusServiceUnavailable, Text: "down", RetryAfter: 24 * time.Hour}
		}
		return team.respond(r)
	}, worker.Options{Tools: []agent.Tool{world.tool()}})
	result := rig.Result(t, h.Start(lead("", agent.Role{Name: "worker", MaxRetries: 2})), agent.Succeeded)
	heard(t, h.Model, "lead", "outcome: succeeded (side effects: none)", "second try")
	heard(t, h.Model, "lead", "outcome: failed (side effects: possible)", "model_unavailable")
	world.holds(t, "once")
	if result.SideEffects != agent.EffectsPossible {
		t.Errorf("the root's side effects are %s", result.SideEffects)
	}
}
