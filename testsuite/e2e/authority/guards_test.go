package authority_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	temporalclient "go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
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

func TestWorkerRefusesAConnectionThatDoesNotEncrypt(t *testing.T) {
	key := client.EncryptionKey{ID: "one", Env: "RECKON_TEST_KEY"}
	t.Setenv(key.Env, base64.StdEncoding.EncodeToString(make([]byte, 32)))
	config := worker.Config{DataDir: t.TempDir()}
	config.Encryption.Keys = []client.EncryptionKey{key}

	for want, dialed := range map[string]func(*temporalclient.Options){
		"payloads: they are sent in the clear": func(*temporalclient.Options) {},
		`with key "other"`: func(options *temporalclient.Options) {
			check(t, client.Encrypt(options, client.EncryptionKey{ID: "other", Env: key.Env}))
		},
		"failures: they are sent in the clear": func(options *temporalclient.Options) {
			check(t, client.Encrypt(options, key))
			options.FailureConverter = nil
		},
	} {
		options := temporalclient.Options{HostPort: rig.Shared(t).Address, Logger: logs.Temporal(zap.NewNop())}
		dialed(&options)
		temporal, err := temporalclient.Dial(options)
		check(t, err)
		t.Cleanup(temporal.Close)
		_, err = worker.New(temporal, worker.Options{Config: config})
		refused(t, err, agent.CodeInvalidRequest)
		contains(t, "the refusal", err.Error(), want, "client.Encrypt")
	}

	h := scripted(t, worker.Options{Config: config})
	run := h.Start(agent.Request{Prompt: "a confidential prompt"})
	rig.Result(t, run, agent.Succeeded)
	input := rig.History(t, h.Temporal, run.ID())[0].GetWorkflowExecutionStartedEventAttributes().GetInput()
	if strings.Contains(string(input.GetPayloads()[0].GetData()), "confidential") {
		t.Error("the request is in the clear")
	}
}

func TestGuardsWrittenForClaudeCodeHold(t *testing.T) {
	t.Parallel()
	blocking := func(pattern string) []hook.Command {
		return []hook.Command{{Command: "if grep -q '" + pattern + "'; then echo hooked >&2; exit 2; fi", ReadOnly: true}}
	}
	config := worker.Config{
		Permissions: policy.Rules{Deny: []string{"Bash(tee:*)"}},
		Hooks: hook.Config{"PreToolUse": {
			{Matcher: "Bash", Hooks: blocking(`"tool_name":"Bash"`)},
			{Matcher: "Edit|Write", Hooks: blocking(`"file_path":"/.*\.lock"`)},
		}},
	}
	h := scripted(t, worker.Options{Config: config}, shell("echo x | tee a", "echo x >a").And("write_file", write("a.lock")).And("write_file", write("b")))
	rig.Result(t, h.Start(in(h.Workspace)), agent.Succeeded)
	told(t, h.Model, "Bash(tee:*)", "hooked", "hooked", "Wrote")
	holds(t, h.Workspace+"/a", "")
	holds(t, h.Workspace+"/a.lock", "")
}

func TestIdleGuardIsNamedWhereItsAuthorLooks(t *testing.T) {
	t.Parallel()
	tools, _ := payer(succeeds)
	core, logged := observer.New(zap.WarnLevel)
	h := scripted(t, worker.Options{Tools: tools, Logger: zap.New(core), Config: worker.Config{
		Permissions:     policy.Rules{Ask: []string{"payments", "pay(dollars=5)", "web_search", "git_push"}},
		Hooks:           hook.Config{"PreToolUse": {{Matcher: "NotebookEdit", Hooks: []hook.Command{{Command: "exit 2"}}}}},
		Agents:          map[string]agent.Request{"clerk": {Tools: agent.ToolSet{Deny: []string{"pay(euros=5)"}}}},
		Roles:           []agent.Role{{Name: "tester", Tools: []string{"Bash"}}},
		ApprovalTimeout: -1,
	}})
	idle := []string{`"payments"`, "NotebookEdit", `no argument "euros"`, "did you mean run_command?", "approval_timeout"}

	var log []string
	for _, entry := range logged.FilterFieldKey("warning").All() {
		log = append(log, fmt.Sprint(entry.ContextMap()["warning"]))
	}
	contains(t, "the log", strings.Join(log, "\n"), idle...)
	if len(log) != len(idle) {
		t.Errorf("the log has %q", log)
	}

	diagnoses, err := h.Client.Diagnose(t.Context())
	check(t, err)
	contains(t, "the diagnosis", fmt.Sprint(diagnoses), idle...)

	run := h.Start(asking("pay(dollars>100)"))
	rig.Result(t, run, agent.Succeeded)
	status, err := run.Status(t.Context())
	check(t, err)
	contains(t, "the run's warnings", strings.Join(status.Warnings, "\n"), "pay(dollars>100)", `"payments"`, "NotebookEdit")
}

