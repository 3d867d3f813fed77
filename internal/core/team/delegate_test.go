package team_test

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
)

func TestChildsWriteIsApprovedThroughItsParentAndReachesItByAMerge(t *testing.T) {
	t.Parallel()
	respond := func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case r.Prompt() == "write" && r.Turn() == 0:
			return testsuite.Use("write_file", map[string]string{"path": "a", "content": "one"})
		case r.Prompt() == "lead" && r.Turn() == 0:
			return testsuite.Use("delegate", map[string]string{"role": "writer", "task": "write"})
		case r.Prompt() == "lead" && r.Turn() == 1:
			id := regexp.MustCompile(`child_id: (\S+)`).FindStringSubmatch(r.Messages[len(r.Messages)-1].Text)[1]
			return testsuite.Use("child_merge", map[string]string{"child_id": id})
		}
		return testsuite.Say("done")
	}
	w := coretest.NewWorker(t, respond, engine.Options{Config: config.Config{Permissions: policy.Rules{Ask: []string{"write_file"}}}})
	request := w.InWorkspace("lead")
	request.Roles = []agent.Role{{Name: "writer"}}
	r := w.Start(request)
	for _, tool := range []string{"write_file", "child_merge"} {
		pending := r.Await(agent.PendingApproval)
		if pending.Tool != tool || w.File("a") != "" {
			t.Fatalf("%s waits, and the parent's file has %q", pending.Tool, w.File("a"))
		}
		if ack := coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: pending.ID, Approved: true}); !ack.Accepted {
			t.Fatal(ack.Reason)
		}
	}
	r.End(agent.Succeeded)
	if got := w.File("a"); got != "one" {
		t.Errorf("the file has %q", got)
	}
}

func TestChildGetsItsRoleAndItsUsageRollsUp(t *testing.T) {
	t.Parallel()
	s := stageWith(t, cast{
		"lead": {
			use("delegate", args{"role": "mute", "task": "x", "required_tools": []string{"read_file"}}).
				And("delegate", assign("nobody", "x")).And("child_result", args{"child_id": "stranger"}),
			use("delegate", args{"role": "reader", "task": "count", "images": []int{0}, "use_output_schema": true}).
				And("delegate", background("mute", "think")),
			use("child_control", control(1, "wait")),
			use("submit_result", args{"n": 8}),
		},
		"count": {use("submit_result", args{"n": "seven"}), use("submit_result", args{"n": 7})},
	}.respond, config.Config{
		Models: map[string]llm.Profile{"default": {Vision: new(true)}, "small": {Model: "tiny", Vision: new(true)}},
		Roles:  []agent.Role{{Name: "mute", Tools: []string{}}},
	})
	r := s.lead(agent.Role{Name: "reader", Instructions: "Count with care.", Model: "small", Tools: []string{"read_file"}})
	r.Images = []string{"data:image/png;base64,iVBORw0KGgo="}
	r.OutputSchema = json.RawMessage(`{"type": "object", "properties": {"n": {"type": "integer"}}}`)
	result := s.Run(r, agent.Succeeded)

	s.heard("lead", "roles that have them: reader, explore", `no role "nobody"`, `no child "stranger"`, "outcome: succeeded", `{"n":7}`)
	first := s.requestsOf("count")[0]
	expect.Contains(t, first.System, "Count with care.")
	expect.Equal(t, "the child's model", first.Model, "tiny")
	expect.Equal(t, "its messages", len(first.Messages), 1)
	expect.Equal(t, "its images", first.Messages[0].Images, r.Images)
	expect.Equal(t, "its tools", first.Tools, []string{"read_artifact", "read_file", "submit_result"})
	expect.Equal(t, "the tools of a role without any", s.requestsOf("think")[0].Tools, nil)

	tokens := 0
	for _, served := range s.Model.Requests() {
		tokens += served.Tokens
	}
	expect.Equal(t, "prompt tokens", result.Usage.PromptTokens, tokens)
	expect.Equal(t, "model calls", result.Usage.ModelCalls, len(s.Model.Requests()))
	expect.Equal(t, "models", len(result.Usage.ByModel), 2)
	expect.Equal(t, "side effects", result.SideEffects, agent.EffectsNone)
}

func TestBadRolesFailInPreflight(t *testing.T) {
	t.Parallel()
	s := stageWith(t, cast{}.respond, config.Config{Roles: []agent.Role{{Name: "ambient"}}})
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
		in := wire.PreflightInput{Key: "key", Request: []byte(`{"prompt": "lead", "workspace": {}, "roles": ` + roles + `}`)}
		first := task.Task{WorkflowID: "id", Execution: in.Key, Attempt: 1, Position: store.NewPosition(nil)}
		_, err := s.Engine.Planner.Preflight(t.Context(), first, in)
		failure, is := errors.AsType[*agent.Error](err)
		if !is || failure.Code != agent.CodeInvalidRequest || !strings.Contains(failure.Reason, want) {
			t.Errorf("roles %.60s gave %v, want %q", roles, err, want)
		}
	}
	expect.Equal(t, "requests to the model", len(s.Model.Requests()), 0)
}

