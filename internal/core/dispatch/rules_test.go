package dispatch_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
)

func TestRulesJudgeEveryPartOfACall(t *testing.T) {
	t.Parallel()
	rules := policy.Rules{Allow: []string{"run_command(touch *)", "read_file(.env.test)"}, Deny: []string{"run_command(touch no*)", "read_file(private/)"}}
	w := calltest.Scripted(t, engine.Options{Config: config.Config{Permissions: rules}},
		calltest.Shell("echo x > first; echo $(true | touch no)", "sh -c 'touch nope'", "sudo --version", "echo x > yes").
			And("read_file", calltest.Args{"path": "alias"}).And("read_file", calltest.Args{"path": ".env.test"}),
		testsuite.Use("read_file", calltest.Args{"path": ".env"}))
	for _, name := range []string{"private/key", ".env", ".env.test"} {
		w.Put(name, "content of "+name)
	}
	calltest.Check(t, os.Symlink("private/key", w.Workspace+"/alias"))
	r := w.Start(w.InWorkspace("work"))
	calltest.Contains(t, "the reason", calltest.Deny(t, r, "").Reason, ".env", "credentials")
	r.End(agent.Succeeded)
	calltest.Told(t, w, "touch no*", "touch no*", "denied", "exit status 0", "read_file(private/)", "content of .env.test", "denied")
	calltest.Holds(t, w, "first", "")
}

func TestWorkersRulesBindTheRequestsOwnCommands(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{Config: config.Config{Permissions: policy.Rules{Ask: []string{"run_command(mkdir *)"}, Deny: []string{"run_command(touch *)"}}}})
	request := w.InWorkspace("work")
	request.Workspace.Setup = []string{"mkdir made", "touch made/no"}
	r := w.Start(request)
	calltest.Contains(t, "the ask", calltest.Approve(t, r, "").Arguments, "mkdir made")
	calltest.Contains(t, "the error", r.End(agent.Failed).Error.Error(), "setup_failed", "denies")
	if entries, err := os.ReadDir(w.Workspace + "/made"); err != nil || len(entries) > 0 {
		t.Errorf("made has %v, %v", entries, err)
	}
}

func TestToolOutsideTheSetIsRefusedBeforeAnyHookOrStart(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds)
	hooks, fired := watching(agent.HookPreToolUse, agent.HookPermissionRequest, agent.HookPostToolUse, agent.HookPostToolUseFailure)
	w := calltest.Scripted(t, engine.Options{Tools: tools, Hooks: hooks}, calltest.Pay(5).And("write_file", calltest.Write("a")))
	request := w.InWorkspace("work")
	request.Tools = agent.ToolSet{Only: []string{"read_file"}, Ask: []string{"*"}}
	r := w.Start(request)
	if result := r.End(agent.Succeeded); result.SideEffects != agent.EffectsNone {
		t.Errorf("side effects are %s", result.SideEffects)
	}
	calltest.Told(t, w, `no tool "pay"`, `no tool "write_file"`)
	calls.Has(t, 0)
	fired.Has(t, 0)
	calltest.Holds(t, w, "a", "")
	if started := calltest.Events(w, r, agent.EventToolStarted, agent.EventPending); len(started) > 0 {
		t.Errorf("events: %+v", started)
	}
}

func TestHermeticRunHasNothingAmbientButDenials(t *testing.T) {
	t.Parallel()
	for _, hermetic := range []bool{true, false} {
		tools, _ := calltest.Payer(calltest.Succeeds)
		hooks, fired := watching(agent.HookUserPromptSubmit, agent.HookPreToolUse, agent.HookStop)
		settings := config.Config{
			Roles:       []agent.Role{{Name: "ambient-role"}},
			Permissions: policy.Rules{Allow: []string{"read_file(.env)"}, Deny: []string{"write_file"}},
		}
		if hermetic { // a run that started this server would fail
			settings.MCPServers = map[string]mcp.Server{"broken": {Command: "false", Required: true}}
		}
		w := calltest.Scripted(t, engine.Options{Tools: tools, Hooks: hooks, Config: settings}, testsuite.Use("read_file", calltest.Args{"path": ".env"}).And("write_file", calltest.Write("a")))
		w.Put(".env", "A=1")
		w.Put("AGENTS.md", "ambient-guide")
		w.Put(".agents/skills/ambient-skill/SKILL.md", "---\nname: ambient-skill\ndescription: Helps.\n---\nHelp.")
		request := w.InWorkspace("work")
		request.Hermetic = hermetic
		r := w.Start(request)
		if hermetic {
			calltest.Approve(t, r, "")
		}
		r.End(agent.Succeeded)
		calltest.Told(t, w, "A=1", "denies")
		for _, ambient := range []string{`"pay"`, "ambient-role", "ambient-guide", "ambient-skill"} {
			if bytes.Contains(w.LastRequest().Body, []byte(ambient)) == hermetic {
				t.Errorf("with hermetic %v, the model's request is wrong about %s", hermetic, ambient)
			}
		}
		if none := len(fired.All()) == 0; none != hermetic {
			t.Errorf("with hermetic %v, hooks saw %+v", hermetic, fired.All())
		}
	}
}
