package teams

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestChildGetsItsRoleAndItsUsageRollsUp(t *testing.T) {
	t.Parallel()
	const image = "data:image/png;base64,iVBORw0KGgo="
	h := rig.InProcess(t, cast{
		"lead": {
			use("delegate", args{"role": "mute", "task": "x", "required_tools": []string{"read_file"}}).
				And("delegate", task("nobody", "x")).And("child_result", args{"child_id": "stranger"}),
			use("delegate", args{"role": "reader", "task": "count", "images": []int{0}, "use_output_schema": true}).
				And("delegate", background("mute", "think")),
			use("child_control", control(1, "wait")),
			use("submit_result", args{"n": 8}),
		},
		"count": {use("submit_result", args{"n": "seven"}), use("submit_result", args{"n": 7})},
	}.respond, worker.Options{Config: worker.Config{
		Models: map[string]worker.Model{"default": {Vision: new(true)}, "small": {Model: "tiny", Vision: new(true)}},
		Roles:  []agent.Role{{Name: "mute", Tools: []string{}}},
	}})
	r := lead(h.Workspace, agent.Role{Name: "reader", Instructions: "Count with care.", Model: "small", Tools: []string{"read_file"}})
	r.Images, r.OutputSchema = []string{image}, json.RawMessage(`{"type": "object", "properties": {"n": {"type": "integer"}}}`)
	result := rig.Result(t, h.Start(r), agent.Succeeded)

	heard(t, h.Model, "lead", "roles that have them: reader, explore", `no role "nobody"`, `no child "stranger"`, "outcome: succeeded", `{"n":7}`)
	first := requestsOf(h.Model, "count")[0]
	if first.Model != "tiny" || !strings.Contains(first.System, "Count with care.") || len(first.Messages) != 1 ||
		!slices.Equal(first.Messages[0].Images, r.Images) || !slices.Equal(first.Tools, []string{"read_file", "submit_result"}) {
		t.Errorf("the child's first request is %s", first.Body)
	}
	if tools := requestsOf(h.Model, "think")[0].Tools; len(tools) > 0 {
		t.Errorf("a role without tools got %q", tools)
	}
	tokens := 0
	for _, r := range h.Model.Requests() {
		tokens += r.Tokens
	}
	if u := result.Usage; u.PromptTokens != tokens || u.ModelCalls != len(h.Model.Requests()) || len(u.ByModel) != 2 || result.SideEffects != agent.EffectsNone {
		t.Errorf("the model served %d tokens, and the result is %+v", tokens, result)
	}
}

func TestBadRolesFailInPreflight(t *testing.T) {
	t.Parallel()
	h := rig.InProcess(t, cast{}.respond, worker.Options{Config: worker.Config{Roles: []agent.Role{{Name: "ambient"}}}})
	for roles, want := range map[string]string{
		`[{"name": "a", "maxTurn": 1}]`:                                    "max_turn",
		`[{"name": "a"}, {"name": "a"}]`:                                   "twice",
		`[{"name": "ambient"}]`:                                            "configuration",
		`[{"name": "a", "tools": ["fly"]}]`:                                `"fly", which its parent lacks`,
		`[{"name": "a", "concurrentSafe": true, "tools": ["write_file"]}]`: "concurrent_safe",
		`[{"name": "a", "model": "huge"}]`:                                 `"huge"`,
		`[{"name": "a", "outputSchema": {"type": 3}}]`:                     "output_schema",
		"[" + strings.Repeat(`{"name": "a"},`, 32) + `{"name": "a"}]`:      "limit of 32",
	} {
		raw := json.RawMessage(`{"prompt": "lead", "workspace": {}, "roles": ` + roles + `}`)
		started, err := h.Temporal.ExecuteWorkflow(t.Context(), startOn(h), agent.WorkflowType, raw)
		check(t, err)
		failure := rig.Result(t, h.Client.Get(started.GetID()), agent.Failed).Error
		if failure.Code != agent.CodeInvalidRequest || !strings.Contains(failure.Reason, want) {
			t.Errorf("roles %.60s gave %v, want %q", roles, failure, want)
		}
	}
	if n := len(h.Model.Requests()); n > 0 {
		t.Errorf("the model was asked %d times", n)
	}
}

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

func TestDepthAndFanOutAreBounded(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	crowd := use("delegate", background("worker", "idle"))
	for range 8 {
		crowd = crowd.And("delegate", background("worker", "idle"))
	}
	h := rig.InProcess(t, cast{
		"lead":    {use("delegate", task("worker", "level 1")), crowd},
		"idle":    {held(say("rested"), release)},
		"level 1": {use("delegate", task("worker", "level 2"))},
		"level 2": {use("delegate", task("worker", "level 3"))},
		"level 3": {use("delegate", task("worker", "level 4"))},
	}.respond, worker.Options{})
	run := h.Start(lead(""))
	reached(t, h.Model, "lead", 2)
	close(release)
	rig.Result(t, run, agent.Succeeded)
	heard(t, h.Model, "lead", "8 children at once")
	if n := len(childIDs(reached(t, h.Model, "lead", 2))); n != 1+8 || len(requestsOf(h.Model, "level 3")) == 0 || len(requestsOf(h.Model, "level 4")) > 0 {
		t.Errorf("the root had %d children, or the chain did not stop at level 3", n)
	}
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