func TestDepthAndFanOutAreBounded(t *testing.T) {
	t.Parallel()
	crowd := use("delegate", background("worker", "idle"))
	for range 8 {
		crowd = crowd.And("delegate", background("worker", "idle"))
	}
	s := newStage(t, cast{
		"lead":    {use("delegate", assign("worker", "level 1")), crowd},
		"level 1": {use("delegate", assign("worker", "level 2"))},
		"level 2": {use("delegate", assign("worker", "level 3"))},
		"level 3": {use("delegate", assign("worker", "level 4"))},
	})
	r := s.Start(s.lead())
	r.End(agent.Succeeded)

	s.heard("lead", "8 children at once")
	s.heard("level 3", `no tool "delegate"`)
	expect.Equal(t, "the root's children", len(r.Children()), 1+8)
	expect.Equal(t, "requests at level 4", len(s.requestsOf("level 4")), 0)
	expect.Equal(t, "copies, with none for the child that was refused", len(s.copies()), 3+8)
}

func TestChildInheritsPlanMode(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{
		"lead": {use("delegate", assign("worker", "a")), use("child_merge", child(0))},
		"a":    {use("write_file", file("x", "x")).And("post", posting{"x"}).And("exit_plan", args{"plan": "go"})},
	})
	r := s.lead()
	r.Tools.Plan = true
	s.Run(r, agent.Succeeded)
	s.heard("a", "plan mode", "plan mode", `no tool "exit_plan"`)
	s.heard("lead", "plan mode")
	s.hasPosted()
}

func TestContinuedChildKeepsItsConversationAndCopy(t *testing.T) {
	t.Parallel()
	again := args{"role": "worker", "task": "now the rest", "continuation_of": "$0"}
	s := newStage(t, cast{
		"lead": {
			use("delegate", assign("worker", "a")),
			use("read_file", args{"path": "copy.txt"}),
			use("delegate", again),
			use("delegate", again),
			use("child_merge", child(0)).And("child_merge", child(1)).And("child_merge", child(1)),
		},
		"a": {use("run_command", command("cp draft.txt copy.txt")), say("half"), use("run_command", command("echo more >> copy.txt; rm draft.txt"))},
	})
	s.Put("draft.txt", "uncommitted\n")
	s.Run(s.lead(), agent.Succeeded)
	s.heard("lead", "half", "Error", "gone on from that one already", "merge that", "Merged 2 files", "merged already")
	s.heard("a", "now the rest")
	s.hasFiles(map[string]string{"copy.txt": "uncommitted\nmore\n"})
	expect.Equal(t, "copies", s.copies(), nil)
}

func TestOnlyAnEndedChildOfTheSameRoleIsContinued(t *testing.T) {
	t.Parallel()
	continuation := func(role, of string) args { return args{"role": role, "task": "more", "continuation_of": of} }
	s := newStage(t, cast{"lead": {
		use("delegate", assign("worker", "ended")).And("delegate", background("worker", "live")),
		use("delegate", continuation("other", "$0")).And("delegate", continuation("worker", "$1")).And("delegate", continuation("worker", "nobody")),
	}})
	r := s.Start(s.lead(agent.Role{Name: "worker"}, agent.Role{Name: "other"}))
	r.End(agent.Succeeded)
	s.heard("lead", "same role that has ended", "same role that has ended", `no child "nobody"; it has: `)
	expect.Equal(t, "children", len(r.Children()), 2)
	expect.Equal(t, "copies", len(s.copies()), 2)
}

func TestChildThatGoesOnAfterAMergeStartsFromItsParentsFiles(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{
		"lead": {
			use("delegate", assign("worker", "a")),
			use("child_merge", child(0)).And("write_file", file("later", "the parent's later work")),
			use("delegate", args{"role": "worker", "task": "look", "continuation_of": "$0"}),
		},
		"a": {use("write_file", file("a", "1")), say("written"), use("read_file", args{"path": "later"})},
	})
	s.Run(s.lead(), agent.Succeeded)
	s.heard("a", "look", "the parent's later work")
}

func TestImagesAreNotPassedToAChildThatCannotSee(t *testing.T) {
	t.Parallel()
	s := stageWith(t, cast{"lead": {use("delegate", args{"role": "blind", "task": "look", "images": []int{0}})}}.respond,
		config.Config{Models: map[string]llm.Profile{"default": {Vision: new(true)}, "text": {Vision: new(false)}}})
	r := s.lead(agent.Role{Name: "blind", Model: "text"})
	r.Images = []string{"data:image/png;base64,iVBORw0KGgo="}
	s.Run(r, agent.Succeeded)
	s.heard("lead", "the files cannot be passed on", "models.text.vision")
	expect.Equal(t, "the child's requests", len(s.requestsOf("look")), 0)
}

func TestNoChildIsStartedOnTheLastOfTheBudget(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {use("delegate", assign("worker", "a"))}})
	r := s.lead()
	r.Budget.MaxTurns = new(2)
	s.Run(r, agent.Succeeded)
	s.heard("lead", "too little of the budget")
	expect.Equal(t, "copies", s.copies(), nil)
}