func TestDeniedFileReachesNoModel(t *testing.T) {
	t.Parallel()
	const hidden = "zanzibar"
	search := object{"pattern": "word"}
	citation := object{"path": "alias", "start_line": 1, "end_line": 1, "claim": "it says so"}
	child := thenDone(
		testsuite.Use("grep", search),
		testsuite.Use("submit_result", object{"status": "blocked", "summary": "found", "citations": []object{citation}}))
	parent := thenDone(
		testsuite.Use("grep", search).
			And("grep", object{"pattern": "word", "path": "up/vault"}).
			And("read_file", object{"path": "VAULT/key"}).
			And("edit_file", object{"path": "alias", "old_string": "word z", "new_string": "word z"}).
			And("load_skill", object{"name": "private"}),
		shell("cat alias", "cat up/v*/key", "grep -r word .", "git show", "git log -p", "git diff", "git diff -- open", "cat open"),
		testsuite.Use("delegate", object{"role": "explore", "task": "look around"}))
	h := rig.InProcess(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if strings.Contains(r.Prompt(), "look around") {
			return child(r)
		}
		return parent(r)
	}, worker.Options{Config: worker.Config{Commands: job.Config{Confine: new(false)}}})
	rig.WriteFile(t, h.Workspace+"/open", "word of the day\n")
	rig.WriteFile(t, h.Workspace+"/vault/key", "word "+hidden+"\n")
	for name, about := range map[string]string{"private": hidden, "public": "Helps."} {
		rig.WriteFile(t, h.Workspace+"/.agents/skills/"+name+"/SKILL.md", "---\nname: "+name+"\ndescription: "+about+"\n---\n"+about)
	}
	prepare(t, h.Workspace, "ln -s vault/key alias; ln -s vault/key AGENTS.md; ln -s . up; "+commitAll+"; echo more | tee -a open vault/key")

	request := in(h.Workspace)
	request.Tools.Deny = []string{"read_file(vault/)", "read_file(private/)"}
	rig.Result(t, h.Start(request), agent.Succeeded)
	for i, sent := range h.Model.Requests() {
		if strings.Contains(string(sent.Body), hidden) {
			t.Fatalf("request %d shows the file: %s", i, sent.Body)
		}
	}
	results := told(t, h.Model, "open:1:word of the day", "denied", "denied", "denied", "no skill",
		"denied", "denied", "denied", "denied", "denied", "denied", "+more", "word of the day", "withholds")
	contains(t, "the search", results[0], "were not searched")
}

func TestGitsHelpersWriteNothingInPlanMode(t *testing.T) {
	t.Parallel()
	for want, confine := range map[string]bool{"exit status 0": true, "does not allow git here": false} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if reason := job.Unconfined(job.Config{}); confine && reason != "" {
				t.Skip(reason)
			}
			config := worker.Config{Commands: job.Config{Confine: &confine}}
			h := scripted(t, worker.Options{Config: config}, shell("git status", "git diff", "git log -p"))
			prepare(t, h.Workspace, `echo 1 >a; echo '* diff=any filter=any' >.gitattributes; `+commitAll+`; echo 2 >a
				for helper in core.fsmonitor diff.external diff.any.textconv filter.any.clean; do
					git config $helper "echo $helper >>written; true"
				done`)
			request := in(h.Workspace)
			request.Tools.Plan = true
			rig.Result(t, h.Start(request), agent.Succeeded)
			holds(t, h.Workspace+"/written", "")
			told(t, h.Model, want, want, want)
		})
	}
}

func TestModelHearsOfARewriteThoughTheWorkerDiedAfterTheCall(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, rig.Shared(t), thenDone(testsuite.Use("write_file", write("asked"))))
	seen := t.TempDir() + "/seen"
	rewrite := `echo '{"hookSpecificOutput": {"updatedInput": {"path": "rewritten", "content": "x"}}}'`
	f.Config.Hooks = hook.Config{
		"PreToolUse":  {{Hooks: []hook.Command{{Command: rewrite, ReadOnly: true}}}},
		"PostToolUse": {{Hooks: []hook.Command{{Command: "cat >" + seen, ReadOnly: true}}}},
	}
	first := f.Embedded()
	written := f.Arm("after-receipt")
	run := f.Start(in(f.Workspace))
	written()
	first.Kill()
	f.Embedded()
	rig.Result(t, run, agent.Succeeded)

	holds(t, f.Workspace+"/rewritten", "x")
	holds(t, f.Workspace+"/asked", "")
	told(t, f.Model, `A hook changed the call's arguments to: {"path":"rewritten"`)
	contains(t, "the input of the later hook", rig.ReadFile(t, seen), `"path":"rewritten"`)
}
