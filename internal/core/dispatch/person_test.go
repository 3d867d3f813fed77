package dispatch_test

import (
	"context"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/testsuite"
)

func TestDenialStandsAlthoughNothingAsksAnyMore(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	var fired calltest.List[bool]
	askOnce := agent.Hook{Event: agent.HookPreToolUse, ReadOnly: true, Run: func(context.Context, agent.HookInput) (out agent.HookOutput, _ error) {
		if fired.Add(true) == 1 {
			out.Permission = agent.HookAsk
		}
		return out, nil
	}}
	w := calltest.Scripted(t, engine.Options{Tools: tools, Hooks: []agent.Hook{askOnce}}, calltest.Pay(5))
	r := w.Start(calltest.Plain)
	calltest.Deny(t, r, "not today")
	r.End(agent.Succeeded)
	calltest.Told(t, w, "not today")
	calls.Has(t, 0)
}

func TestArgumentsTooLongToShowCannotBeApproved(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	w := calltest.Scripted(t, engine.Options{Tools: tools}, testsuite.Use("pay", calltest.Payment{Note: strings.Repeat("x", 65<<10)}))
	w.Start(calltest.Asking("pay")).End(agent.Succeeded)
	calltest.Told(t, w, "over the 64 KiB")
	calls.Has(t, 0)
}

func TestPlanModeOnlyReadsUntilThePlanIsApproved(t *testing.T) {
	t.Parallel()
	plan := func(text string) testsuite.Reply { return testsuite.Use("exit_plan", calltest.Args{"plan": text}) }
	w := calltest.Scripted(t, engine.Options{},
		calltest.Shell("cat notes", "echo x > early", "for f in notes; do rm $f; done").And("write_file", calltest.Write("early")),
		plan("first"), testsuite.Use("write_file", calltest.Write("early")),
		plan("second"), testsuite.Use("write_file", calltest.Write("late")))
	w.Put("notes", "some notes")
	request := w.InWorkspace("work")
	request.Tools.Plan = true
	r := w.Start(request)
	calltest.Contains(t, "the plan", calltest.Deny(t, r, "add tests").Arguments, "first")
	calltest.Approve(t, r, "")
	r.End(agent.Succeeded)
	calltest.Told(t, w, "some notes", "plan mode", "plan mode", "plan mode", "add tests", "plan mode", "approved", "late")
	calltest.Holds(t, w, "early", "")
	calltest.Holds(t, w, "late", "written\n")
}

func TestWorkersAskRuleHoldsUpATarget(t *testing.T) {
	t.Parallel()
	var settings config.Config
	settings.Permissions.Ask = []string{"write_file(deploy/**)"}
	w := coretest.NewWorker(t, testsuite.Script(testsuite.Say("replicas: 0")), engine.Options{Config: settings})
	r := w.Start(agent.Request{
		Prompt: "Go.", Workspace: &agent.Workspace{Root: w.Workspace}, Targets: []string{"deploy/new.yaml"},
		Tools: agent.ToolSet{Profile: agent.ProfileReasoning},
	})
	r.Await(agent.PendingApproval)
	calltest.Holds(t, w, "deploy/new.yaml", "")
	calltest.Approve(t, r, "")
	r.End(agent.Succeeded)
	calltest.Holds(t, w, "deploy/new.yaml", "replicas: 0")
}
