package catalog_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/testsuite"
)

// These tests add kinds of tool of which no other package knows.

type letter struct {
	Path string `json:"path"`
}

// postOffice gives the tool "post", which sends a file of the workspace.
type postOffice struct {
	posted calltest.List[string]
	// loseReplies makes each call end without an answer, once it has acted.
	loseReplies bool
}

func (o *postOffice) tool(r *run.Run) tools.Tool {
	spec := tools.Spec{
		Definition:  tools.Define[letter]("post", "Posts a file."),
		Class:       agent.ClassEffect,
		Guidance:    "Letters go out as " + r.Plan.Request.Metadata["sender"] + ".",
		Timeout:     time.Minute,
		InWorkspace: true,
	}
	return tools.Tool{Spec: spec, Prepare: o.prepare, Probe: o.probe, Unfit: r.Plan.Request.Metadata["sender"] == ""}
}

func (o *postOffice) prepare(ctx context.Context, call tools.Call) (tools.Action, error) {
	var in letter
	if err := json.Unmarshal(call.Arguments, &in); err != nil {
		return tools.Action{}, err
	}
	content, err := workspace.ReadFile(ctx, call.Files, in.Path, 1<<10)
	intent := plainjson.Must(string(content))
	post := func(context.Context) (tools.Result, error) {
		o.posted.Add(string(intent))
		if o.loseReplies {
			return tools.Result{}, calltest.Unclear()
		}
		return tools.Result{Text: "posted"}, nil
	}
	return tools.Action{Intent: intent, Do: post}, err
}

func (o *postOffice) probe(_ context.Context, _ tools.Call, intent json.RawMessage) (tools.Finding, error) {
	return tools.Finding{Applied: slices.Contains(o.posted.All(), string(intent)), Result: tools.Result{Text: "found in the outbox"}}, nil
}

func (o *postOffice) open(t *testing.T, options engine.Options, paths ...string) (*coretest.Worker, agent.Request) {
	var reply testsuite.Reply
	for _, path := range paths {
		reply = reply.And("post", letter{Path: path})
	}
	w := calltest.Scripted(t, options, reply)
	calltest.Check(t, w.Engine.Dispatcher.Catalog.AddBuilders(o.tool))
	w.Put("letter", "Dear Ann")
	request := w.InWorkspace("work")
	request.Metadata = map[string]string{"sender": "Bob"}
	return w, request
}

func TestNewKindOfToolGetsRulesHooksAndApprovalFromTheCatalogAlone(t *testing.T) {
	t.Parallel()
	var office postOffice
	remark := agent.Hook{Event: agent.HookPostToolUse, Matcher: "post", Run: func(context.Context, agent.HookInput) (agent.HookOutput, error) {
		return agent.HookOutput{Context: "second class"}, nil
	}}
	w, request := office.open(t, engine.Options{Hooks: []agent.Hook{remark}}, "diary", "missing", "letter")
	w.Put("diary", "private")
	request.Tools = agent.ToolSet{Deny: []string{"post(path=diary)"}, Ask: []string{"post(path=letter)"}}
	r := w.Start(request)
	r.Await(agent.PendingApproval)
	office.posted.Has(t, 0)
	calltest.Approve(t, r, "")
	r.End(agent.Succeeded)
	calltest.Told(t, w, "denies", "Error", "posted\n\nsecond class")
	calltest.Contains(t, "what was posted", office.posted.Has(t, 1)[0], "Dear Ann")
	calltest.Contains(t, "the system prompt", w.LastRequest().System, "Letters go out as Bob.")
	if warnings := strings.Join(r.Opened.Warnings, "\n"); strings.Contains(warnings, "post") {
		t.Errorf("its guards are taken for idle: %s", warnings)
	}
}

func TestNewKindOfToolIsRecoveredByItsOwnProbe(t *testing.T) {
	t.Parallel()
	office := postOffice{loseReplies: true}
	w, request := office.open(t, engine.Options{}, "letter")
	w.Run(request, agent.Succeeded)
	calltest.Told(t, w, "found in the outbox")
	office.posted.Has(t, 1)
}

