package preflight_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/policy"
)

func ignoreEvent(context.Context, agent.HookInput) (agent.HookOutput, error) {
	return agent.HookOutput{}, nil
}

func TestRunIsWarnedOfTheGuardsThatCanNeverMatch(t *testing.T) {
	w := setUp(t, nil, coretest.WithHooks(agent.Hook{Event: agent.HookPreToolUse, Matcher: "reed_file", Run: ignoreEvent}),
		func(s *coretest.Settings) { s.Config.Permissions.Deny = []string{"teleport"} })
	request := agent.Request{Prompt: "go", Tools: agent.ToolSet{Deny: []string{"run_comand(rm*)", "write_file"}}}
	warnings := strings.Join(w.Start(request).Opened.Warnings, "\n")
	expect.Contains(t, warnings, `the rule "run_comand(rm*)" never matches`, "run_command", `the worker's rule "teleport"`, "reed_file")
	coretest.WantNoText(t, warnings, `rule "write_file"`)

	request.Hermetic = true
	warnings = strings.Join(w.Start(request).Opened.Warnings, "\n")
	expect.Contains(t, warnings, "run_comand", "teleport")
	coretest.WantNoText(t, warnings, "reed_file")
}

func TestManyIdleRulesAreCountedAndLeaveRoomForOtherWarnings(t *testing.T) {
	w := setUp(t, nil)
	request := agent.Request{Prompt: "go", Roles: []agent.Role{{Name: "helper"}}, Tools: agent.ToolSet{Only: []string{"todo_read"}}}
	for n := range 20 {
		request.Tools.Ask = append(request.Tools.Ask, fmt.Sprint("absent_", n))
	}
	warnings := w.Start(request).Opened.Warnings
	if len(warnings) != 7 {
		t.Fatalf("the warnings are %q", warnings)
	}
	expect.Contains(t, warnings[5], "15 more")
	expect.Contains(t, warnings[6], "lacks the tool delegate")
}

func TestConfigurationThatHasNoEffectIsNamed(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*config.Config){
		`"teleport" never matches`: func(c *config.Config) { c.Permissions.Ask = []string{"teleport"} },
		"in agents.clerk, the rule": func(c *config.Config) {
			c.Agents = map[string]agent.Request{"clerk": {Tools: agent.ToolSet{Deny: []string{"teleport"}}}}
		},
		"agents.clerk fails every run": func(c *config.Config) {
			c.Agents = map[string]agent.Request{"clerk": {Tools: agent.ToolSet{Deny: []string{"run_command(rm"}}}}
		},
		`never offered: there is no tool "fly"`:    func(c *config.Config) { c.Roles = []agent.Role{{Name: "pilot", Tools: []string{"fly"}}} },
		"never offered: there is no model profile": func(c *config.Config) { c.Roles = []agent.Role{{Name: "pilot", Model: "big"}} },
		"nothing is encrypted":                     func(c *config.Config) { c.Encryption.TokenEnv = "RECKON_TEST_TOKEN_THAT_IS_NOT_SET" },
		"70000, which is not a port":               func(c *config.Config) { c.ClosedPorts = []int{70000} },
		"approvals never expire":                   func(c *config.Config) { c.ApprovalTimeout = -1 },
		"git has no credential":                    func(c *config.Config) { c.Git.TokenEnv = "RECKON_TEST_TOKEN_THAT_IS_NOT_SET" },
		"closed_ports closes nothing": func(c *config.Config) {
			c.ClosedPorts = []int{5432}
			c.Commands.Confine = new(false)
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := setUp(t, nil, func(s *coretest.Settings) { change(&s.Config) })
			expect.Contains(t, strings.Join(w.Engine.Planner.ConfigurationWarnings(nil), "\n"), want)
		})
	}
}

func TestSoundConfigurationGetsNoWarning(t *testing.T) {
	w := setUp(t, nil, coretest.WithTools(coretest.DoNothing("deploy", agent.ClassEffect)),
		coretest.WithHooks(agent.Hook{Event: agent.HookSubagentStop, Matcher: "auditor", Run: ignoreEvent}),
		func(s *coretest.Settings) {
			s.Config.Permissions = policy.Rules{Ask: []string{"deploy", "git_push"}, Deny: []string{"run_command(rm *)"}}
			s.Config.Roles = []agent.Role{{Name: "operator", Tools: []string{"deploy", "read_file"}, Model: "default"}}
			s.Config.Agents = map[string]agent.Request{"clerk": {Roles: []agent.Role{{Name: "auditor"}}}}
		})
	if warnings := w.Engine.Planner.ConfigurationWarnings(nil); len(warnings) > 0 {
		t.Errorf("the warnings are %q", warnings)
	}
}
