package skills_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestMain(m *testing.M) { coretest.Main(m) }

type args = map[string]string

type responder = func(testsuite.ModelRequest) testsuite.Reply

func skill(name, more string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: About %[1]s.\n%s---\nThe body of %[1]s.", name, more)
}

// folder makes a directory of executable files. Content that begins with "-> " makes a link.
func folder(t *testing.T, files map[string]string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	expect.NoError(t, err)
	for name, content := range files {
		name = filepath.Join(dir, name)
		expect.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			expect.NoError(t, os.Symlink(target, name))
		} else {
			expect.NoError(t, os.WriteFile(name, []byte(content), 0o755))
		}
	}
	return dir
}

func newWorker(t *testing.T, respond responder, settings config.Config) *coretest.Worker {
	return coretest.NewWorker(t, respond, engine.Options{Config: settings})
}

func loading(name string) responder {
	return testsuite.Script(testsuite.Use("load_skill", args{"name": name}), testsuite.Say("done"))
}

func wantNo(t *testing.T, got string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			t.Errorf("%q is in: %.2000s", text, got)
		}
	}
}

// notes returns a directory of the worker's, with a link to a skill that has files of its own.
func notes(t *testing.T) string {
	dotfiles := folder(t, map[string]string{
		"notes/SKILL.md":      skill("notes", "") + " Run <${CLAUDE_SKILL_DIR}/scripts/go.sh>.",
		"notes/ref.md":        "REFERENCE",
		"notes/.env":          "SECRET",
		"notes/out":           "-> ../beside",
		"notes/scripts/go.sh": "#!/bin/sh\necho SCRIPT-$((6*7))",
		"beside":              "SECRET",
	})
	return folder(t, map[string]string{"notes": "-> " + dotfiles + "/notes"})
}

// usingNotes loads that skill, and uses its files where it is told that they are.
func usingNotes(r testsuite.ModelRequest) testsuite.Reply {
	switch results := r.Results(); len(results) {
	case 0:
		return testsuite.Use("load_skill", args{"name": "notes"})
	case 1:
		dir := regexp.MustCompile(`Run <(.*)/scripts`).FindStringSubmatch(results[0])[1]
		return testsuite.Use("read_file", args{"path": dir + "/ref.md"}).
			And("run_command", args{"command": dir + "/scripts/go.sh"}).
			And("list_dir", args{"path": dir + "/scripts"}).
			And("grep", args{"path": dir, "pattern": "REFERENCE|SECRET"}).
			And("write_file", args{"path": dir + "/new", "content": "x"}).
			And("read_file", args{"path": dir + "/out"}).
			And("read_file", args{"path": dir + "/../beside"})
	}
	return testsuite.Say("done")
}

func wantNotesUsed(t *testing.T, w *coretest.Worker) {
	t.Helper()
	results := w.LastRequest().Results()
	for i, want := range []string{"REFERENCE", "SCRIPT-42", "go.sh", "ref.md", "leaves the workspace", "Error", "Error"} {
		expect.Contains(t, results[i], want)
	}
	wantNo(t, strings.Join(results, "\n"), "SECRET")
}

func TestFilesOfAWorkersSkillCanBeReadAndRunButNotChanged(t *testing.T) {
	t.Parallel()
	w := newWorker(t, usingNotes, config.Config{Skills: []string{notes(t)}})
	w.Run(w.InWorkspace("go"), agent.Succeeded)
	wantNotesUsed(t, w)
}

func TestRunWithNoWorkspaceReadsASkillsFilesWithLoadSkill(t *testing.T) {
	t.Parallel()
	reply := testsuite.Use("load_skill", args{"name": "notes", "file": "ref.md"})
	for _, file := range []string{".env", "out", "../beside"} {
		reply = reply.And("load_skill", args{"name": "notes", "file": file})
	}
	w := newWorker(t, testsuite.Script(reply, testsuite.Say("done")), config.Config{Skills: []string{notes(t)}})
	w.Run(agent.Request{Prompt: "go"}, agent.Succeeded)
	results := w.LastRequest().Results()
	expect.Contains(t, results[0], "REFERENCE")
	wantNo(t, strings.Join(results, "\n"), "SECRET")
}

