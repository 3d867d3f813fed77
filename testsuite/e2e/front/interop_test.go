//go:build interop

package front

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func installed(t *testing.T, variable string) string {
	t.Helper()
	path := os.Getenv(variable)
	if path == "" {
		t.Fatal(variable + " is not set; run make test-interop")
	}
	return path
}

// node starts a script of testdata, which ends with status 0 if all that it asserts holds.
func node(t *testing.T, script string, args ...string) *rig.Process {
	t.Helper()
	env := []string{"NODE_PATH=" + installed(t, "RECKON_TEST_NODE_MODULES"), "TOKEN=" + opsToken}
	return rig.Spawn(t, env, "node", append([]string{filepath.Join("testdata", script)}, args...)...)
}

func wantSuccess(t *testing.T, p *rig.Process) {
	t.Helper()
	if status := p.Wait(t); status != 0 {
		t.Fatalf("it ended with status %d:\n%s", status, p.Stdout())
	}
}

func TestInteropAGUIClientHoldsAConversation(t *testing.T) {
	w := newWorld(t, worker.Options{})
	wantSuccess(t, node(t, "agui.cjs", w.url))
	w.wantPaid(t, "A7 4900")
}

func TestInteropAISDKHoldsAConversation(t *testing.T) {
	w := newWorld(t, worker.Options{})
	wantSuccess(t, node(t, "aisdk.cjs", w.url))
	w.wantPaid(t, "A7 4900")
}

func TestInteropA2ASDKHoldsAConversation(t *testing.T) {
	w := newWorld(t, worker.Options{})
	wantSuccess(t, rig.Spawn(t, nil, installed(t, "RECKON_TEST_PYTHON"), "testdata/talk_a2a.py", w.url, opsToken))
	w.wantPaid(t, "A7 4900")
}

// The worker serves no workspace, no network and no remote, and its model asks for nothing with a random prompt.
func TestInteropSchemathesisFindsNoServerError(t *testing.T) {
	w := newWorld(t, worker.Options{Config: worker.Config{HTTP: worker.HTTP{RequestsPerSecond: 10_000}}})
	known := w.Run(agent.Request{Prompt: "edit it", Workspace: new(agent.Workspace)}).RunID
	dir := t.TempDir()
	// The second pass gets past the search for a run and for a preset.
	for _, parameters := range []string{"", fmt.Sprintf("[parameters]\n\"path.id\" = %q\n\"path.agent\" = \"support\"\n", known)} {
		rig.WriteFile(t, filepath.Join(dir, "schemathesis.toml"), parameters)
		command := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(installed(t, "RECKON_TEST_PYTHON")), "schemathesis"), "run", w.url+"/openapi.json",
			"--url", w.url, "--header", "Authorization: Bearer "+opsToken, "--seed", "1", "--max-examples", "12", "--phases", "fuzzing", "--workers", "2",
			"--checks", "not_a_server_error,response_schema_conformance,content_type_conformance", "--suppress-health-check", "all", "--request-timeout", "120")
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
}

// screenshots are kept only if $RECKON_TEST_SCREENSHOTS names a directory for them.
func screenshots(t *testing.T) string {
	return cmp.Or(os.Getenv("RECKON_TEST_SCREENSHOTS"), t.TempDir())
}

