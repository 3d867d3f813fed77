//go:build linux

package skills_test

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/testsuite"
)

func TestSandboxHasItsOwnSkillsAndACopyOfTheWorkers(t *testing.T) {
	const keyEnv = "RECKON_TEST_FAKE_E2B_KEY"
	t.Setenv(keyEnv, testsuite.E2BKey)
	cloud := testsuite.NewE2B(t)
	settings := config.Config{Skills: []string{notes(t)}, E2B: e2b.Config{APIURL: cloud.URL, SandboxURL: cloud.URL, APIKeyEnv: keyEnv}}
	git := repository(t, &settings, map[string]string{".claude/skills/release/SKILL.md": skill("release", ""), ".agents": "a file"})
	w := newWorker(t, usingNotes, settings)
	w.Run(agent.Request{Prompt: "go", Workspace: &agent.Workspace{Sandbox: "e2b", Git: git}}, agent.Succeeded)
	expect.Contains(t, w.LastRequest().System, "About release")
	expect.Contains(t, w.Model.Requests()[1].Results()[0], "/.reckon/imports/", "2 of its files were not copied")
	wantNotesUsed(t, w)

	request := agent.Request{Prompt: "go", Scope: agent.Scope{Session: "s"}, Workspace: &agent.Workspace{Sandbox: "e2b"}}
	request.Workspace.Setup = []string{
		"mkdir -p .agents .claude/skills/own && ln -sfn skills .agents/skills",
		"echo '" + skill("own", "") + "' >.claude/skills/own/SKILL.md",
	}
	w.Run(request, agent.Succeeded)
	request.Workspace.Setup = nil
	result := w.Run(request, agent.Succeeded)
	expect.Contains(t, strings.Join(result.Warnings, "\n"), ".agents/skills: skipped")
	expect.Contains(t, w.LastRequest().System, "About notes", "About own")
}