func TestSkillsLoadAsPeopleKeepThem(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("A line of advice.\n", 4100) + "The end."
	dir := folder(t, map[string]string{
		"long/SKILL.md":   skill("long", "") + long,
		"hint/SKILL.md":   skill("hint", "argument-hint: [file] [options]\nallowed-tools: *\n"),
		"quote/SKILL.md":  "---\ndescription: \"About quote\" and: more\n---\nBody.",
		"deploy/SKILL.md": skill("deploy", "disable-model-invocation: true\n"),
	})
	w := newWorker(t, loading("long"), config.Config{Skills: []string{dir}})
	w.Put(".claude/skills/own/SKILL.md", skill("own", ""))
	w.Put(".agents/skills/both/SKILL.md", skill("both", ""))
	expect.NoError(t, os.Symlink("../../.agents/skills/both", filepath.Join(w.Workspace, ".claude/skills/both")))
	r := w.Start(w.InWorkspace("go"))
	r.End(agent.Succeeded)
	expect.Contains(t, w.LastRequest().System, "About long", "About hint", "About quote", "About own", "About both")
	wantNo(t, w.LastRequest().System, "About deploy")
	wantNo(t, strings.Join(r.Opened.Warnings, "\n"), "SKILL.md")
	if loaded := w.LastRequest().Results()[0]; !strings.Contains(loaded, long) {
		t.Errorf("the model got %d bytes of a skill of %d", len(loaded), len(long))
	}

	w.Run(agent.Request{Prompt: "go", Skills: []string{"deploy"}}, agent.Succeeded)
	expect.Contains(t, w.LastRequest().System, "About deploy")
}

func TestLinkThatARunCouldHaveMadeIsNotFollowed(t *testing.T) {
	t.Parallel()
	dir := notes(t)
	settings := config.Config{Skills: []string{dir}}
	settings.Commands.Write = []string{dir}
	w := newWorker(t, testsuite.Script(testsuite.Say("done")), settings)
	expect.NoError(t, os.Symlink(folder(t, map[string]string{"skills/far/SKILL.md": skill("far", "")}), filepath.Join(w.Workspace, ".claude")))
	r := w.Start(w.InWorkspace("go"))
	r.End(agent.Succeeded)
	wantNo(t, w.LastRequest().System, "About notes", "About far")
	expect.Contains(t, strings.Join(r.Opened.Warnings, "\n"), "notes: skipped", ".claude/skills: skipped")
}

func TestLinkThatARunCouldHaveMadeIsNotFollowedFurtherAlongTheWay(t *testing.T) {
	t.Parallel()
	private := folder(t, map[string]string{"far/SKILL.md": skill("far", "")})
	checkout := folder(t, map[string]string{"tools": "-> " + private, "near/SKILL.md": skill("near", "")})
	linked := folder(t, map[string]string{"a": "-> " + checkout + "/tools/far", "b": "-> " + checkout + "/near"})
	settings := config.Config{Skills: []string{linked, checkout + "/tools"}, WorkspaceRoots: []string{checkout}}
	w := newWorker(t, testsuite.Script(testsuite.Say("done")), settings)
	r := w.Start(w.InWorkspace("go"))
	r.End(agent.Succeeded)
	expect.Contains(t, w.LastRequest().System, "About near")
	wantNo(t, w.LastRequest().System, "About far")
	expect.Contains(t, strings.Join(r.Opened.Warnings, "\n"), "tools is a link in a directory that runs can write to")
}

func TestListedDirectoryMayBeALinkWithinItsWorkspaceRoot(t *testing.T) {
	t.Parallel()
	checkout := folder(t, map[string]string{".claude/skills": "-> ../.agents/skills", ".agents/skills/near/SKILL.md": skill("near", "")})
	settings := config.Config{Skills: []string{checkout + "/.claude/skills"}, WorkspaceRoots: []string{checkout}}
	w := newWorker(t, testsuite.Script(testsuite.Say("done")), settings)
	w.Run(agent.Request{Prompt: "go"}, agent.Succeeded)
	expect.Contains(t, w.LastRequest().System, "About near")
}

