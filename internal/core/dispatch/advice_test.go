package dispatch_test

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/testsuite"
)

func TestAdviceNamesNoFileThatARuleHides(t *testing.T) {
	t.Parallel()
	reads := testsuite.Use("read_file", calltest.Args{"path": "/notes"}).
		And("read_file", calltest.Args{"path": "zebra"}).
		And("read_file", calltest.Args{"path": "unlisted/zebra"})
	w := calltest.Scripted(t, engine.Options{}, reads)
	hidden := []string{"notes.denied", "notes.asked", "notes.key", "unlisted/notes.1", "unfound/notes.2"}
	for _, name := range append(hidden, "notes.txt") {
		w.Put(name, "")
	}
	request := w.InWorkspace("work")
	request.Tools.Deny = []string{"*(*.denied)", "list_dir(unlisted/)", "glob(unfound/)"}
	request.Tools.Ask = []string{"read_file(*.asked)"}
	w.Run(request, agent.Succeeded)

	results := calltest.Told(t, w, "did you mean notes.txt?", "holds: notes.txt", "does not exist")
	if all := strings.Join(results, "\n"); strings.Count(all, "notes.") != 2 || strings.Contains(all, "unfound") {
		t.Errorf("the model was told:\n%s", all)
	}
}

func TestUnknownNameIsAnsweredWithTheKnownOnes(t *testing.T) {
	t.Parallel()
	mistakes := testsuite.Use("ReadFile", calltest.Args{}).
		And("Bash", calltest.Args{}).
		And("teleport", calltest.Args{}).
		And("job_output", calltest.Args{"job_id": "1"}).
		And("child_result", calltest.Args{"child_id": "1"}).
		And("load_skill", calltest.Args{"name": "invoice"}).
		And("read_artifact", calltest.Args{"id": "notes.txt"})
	w := calltest.Scripted(t, engine.Options{}, testsuite.Use("run_command", calltest.Args{"command": "sleep 600", "background": true}), mistakes)
	w.Put(".agents/skills/invoices/SKILL.md", "---\nname: invoices\ndescription: Helps.\n---\nHelp.")
	w.Start(w.InWorkspace("work")).End(agent.Succeeded)

	results := calltest.Told(t, w, "job_id: ", "did you mean read_file", "did you mean run_command?", "it has: ask_user, ",
		"still running", "delegate starts one", "did you mean invoices?", "not a file's path")
	calltest.Contains(t, "the answer about a job", results[4], strings.Fields(results[0])[1])
}
