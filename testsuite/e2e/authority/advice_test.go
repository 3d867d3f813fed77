package authority_test

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestAdviceNamesNoFileThatARuleHides(t *testing.T) {
	t.Parallel()
	reads := testsuite.Use("read_file", object{"path": "/notes"}).
		And("read_file", object{"path": "zebra"}).
		And("read_file", object{"path": "unlisted/zebra"})
	h := scripted(t, worker.Options{}, reads)
	hidden := []string{"notes.denied", "notes.asked", "notes.key", "unlisted/notes.1", "unfound/notes.2"}
	for _, name := range append(hidden, "notes.txt") {
		rig.WriteFile(t, h.Workspace+"/"+name, "")
	}
	request := in(h.Workspace)
	request.Tools.Deny = []string{"*(*.denied)", "list_dir(unlisted/)", "glob(unfound/)"}
	request.Tools.Ask = []string{"read_file(*.asked)"}
	rig.Result(t, h.Start(request), agent.Succeeded)

	results := told(t, h.Model, "did you mean notes.txt?", "holds: notes.txt", "does not exist")
	if all := strings.Join(results, "\n"); strings.Count(all, "notes.") != 2 || strings.Contains(all, "unfound") {
		t.Errorf("the model was told:\n%s", all)
	}
}

func TestUnknownNameIsAnsweredWithTheKnownOnes(t *testing.T) {
	t.Parallel()
	mistakes := testsuite.Use("ReadFile", object{}).
		And("Bash", object{}).
		And("teleport", object{}).
		And("job_output", object{"job_id": "1"}).
		And("child_result", object{"child_id": "1"}).
		And("load_skill", object{"name": "invoice"}).
		And("read_artifact", object{"id": "notes.txt"})
	h := scripted(t, worker.Options{}, testsuite.Use("run_command", object{"command": "sleep 600", "background": true}), mistakes)
	rig.WriteFile(t, h.Workspace+"/.agents/skills/invoices/SKILL.md", "---\nname: invoices\ndescription: Helps.\n---\nHelp.")
	rig.Result(t, h.Start(in(h.Workspace)), agent.Succeeded)

	results := told(t, h.Model, "job_id: ", "did you mean read_file", "did you mean run_command?", "it has: ask_user, ",
		"still running", "delegate starts one", "did you mean invoices?", "not a file's path")
	contains(t, "the answer about a job", results[4], strings.Fields(results[0])[1])
}
