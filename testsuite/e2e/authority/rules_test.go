package authority_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestRulesJudgeEveryPartOfACall(t *testing.T) {
	t.Parallel()
	rules := policy.Rules{Allow: []string{"run_command(touch *)", "read_file(.env.test)"}, Deny: []string{"run_command(touch no*)", "read_file(private/)"}}
	h := scripted(t, worker.Options{Config: worker.Config{Permissions: rules}},
		shell("echo x > first; echo $(true | touch no)", "sh -c 'touch nope'", "sudo --version", "echo x > yes").
			And("read_file", object{"path": "alias"}).And("read_file", object{"path": ".env.test"}),
		testsuite.Use("read_file", object{"path": ".env"}))
	for _, name := range []string{"private/key", ".env", ".env.test"} {
		rig.WriteFile(t, h.Workspace+"/"+name, "content of "+name)
	}
	check(t, os.Symlink("private/key", h.Workspace+"/alias"))
	run := h.Start(in(h.Workspace))
	contains(t, "the reason", deny(t, run, "").Reason, ".env", "credentials")
	rig.Result(t, run, agent.Succeeded)
	told(t, h.Model, "touch no*", "touch no*", "denied", "exit status 0", "read_file(private/)", "content of .env.test", "denied")
	holds(t, h.Workspace+"/first", "")
}

func TestWorkersRulesBindTheRequestsOwnCommands(t *testing.T) {
	t.Parallel()
	h := scripted(t, worker.Options{Config: worker.Config{Permissions: policy.Rules{Ask: []string{"run_command(mkdir *)"}, Deny: []string{"run_command(touch *)"}}}})
	request := in(h.Workspace)
	request.Workspace.Setup = []string{"mkdir made", "touch made/no"}
	run := h.Start(request)
	contains(t, "the ask", approve(t, run, "").Arguments, "mkdir made")
	contains(t, "the error", rig.Result(t, run, agent.Failed).Error.Error(), "setup_failed", "denies")
	if entries, err := os.ReadDir(h.Workspace + "/made"); err != nil || len(entries) > 0 {
		t.Errorf("made has %v, %v", entries, err)
	}
}

func TestToolOutsideTheSetIsRefusedBeforeAnyHookOrStart(t *testing.T) {
	t.Parallel()
	tools, calls := payer(succeeds)
	hooks, fired := watching(agent.HookPreToolUse, agent.HookPermissionRequest, agent.HookPostToolUse, agent.HookPostToolUseFailure)
	h := scripted(t, worker.Options{Tools: tools, Hooks: hooks}, pay(5).And("write_file", write("a")))
	request := in(h.Workspace)
	request.Tools = agent.ToolSet{Only: []string{"read_file"}, Ask: []string{"*"}}
	run := h.Start(request)
	if result := rig.Result(t, run, agent.Succeeded); result.SideEffects != agent.EffectsNone {
		t.Errorf("side effects are %s", result.SideEffects)
	}
	told(t, h.Model, `no tool "pay"`, `no tool "write_file"`)
	calls.has(t, 0)
	fired.has(t, 0)
	holds(t, h.Workspace+"/a", "")
	if started := events(t, run, agent.EventToolStarted, agent.EventPending); len(started) > 0 {
		t.Errorf("events: %+v", started)
	}
}

func TestHermeticRunHasNothingAmbientButDenials(t *testing.T) {
	t.Parallel()
	for _, hermetic := range []bool{true, false} {
		tools, _ := payer(succeeds)
		hooks, fired := watching(agent.HookUserPromptSubmit, agent.HookPreToolUse, agent.HookStop)
		config := worker.Config{
			Roles:       []agent.Role{{Name: "ambient-role"}},
			Permissions: policy.Rules{Allow: []string{"read_file(.env)"}, Deny: []string{"write_file"}},
		}
		if hermetic { // a run that started this server would fail
			config.MCPServers = map[string]worker.MCPServer{"broken": {Command: "false"}}
		}
		h := scripted(t, worker.Options{Tools: tools, Hooks: hooks, Config: config}, testsuite.Use("read_file", object{"path": ".env"}).And("write_file", write("a")))
		rig.WriteFile(t, h.Workspace+"/.env", "A=1")
		rig.WriteFile(t, h.Workspace+"/AGENTS.md", "ambient-guide")
		rig.WriteFile(t, h.Workspace+"/.agents/skills/ambient-skill/SKILL.md", "---\nname: ambient-skill\ndescription: Helps.\n---\nHelp.")
		request := in(h.Workspace)
		request.Hermetic = hermetic
		run := h.Start(request)
		if hermetic {
			approve(t, run, "")
		}
		rig.Result(t, run, agent.Succeeded)
		told(t, h.Model, "A=1", "denies")
		for _, ambient := range []string{`"pay"`, "ambient-role", "ambient-guide", "ambient-skill"} {
			if bytes.Contains(lastRequest(h.Model).Body, []byte(ambient)) == hermetic {
				t.Errorf("with hermetic %v, the model's request is wrong about %s", hermetic, ambient)
			}
		}
		if none := len(fired.all()) == 0; none != hermetic {
			t.Errorf("with hermetic %v, hooks saw %+v", hermetic, fired.all())
		}
	}
}