func TestInteropBrowserSettlesAllKindsFromTheInboxThroughARestart(t *testing.T) {
	f, s := newFleet(t)
	victim := f.Embedded()
	var runs []*client.Run
	start := func(id string, request agent.Request, state agent.State) {
		request.Scope = agent.Scope{Tenant: "acme", Project: "shop"}
		run, err := f.Client.Start(t.Context(), id, request)
		expect.NoError(t, err)
		rig.State(t, run, state)
		runs = append(runs, run)
	}
	start("transfer-311", agent.Request{Prompt: "transfer B-311", OnUnknown: agent.Stop}, agent.StateDone)
	start("fix-retries", agent.Request{Prompt: "edit <img src=x onerror=alert(1)>", Workspace: new(agent.Workspace), Tools: agent.ToolSet{Ask: []string{"edit_file"}}}, agent.StateNeedsApproval)
	start("refund-1042", agent.Request{Prompt: "refund A-1042"}, agent.StateNeedsApproval)
	start("refund-1043", agent.Request{Prompt: "refund A-1043"}, agent.StateNeedsApproval)

	browser := node(t, "inbox.cjs", "http://"+f.Config.HTTP.Listen, screenshots(t))
	browser.Await(t, "kill the worker")
	victim.Kill()
	browser.Await(t, "start the worker")
	f.Embedded()
	start("parcel-77", agent.Request{Prompt: "ask me", Tools: asking, Stream: true}, agent.StateNeedsApproval)
	wantSuccess(t, browser)

	s.wantPaid(t, "A-1042 2500", "B-311 4900")
	expect.Contains(t, rig.Result(t, runs[3], agent.Succeeded).Text, "refunded last week")
	expect.Contains(t, rig.Result(t, runs[4], agent.Succeeded).Text, "Leeds")
	transfers := all(t, f.Client.Effects(t.Context(), agent.EffectFilter{Tool: "transfer"}))
	expect.Equal(t, "the verdict", fmt.Sprint(transfers[0].Outcome, " by ", transfers[0].DecidedBy), "applied by ops")

	wantSuccess(t, node(t, "temporal.cjs", f.Config.HTTP.TemporalUI, screenshots(t)))
}

func TestInteropChatExampleSendsOnceAndSaysWhenItIsOffline(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, rig.Shared(t), func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 0 {
			return testsuite.Use("refund", `{"order": "A7", "cents": 100}`)
		}
		return testsuite.Say("<b>It is paid.</b>")
	})
	program := filepath.Join(t.TempDir(), "chat")
	if output, err := exec.Command("go", "build", "-ldflags", "-w", "-o", program, filepath.Join(rig.Repository(), "examples", "chat")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	config := filepath.Join(t.TempDir(), "config.json")
	rig.WriteFile(t, config, string(plainjson.Must(f.Config)))
	service := rig.Spawn(t, []string{"TEMPORAL_ADDRESS=" + f.Server.Address, "RECKON_CONFIG=" + config}, program, "-listen", "127.0.0.1:0")
	wantSuccess(t, node(t, "chat.cjs", service.Await(t, `open (\S+)/ `)[1]))
	expect.Equal(t, "refunds", strings.Count(service.Stdout(), "refunded 100 cents"), 1)
	expect.Equal(t, "workflows", workflowTypes(t, f.Temporal, f.Config.TaskQueue, 1), map[string]int{agent.WorkflowType: 1})
}

func TestInteropErasedContentIsInNoRowOfPostgreSQL(t *testing.T) {
	const marker = "zebrafinch"
	database := rig.Database(t)
	w := newWorld(t, worker.Options{Config: worker.Config{Store: database}})
	scope := agent.Scope{Tenant: "acme", Session: marker}
	run := w.Start(agent.Request{Prompt: "refund " + marker, Scope: scope})
	rig.State(t, run, agent.StateNeedsApproval)
	w.send(acmeToken, "GET", "/", "").want(t, http.StatusOK, marker)
	expect.NoError(t, run.Approve(t.Context(), agent.Approval{Approved: true, Message: marker}))
	rig.Result(t, run, agent.Succeeded)
	dump := func() string {
		output, err := exec.Command("pg_dump", database).Output()
		expect.NoError(t, err)
		return string(output)
	}
	expect.Contains(t, dump(), marker)

	erased, err := api(w.url, acmeToken).Erase(t.Context(), agent.Erasure{Scope: agent.Scope{Session: marker}})
	expect.NoError(t, err)
	expect.Equal(t, "what is left", erased.Left, nil)
	if rows := dump(); strings.Contains(rows, marker) || strings.Contains(rows, hex.EncodeToString([]byte(marker))) {
		t.Error("a row still has the content")
	}
	_, err = run.Status(t.Context())
	wantCode(t, err, agent.CodeNotFound)
}
