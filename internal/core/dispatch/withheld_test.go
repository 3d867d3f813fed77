package dispatch_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/testsuite"
)

// prepare runs a script in a workspace, outside any run.
func prepare(t *testing.T, dir, script string) {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

const commitAll = "git init -q; git add -A; git -c user.name=test -c user.email=test@localhost commit -qm first"

func TestDeniedFileReachesNoModel(t *testing.T) {
	t.Parallel()
	const hidden = "zanzibar"
	search := calltest.Args{"pattern": "word"}
	citation := calltest.Args{"path": "alias", "start_line": 1, "end_line": 1, "claim": "it says so"}
	child := calltest.ThenDone(
		testsuite.Use("grep", search),
		testsuite.Use("submit_result", calltest.Args{"status": "blocked", "summary": "found", "citations": []calltest.Args{citation}}))
	parent := calltest.ThenDone(
		testsuite.Use("grep", search).
			And("grep", calltest.Args{"pattern": "word", "path": "up/vault"}).
			And("read_file", calltest.Args{"path": "VAULT/key"}).
			And("edit_file", calltest.Args{"path": "alias", "old_string": "word z", "new_string": "word z"}).
			And("load_skill", calltest.Args{"name": "private"}),
		calltest.Shell("cat alias", "cat up/v*/key", "grep -r word .", "git show", "git log -p", "git diff", "git diff -- open", "cat open"),
		testsuite.Use("delegate", calltest.Args{"role": "explore", "task": "look around"}))
	w := coretest.NewWorker(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if strings.Contains(r.Prompt(), "look around") {
			return child(r)
		}
		return parent(r)
	}, engine.Options{Config: config.Config{Commands: job.Config{Confine: new(false)}}})
	w.Put("open", "word of the day\n")
	w.Put("vault/key", "word "+hidden+"\n")
	for name, about := range map[string]string{"private": hidden, "public": "Helps."} {
		w.Put(".agents/skills/"+name+"/SKILL.md", "---\nname: "+name+"\ndescription: "+about+"\n---\n"+about)
	}
	prepare(t, w.Workspace, "ln -s vault/key alias; ln -s vault/key AGENTS.md; ln -s . up; "+commitAll+"; echo more | tee -a open vault/key")

	request := w.InWorkspace("work")
	request.Tools.Deny = []string{"read_file(vault/)", "read_file(private/)"}
	w.Run(request, agent.Succeeded)
	for i, sent := range w.Model.Requests() {
		if strings.Contains(string(sent.Body), hidden) {
			t.Fatalf("request %d shows the file: %s", i, sent.Body)
		}
	}
	results := calltest.Told(t, w, "open:1:word of the day", "denied", "denied", "denied", "no skill",
		"denied", "denied", "denied", "denied", "denied", "denied", "+more", "word of the day", "withholds")
	calltest.Contains(t, "the search", results[0], "were not searched")
}

func TestGitsHelpersWriteNothingInPlanMode(t *testing.T) {
	t.Parallel()
	for want, confine := range map[string]bool{"exit status 0": true, "does not allow git here": false} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if reason := job.Unconfined(job.Config{}); confine && reason != "" {
				t.Skip(reason)
			}
			settings := config.Config{Commands: job.Config{Confine: &confine}}
			w := calltest.Scripted(t, engine.Options{Config: settings}, calltest.Shell("git status", "git diff", "git log -p"))
			prepare(t, w.Workspace, `echo 1 >a; echo '* diff=any filter=any' >.gitattributes; `+commitAll+`; echo 2 >a
				for helper in core.fsmonitor diff.external diff.any.textconv filter.any.clean; do
					git config $helper "echo $helper >>written; true"
				done`)
			request := w.InWorkspace("work")
			request.Tools.Plan = true
			w.Run(request, agent.Succeeded)
			calltest.Holds(t, w, "written", "")
			calltest.Told(t, w, want, want, want)
		})
	}
}