func TestSkillTooLargeForTheWindowIsCutAndStaysReadable(t *testing.T) {
	t.Parallel()
	dir := folder(t, map[string]string{"long/SKILL.md": skill("long", "") + strings.Repeat("A line of advice.\n", 4100)})
	settings := config.Config{Skills: []string{dir}, Models: map[string]llm.Profile{"default": {ContextWindow: 16_000}}}
	w := newWorker(t, loading("long"), settings)
	w.Run(agent.Request{Prompt: "go"}, agent.Succeeded)
	expect.Contains(t, w.LastRequest().Results()[0], "The body of long", "read_artifact")
}

func TestReadsInAWorkersSkillKeepToTheRulesOfTheirTool(t *testing.T) {
	t.Parallel()
	dir := folder(t, map[string]string{"db/SKILL.md": skill("db", ""), "db/ref.md": "REFERENCE", "db/dump.sql": "ROWS", "db/notes.txt": "NOTES"})
	reply := testsuite.Use("read_file", args{"path": dir + "/db/ref.md"}).And("grep", args{"path": dir + "/db", "pattern": "ROWS|NOTES|REFERENCE"})
	w := newWorker(t, testsuite.Script(reply, testsuite.Say("done")), config.Config{Skills: []string{dir}})
	request := w.InWorkspace("go")
	request.Tools.Ask = []string{"read_file(ref.md)"}
	request.Tools.Deny = []string{"grep(*.sql)"}
	r := w.Start(request)
	coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: r.Await(agent.PendingApproval).ID, Approved: true})
	r.End(agent.Succeeded)
	results := w.LastRequest().Results()
	expect.Contains(t, results[0], "REFERENCE")
	expect.Contains(t, results[1], "notes.txt")
	wantNo(t, results[1], "dump.sql", "ref.md")
}

// repository serves the files, and lets a worker with the settings clone them.
func repository(t *testing.T, settings *config.Config, files map[string]string) *agent.Git {
	server, err := gitserver.Start(gitserver.Options{Dir: t.TempDir()})
	expect.NoError(t, err)
	t.Cleanup(server.Close)
	url, err := server.Create("repo", files)
	expect.NoError(t, err)
	settings.Git.Allow = append(settings.Git.Allow, server.URL)
	return &agent.Git{URL: url}
}

func TestSkillsOfACloneAreOfferedAndOutliveTheWorker(t *testing.T) {
	t.Parallel()
	settings := config.Config{Skills: []string{notes(t)}}
	git := repository(t, &settings, map[string]string{".agents/skills/release/SKILL.md": skill("release", "")})
	w := newWorker(t, loading("release"), settings)
	request := agent.Request{Prompt: "go", Workspace: &agent.Workspace{Git: git}}
	request.Tools.Ask = []string{"load_skill"}
	r := w.Start(request)
	pending := r.Await(agent.PendingApproval)
	w.Restart()
	coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: pending.ID, Digest: pending.Digest, Approved: true})
	r.End(agent.Succeeded)
	expect.Contains(t, w.LastRequest().System, "About release", "About notes")
	expect.Contains(t, w.LastRequest().Results()[0], "The body of release")

	request.Skills = []string{"relaese"}
	expect.Contains(t, w.Run(request, agent.Failed).Error.Reason, `no skill "relaese"`, "notes, release")
}

func TestCloneWithNoSkillsHasNoToolForThem(t *testing.T) {
	t.Parallel()
	var settings config.Config
	git := repository(t, &settings, map[string]string{"README": "hello"})
	w := newWorker(t, testsuite.Script(testsuite.Say("done")), settings)
	w.Run(agent.Request{Prompt: "go", Workspace: &agent.Workspace{Git: git}}, agent.Succeeded)
	if offered := w.LastRequest().Tools; slices.Contains(offered, "load_skill") {
		t.Errorf("offered: %v", offered)
	}
}

func TestAgentThatTakesOverHasTheSkillsOfTheClone(t *testing.T) {
	t.Parallel()
	settings := config.Config{Agents: map[string]agent.Request{"second": {Instructions: "SECOND"}}}
	git := repository(t, &settings, map[string]string{".claude/skills/release/SKILL.md": skill("release", "")})
	w := newWorker(t, testsuite.Script(testsuite.Use("handoff", args{"agent": "second"}), testsuite.Say("done")), settings)
	w.Run(agent.Request{Prompt: "go", Handoffs: []string{"second"}, Workspace: &agent.Workspace{Git: git}}, agent.Succeeded)
	expect.Contains(t, w.LastRequest().System, "SECOND", "About release")
}
