package teams

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestContinuedChildKeepsItsConversationAndCopy(t *testing.T) {
	t.Parallel()
	again := args{"role": "worker", "task": "now the rest", "continuation_of": "$0"}
	h := rig.InProcess(t, cast{
		"lead": {
			use("delegate", task("worker", "a")), use("read_file", args{"path": "copy.txt"}), use("delegate", again), use("delegate", again),
			use("child_merge", child(0)).And("child_merge", child(1)).And("child_merge", child(1)),
		},
		"a": {use("run_command", command("cp draft.txt copy.txt")), say("half"), use("run_command", command("echo more >> copy.txt; rm draft.txt"))},
	}.respond, worker.Options{})
	rig.WriteFile(t, filepath.Join(h.Workspace, "draft.txt"), "uncommitted\n")
	rig.Result(t, h.Start(lead(h.Workspace)), agent.Succeeded)
	heard(t, h.Model, "lead", "half", "Error", "gone on from that one already", "merge that", "Merged 2 files", "merged already")
	heard(t, h.Model, "a", "now the rest")
	hasFiles(t, h.Workspace, map[string]string{"copy.txt": "uncommitted\nmore\n", "draft.txt": ""})
	if left := copies(t, h.Options.Config.DataDir); len(left) > 0 {
		t.Errorf("copies are left: %q", left)
	}
}

func TestChildKeepsToAWriteSetOfFilesYetToBeMade(t *testing.T) {
	t.Parallel()
	h := rig.InProcess(t, cast{
		"lead": {use("delegate", task("worker", "a")), use("child_merge", child(0))},
		"a": {
			use("write_file", file("new.md", "new")).And("write_file", file("other.md", "x")).
				And("run_command", command("echo x > stray.md; mkdir -p docs; echo page > docs/page.md")),
		},
	}.respond, worker.Options{})
	r := lead(h.Workspace)
	r.Workspace.Writable = []string{"new.md", "unused.md", "docs/"}
	rig.Result(t, h.Start(r), agent.Succeeded)
	heard(t, h.Model, "lead", "Merged 2 files")
	hasFiles(t, h.Workspace, map[string]string{"new.md": "new", "docs/page.md": "page\n"})
	if left, _ := filepath.Glob(filepath.Join(h.Workspace, "*")); len(left) != 2 {
		t.Errorf("the workspace holds %q", left)
	}
}

func TestMergeIsHeldToTheRulesForWriting(t *testing.T) {
	t.Parallel()
	h := rig.InProcess(t, cast{
		"lead": {use("delegate", task("worker", "a")).And("delegate", task("worker", "b")), use("child_merge", child(0)).And("child_merge", child(1))},
		"a":    {use("run_command", command("echo a | tee a.txt > LICENSE"))}, "b": {use("run_command", command("echo b > ci.yml"))},
	}.respond, worker.Options{})
	r := lead(h.Workspace)
	r.Tools.Deny, r.Tools.Ask = []string{"write_file(LICENSE)"}, []string{"write_file(*.yml)"}
	run := h.Start(r)
	if pending := rig.State(t, run, agent.StateNeedsApproval).Pending[0]; pending.Tool != "child_merge" || !strings.Contains(pending.Reason, "ci.yml") {
		t.Errorf("the run waits for %+v", pending)
	}
	hasFiles(t, h.Workspace, map[string]string{"ci.yml": ""})
	approve(t, run)
	rig.Result(t, run, agent.Succeeded)
	heard(t, h.Model, "lead", "write_file(LICENSE) denies", "Merged 1")
	hasFiles(t, h.Workspace, map[string]string{"ci.yml": "b\n", "a.txt": "", "LICENSE": ""})
}