func TestNewKindOfToolIsKeptFromRunsThatMayNotUseIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*agent.Request)
		told   string
	}{
		"unfit":        {func(r *agent.Request) { r.Metadata = nil }, `no tool "post"`},
		"no workspace": {func(r *agent.Request) { r.Workspace = nil }, `no tool "post"`},
		"not chosen":   {func(r *agent.Request) { r.Tools.Only = []string{"read_file"} }, `no tool "post"`},
		"plan mode":    {func(r *agent.Request) { r.Tools.Plan = true }, "plan mode"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var office postOffice
			w, request := office.open(t, engine.Options{}, "letter")
			c.change(&request)
			w.Run(request, agent.Succeeded)
			calltest.Told(t, w, c.told)
			office.posted.Has(t, 0)
		})
	}
}

// announcing starts a run on a worker with a new kind of chore, and returns a call of that.
func announcing(t *testing.T, request agent.Request, change func(*catalog.Chore)) (*coretest.Worker, *coretest.Run, wire.Call, *calltest.List[string]) {
	made := new(calltest.List[string])
	tool := catalog.Inward("announce", "", func(_ context.Context, call tools.Call, _ struct{}) (tools.Result, error) {
		made.Add(string(call.Arguments))
		return tools.Result{Text: "announced"}, nil
	})
	tool.Class = agent.ClassEffect
	chore := catalog.Chore{
		Kind: "announce",
		Tool: func(*run.Run, wire.Call) tools.Tool { return tool },
		Arguments: func(p *plan.Plan, _ wire.Call, _ store.Run) json.RawMessage {
			return catalog.CommandArguments("wall " + p.Request.Prompt)
		},
		RuledAs: catalog.RuledLike("run_command"),
		Failure: agent.CodeSetupFailed,
	}
	change(&chore)
	w := calltest.Scripted(t, engine.Options{})
	w.Engine.Dispatcher.Catalog.AddChores(chore)
	r := w.Start(request)
	visited, err := w.Engine.Runs.Visit(t.Context(), r.Key)
	calltest.Check(t, err)
	return w, r, w.Engine.Dispatcher.Catalog.ChoreCall(visited, 0, chore.Kind, 0, "the start"), made
}

func TestNewKindOfChoreIsApprovedAndMadeOnce(t *testing.T) {
	t.Parallel()
	w, r, call, made := announcing(t, calltest.Asking("run_command(wall *)"), func(*catalog.Chore) {})
	out, err := calltest.Dispatch(w, r, call, 1)
	if err != nil || out.Pending == nil {
		t.Fatalf("got %+v, %v", out, err)
	}
	made.Has(t, 0)
	calltest.Accepted(t, coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: out.Pending.ID, Approved: true}))
	for attempt := range 2 {
		_, err := calltest.Dispatch(w, r, call, attempt+1)
		calltest.Check(t, err)
	}
	calltest.Contains(t, "its arguments", made.Has(t, 1)[0], "wall work")
}

func TestNewKindOfChoreSaysWhatBindsItAndWhetherItsFailureEndsTheRun(t *testing.T) {
	t.Parallel()
	denying := agent.ToolSet{Deny: []string{"run_command(wall *)"}}
	planning := agent.ToolSet{Plan: true}
	for name, c := range map[string]struct {
		tools  agent.ToolSet
		change func(*catalog.Chore)
		made   int
		fatal  bool
	}{
		"denied":               {tools: denying, change: func(*catalog.Chore) {}, fatal: true},
		"denied, and optional": {tools: denying, change: func(c *catalog.Chore) { c.Failure = "" }},
		"bound by no rule":     {tools: denying, change: func(c *catalog.Chore) { c.RuledAs = nil }, made: 1},
		"before planning":      {tools: planning, change: func(c *catalog.Chore) { c.BeforePlanning = true }, made: 1},
		"in plan mode":         {tools: planning, change: func(*catalog.Chore) {}, fatal: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, r, call, made := announcing(t, agent.Request{Prompt: "work", Tools: c.tools}, c.change)
			_, err := calltest.Dispatch(w, r, call, 1)
			if c.fatal {
				calltest.Contains(t, "the error", fmt.Sprint(err), "setup_failed", "announce: the start")
			} else {
				calltest.Check(t, err)
			}
			made.Has(t, c.made)
		})
	}
}

func TestChoreThatRefusesItsClaimDoesNotAct(t *testing.T) {
	t.Parallel()
	w, r, call, made := announcing(t, calltest.Plain, func(c *catalog.Chore) {
		c.WithClaim = func(*store.Tx, json.RawMessage) error { return effect.ErrLost }
	})
	if out, err := calltest.Dispatch(w, r, call, 1); err != nil || !out.Lost {
		t.Errorf("got %+v, %v", out, err)
	}
	made.Has(t, 0)
}
