package authority_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	temporalclient "go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestWorkerRefusesAConnectionThatDoesNotEncrypt(t *testing.T) {
	key := client.EncryptionKey{ID: "one", Env: "RECKON_TEST_KEY"}
	t.Setenv(key.Env, base64.StdEncoding.EncodeToString(make([]byte, 32)))
	config := worker.Config{DataDir: t.TempDir()}
	config.Encryption.Keys = []client.EncryptionKey{key}

	for want, dialed := range map[string]func(*temporalclient.Options){
		"payloads: they are sent in the clear": func(*temporalclient.Options) {},
		`with key "other"`: func(options *temporalclient.Options) {
			expect.NoError(t, client.Encrypt(options, client.EncryptionKey{ID: "other", Env: key.Env}))
		},
		"failures: they are sent in the clear": func(options *temporalclient.Options) {
			expect.NoError(t, client.Encrypt(options, key))
			options.FailureConverter = nil
		},
	} {
		options := temporalclient.Options{HostPort: rig.Shared(t).Address, Logger: logs.Temporal(zap.NewNop())}
		dialed(&options)
		temporal, err := temporalclient.Dial(options)
		expect.NoError(t, err)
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
	expect.NoError(t, err)
	contains(t, "the diagnosis", fmt.Sprint(diagnoses), idle...)

	run := h.Start(asking("pay(dollars>100)"))
	rig.Result(t, run, agent.Succeeded)
	status, err := run.Status(t.Context())
	expect.NoError(t, err)
	contains(t, "the run's warnings", strings.Join(status.Warnings, "\n"), "pay(dollars>100)", `"payments"`, "NotebookEdit")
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