func TestChildInheritsPlanMode(t *testing.T) {
	t.Parallel()
	var world ledger
	h := rig.InProcess(t, cast{
		"lead": {use("delegate", task("worker", "a")), use("child_merge", child(0))},
		"a":    {use("write_file", file("x", "x")).And("post", posting{"x"}).And("exit_plan", args{"plan": "go"})},
	}.respond, worker.Options{Tools: []agent.Tool{world.tool()}})
	r := lead(h.Workspace)
	r.Tools.Plan = true
	rig.Result(t, h.Start(r), agent.Succeeded)
	heard(t, h.Model, "a", "plan mode", "plan mode", `no tool "exit_plan"`)
	heard(t, h.Model, "lead", "plan mode")
	world.holds(t)
}

func TestUnmergedCopyExpiresOnceItsParentHasEnded(t *testing.T) {
	t.Parallel()
	delegation := use("delegate", task("worker", "a"))
	h := rig.InProcess(t, cast{"lead": {delegation}, "live": {delegation, held(say("never"), t.Context().Done())}}.respond, worker.Options{})
	dataDir, r := h.Options.Config.DataDir, lead(h.Workspace)
	rig.Result(t, h.Start(r), agent.Succeeded)
	ended := copies(t, dataDir)[0]
	r.Prompt = "live"
	h.Start(r)
	reached(t, h.Model, "live", 1)
	check(t, os.Mkdir(filepath.Join(dataDir, "copies", "0-of-another-store"), 0o700))
	kept := slices.DeleteFunc(copies(t, dataDir), func(dir string) bool { return dir == ended })
	for _, dir := range append(slices.Clone(kept), ended) {
		check(t, os.Chtimes(dir, time.Time{}, time.Now().AddDate(0, 0, -8)))
	}
	rig.Eventually(t, "the ended run's copy is gone", func() bool { return !exists(ended) })
	h.Worker.Stop() // which waits for the sweep to end
	if left := copies(t, dataDir); !slices.Equal(left, kept) {
		t.Errorf("the copies left are %q, want %q", left, kept)
	}
}

func report(status string, paths ...string) args {
	citations := []args{}
	for _, path := range paths {
		citations = append(citations, args{"path": path, "start_line": 1, "end_line": 1, "claim": "it says so"})
	}
	return args{"status": status, "summary": "found", "citations": citations}
}

func TestExploreReportsVerifiedEvidence(t *testing.T) {
	t.Parallel()
	changed := make(chan struct{})
	h := rig.InProcess(t, cast{
		"lead": {
			use("delegate", task("explore", "sure")).And("delegate", task("explore", "stuck")),
			use("run_command", command("echo moved > still.txt")), use("child_result", child(0)),
		},
		"sure":  {held(use("submit_result", report("completed", "moving.txt")), changed), use("submit_result", report("completed", "still.txt"))},
		"stuck": {held(use("submit_result", report("blocked", "moving.txt")), changed)},
	}.respond, worker.Options{})
	rig.WriteFile(t, filepath.Join(h.Workspace, "still.txt"), "the cited line\n")
	rig.WriteFile(t, filepath.Join(h.Workspace, "moving.txt"), "before\n")
	run := h.Start(agent.Request{Prompt: "lead", Workspace: &agent.Workspace{Root: h.Workspace}})
	reached(t, h.Model, "stuck", 0)
	if tools := reached(t, h.Model, "sure", 0).Tools; slices.Contains(tools, "write_file") || slices.Contains(tools, "run_command") {
		t.Errorf("an explorer has %q", tools)
	}
	rig.WriteFile(t, filepath.Join(h.Workspace, "moving.txt"), "after\n")
	close(changed)
	rig.Result(t, run, agent.Succeeded)
	heard(t, h.Model, "sure", "moving.txt", "changed")
	heard(t, h.Model, "lead", "the cited line", "excerpt_sha256", `"blocked"`, `"drift":["moving.txt"]`, "is stale: still.txt")
	if told := reached(t, h.Model, "lead", 2).Messages; !strings.Contains(told[len(told)-1].Text, "is stale: still.txt") {
		t.Errorf("after its command the parent heard only %q", told[len(told)-1].Text)
	}
}
