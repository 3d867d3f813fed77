package chattest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func (d *desk) models() (asked []string) {
	for _, request := range d.Model.Requests() {
		asked = append(asked, request.Model)
	}
	return asked
}

func TestHandoffChangesTheAgentFromTheNextTurnOn(t *testing.T) {
	d := newDesk(t, toBilling.And("look", order{"7"}).And("handoff", `{"agent": "billing"}`), refund)
	request := atTriage("refund")
	request.Tools.Ask = []string{"look", "refund"}
	r := d.Start(request)
	for range 2 {
		pending := r.Await(agent.PendingApproval)
		d.Restart()
		approve(r, pending)
	}
	r.End(agent.Succeeded)

	asked := d.Model.Requests()
	expect.Equal(t, "models", d.models(), []string{"scripted", "large", "large"})
	expect.Equal(t, "triage's tools", asked[0].Tools, []string{"handoff", "look"})
	expect.Equal(t, "billing's tools", asked[1].Tools, []string{"handoff", "refund"})
	expect.Contains(t, string(asked[0].Body), "billing: Refunds.")
	expect.Contains(t, asked[1].System, "Pay it.", `the agent "billing"`)
	expect.Equal(t, "triage's instructions stay", strings.Contains(asked[1].System, "Sort it."), false)
	expect.Contains(t, strings.Join(asked[1].Results(), "\n"), "is handed to", "shipped", "only the first handoff")
	expect.Equal(t, "refunds", d.refunds.Load(), 1)
	expect.Equal(t, "events", d.events(r, agent.EventHandoff), []agent.EventData{{Turn: 2, Agent: "billing"}})
	for step, want := range map[int]string{1: "default", 2: "large", 3: "large"} {
		p, err := d.Engine.Runs.PlanAt(t.Context(), r.Key, step)
		d.Check(err)
		expect.Equal(t, "the plan's model", p.Model, want)
	}
}

func TestHandoffThatIsSentAgainCountsOnce(t *testing.T) {
	d := newDesk(t, toBilling)
	r := d.Start(atTriage("go"))
	first := wire.AskModelInput{Ref: r.Opened.Ref, Step: 1}
	for range 2 {
		reply, err := coretest.Do(r, d.Engine.Asker.AskModel, first)
		d.Check(err)
		_, err = coretest.Do(r, d.Engine.Dispatcher.CallTool, wire.CallToolInput{Ref: r.Opened.Ref, Call: reply.Calls[0], Attempt: 1})
		d.Check(err)
		_, err = coretest.Do(r, d.Engine.Asker.AskModel, wire.AskModelInput{Ref: r.Opened.Ref, Step: 2})
		d.Check(err)
	}
	r.End(agent.Succeeded)
	expect.Equal(t, "models", d.models(), []string{"scripted", "large"})
	expect.Equal(t, "handoffs", len(d.events(r, agent.EventHandoff)), 1)
}

func TestSignedThinkingDoesNotFollowAHandoffToAnotherModel(t *testing.T) {
	thoughtful := toBilling
	thoughtful.Reasoning = "a secret thought"
	d := newDesk(t, thoughtful, refund)
	for i, api := range apis {
		d.useAPI("default", api)
		for _, next := range []string{api, apis[(i+1)%len(apis)]} {
			d.useAPI("large", next)
			d.Run(agent.Request{Prompt: "go", Agent: "triage"}, agent.Succeeded)
			expect.Equal(t, api+" to "+next, d.LastRequest().Messages[1].Reasoning, "")
		}
	}
}

func TestHandoffLiftsNoLimitOfTheRequest(t *testing.T) {
	for name, c := range map[string]struct {
		limit func(*agent.Request)
		want  agent.Outcome
	}{
		"deny":     {func(r *agent.Request) { r.Tools.Deny = []string{"refund"} }, agent.Succeeded},
		"plan":     {func(r *agent.Request) { r.Tools.Plan = true }, agent.Succeeded},
		"turns":    {func(r *agent.Request) { r.Budget.MaxTurns = new(1) }, agent.Failed},
		"hermetic": {func(r *agent.Request) { r.Hermetic = true }, agent.Succeeded},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, toBilling, refund)
			d.changePreset("billing", func(p *agent.Request) {
				p.Budget.MaxTurns = new(100)
				p.Tools.Only = nil
			})
			request := agent.Request{Prompt: "go", Handoffs: []string{"billing"}, Tools: agent.ToolSet{Only: []string{}}}
			c.limit(&request)
			r := d.Start(request)
			r.End(c.want)
			expect.Equal(t, "handoffs", len(d.events(r, agent.EventHandoff)), 1)
			expect.Equal(t, "refunds", d.refunds.Load(), 0)
		})
	}
}

