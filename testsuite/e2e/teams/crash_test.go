package teams

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestFanOutSurvivesKillsDuringWorkAndMerge(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	merging := make(chan struct{})
	team := cast{"lead": {
		use("delegate", background("worker", "a")).And("delegate", background("worker", "b")).
			And("delegate", background("worker", "c")).And("delegate", background("worker", "rival")),
		use("child_control", control(0, "wait")).And("child_control", control(1, "wait")).
			And("child_control", control(2, "wait")).And("child_control", control(3, "wait")),
		held(use("child_merge", child(0)).And("child_merge", child(1)).And("child_merge", child(2)).And("child_merge", child(3)), merging),
	}}
	for name, line := range map[string]string{"a": "one", "b": "three", "c": "five", "rival": "one"} {
		team[name] = []reply{use("run_command", command(fmt.Sprintf(
			`echo %[1]s >> %[1]s.txt; until [ -e go ]; do sleep 0.1; done; rm go; `+
				`sed 's/^%[2]s/& %[1]s/' shared.txt > next && mv next shared.txt`, name, line)))}
	}
	f := rig.NewFleet(t, rig.Shared(t), team.respond)
	rig.WriteFile(t, filepath.Join(f.Workspace, "shared.txt"), "one\ntwo\nthree\nfour\nfive\n")
	worker := f.Worker()
	run := f.Start(lead(f.Workspace))

	rig.Eventually(t, "all four commands are under way", func() bool {
		written, _ := filepath.Glob(filepath.Join(f.Config.DataDir, "copies", "*", "*.txt"))
		return len(written) == 8
	})
	worker.Kill()
	for _, dir := range copies(t, f.Config.DataDir) {
		rig.WriteFile(t, filepath.Join(dir, "go"), "")
	}
	worker = f.Worker()

	reached(t, f.Model, "lead", 2)
	midMerge := f.Arm("mid-act")
	close(merging)
	midMerge()
	worker.Kill()
	if wrote, edited := exists(filepath.Join(f.Workspace, "a.txt")), rig.ReadFile(t, filepath.Join(f.Workspace, "shared.txt"))[3] == ' '; wrote == edited {
		t.Fatalf("the merge was not half done at the kill: wrote %v, edited %v", wrote, edited)
	}
	f.Worker()

	result := rig.Result(t, run, agent.Succeeded)
	hasFiles(t, f.Workspace, map[string]string{
		"a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n", "rival.txt": "", "shared.txt": "one a\ntwo\nthree b\nfour\nfive c\n",
	})
	heard(t, f.Model, "lead", "Merged 2 files", "Merged 2 files", "Merged 2 files", "nothing was merged", "shared.txt")
	if want := []string{"a.txt", "b.txt", "c.txt", "shared.txt"}; !slices.Equal(result.Changed, want) {
		t.Errorf("the result names %q as changed, want %q", result.Changed, want)
	}
	if left, _ := filepath.Glob(filepath.Join(f.Workspace, "*")); len(left) != 4 {
		t.Errorf("the workspace holds %q", left)
	}
	if left := copies(t, f.Config.DataDir); len(left) != 1 {
		t.Errorf("the copies left are %q, want only the rival's", left)
	}
}