func TestNextAgentsOwnGuardsHold(t *testing.T) {
	d := newDesk(t, testsuite.Use("look", order{"7"}), toBilling, refund)
	d.changePreset("billing", func(p *agent.Request) {
		p.Tools.Ask = []string{"refund"}
		p.Budget.MaxTurns = new(3)
	})
	request := atTriage("go")
	request.Tools.Ask = []string{"look"}
	r := d.Start(request)
	coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: r.Await(agent.PendingApproval).ID, Approved: true, Grant: agent.GrantAll})
	approve(r, r.Await(agent.PendingApproval))
	expect.Equal(t, "code", r.End(agent.Failed).Error.Code, agent.CodeBudgetExceeded)
}

func TestAgentsCannotPassAConversationBackAndForthForEver(t *testing.T) {
	d := newDesk(t, slices.Repeat([]testsuite.Reply{toBilling, toTriage}, 5)[:9]...)
	r := d.Start(atTriage("go"))
	r.End(agent.Succeeded)
	expect.Equal(t, "handoffs", len(d.events(r, agent.EventHandoff)), 8)
	expect.Contains(t, d.LastRequest().Results()[0], "the limit")
}

func TestSessionStaysWithItsAgentWhereTheRequestAllows(t *testing.T) {
	d := newDesk(t, toBilling)
	first := d.Start(atTriage("refund"))
	first.End(agent.Succeeded)
	d.Run(atTriage("and more"), agent.Succeeded)
	closed := atTriage("hello")
	closed.Handoffs = []string{}
	d.Run(closed, agent.Succeeded)
	d.Run(atTriage("again"), agent.Succeeded)
	for _, turn := range []int{2, 1} {
		_, err := d.Engine.Admin.Rewind(t.Context(), d.Operator(), wire.RewindInput{Run: first.Name(), Rewind: agent.Rewind{Turn: turn, Force: true}})
		d.Check(err)
		d.Run(atTriage("after a rewind"), agent.Succeeded)
	}
	expect.Equal(t, "models", d.models(), []string{"scripted", "large", "large", "scripted", "scripted", "large", "scripted", "large"})
}

func TestAgentThatCannotTakeOverLeavesTheRunAsItWas(t *testing.T) {
	d := newDesk(t, toBilling)
	d.changePreset("billing", func(p *agent.Request) { p.Tools.Only = []string{"gone"} })
	d.Run(atTriage("go"), agent.Succeeded)
	expect.Contains(t, d.LastRequest().Results()[0], "cannot take over", "gone")
	expect.Equal(t, "models", d.models(), []string{"scripted", "scripted"})

	expect.Contains(t, d.Run(agent.Request{Prompt: "go", Handoffs: []string{"legal"}}, agent.Failed).Error.Reason, `no agent "legal"`)
	d.changePreset("billing", func(p *agent.Request) { p.Workspace = &agent.Workspace{} })
	expect.Contains(t, d.Run(atTriage("go"), agent.Failed).Error.Reason, "another workspace")
}

func TestNextAgentWorksInTheRunsWorkspace(t *testing.T) {
	d := newDesk(t, toBilling, testsuite.Use("write_file", `{"path": "note", "content": "x"}`))
	d.changePreset("billing", func(p *agent.Request) { p.Tools.Only = []string{"write_file"} })
	request := d.InWorkspace("go")
	request.Handoffs = []string{"billing"}
	request.Tools.Only = []string{"read_file"}
	r := d.Start(request)
	expect.Equal(t, "a second writer", d.Run(d.InWorkspace("too"), agent.Failed).Error.Code, agent.CodeWorkspaceBusy)
	r.End(agent.Succeeded)
	expect.Equal(t, "the file", d.File("note"), "x")
}
