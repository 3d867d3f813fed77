package loop

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// argumentLog holds the arguments that a tool or a hook was given.
type argumentLog struct {
	mutex sync.Mutex
	given []string
}

func (l *argumentLog) add(arguments json.RawMessage) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.given = append(l.given, string(arguments))
}

func (l *argumentLog) want(t *testing.T, want ...string) {
	t.Helper()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if diff := cmp.Diff(want, l.given); diff != "" {
		t.Errorf("the arguments that were given differ:\n%s", diff)
	}
}

// payTool leaves its object open, as many hand-written schemas do.
func payTool(log *argumentLog) agent.Tool {
	return agent.Tool{
		Name: "pay",
		Schema: json.RawMessage(`{"type": "object", "properties": {
			"dollars": {"type": "integer"}, "memo": {"type": "string"}, "to": {"type": "array", "items": {"type": "integer"}}}}`),
		Run: func(_ context.Context, _ agent.Call, arguments json.RawMessage) (string, error) {
			log.add(arguments)
			return "paid", nil
		},
	}
}

func TestHookApprovalJournalAndToolHoldTheMendedArguments(t *testing.T) {
	const written = `{"dollars": "30", "memo": null, "to": "[12345678901234567890, 2.0]"}`
	const mended = `{"dollars":30,"to":[12345678901234567890,2]}`
	var paid, hooked argumentLog
	hook := agent.Hook{Event: agent.HookPreToolUse, ReadOnly: true, Run: func(_ context.Context, in agent.HookInput) (agent.HookOutput, error) {
		hooked.add(in.Arguments)
		return agent.HookOutput{}, nil
	}}
	w := setUp(t, testsuite.Script(testsuite.Use("pay", written), testsuite.Say("done")), tools(payTool(&paid)), func(s *settings) {
		s.Hooks = []agent.Hook{hook}
	})
	run := w.Start(agent.Request{Prompt: "go", Tools: agent.ToolSet{Ask: []string{"pay(dollars=30)"}}})
	pending := rig.State(t, run, agent.StateNeedsApproval).Pending[0]
	if pending.Arguments != mended {
		t.Errorf("the approval shows %s", pending.Arguments)
	}
	hooked.want(t, mended)
	must(t, run.Approve(w.ctx, agent.Approval{ID: pending.ID, Digest: pending.Digest, Approved: true}))
	rig.Result(t, run, agent.Succeeded)
	paid.want(t, mended)

	journal, err := store.Open(w.ctx, filepath.Join(w.Options.Config.DataDir, "store.db"))
	must(t, err)
	defer journal.Close()
	execution, err := w.Temporal.DescribeWorkflowExecution(w.ctx, run.ID(), "")
	must(t, err)
	effects, err := store.Get(w.ctx, journal, func(tx *store.Tx) []store.Effect {
		return tx.RunEffects(execution.GetWorkflowExecutionInfo().GetFirstRunId())
	})
	must(t, err)
	var journalled argumentLog
	for _, effect := range effects {
		if effect.Tool == "pay" {
			journalled.add(effect.Arguments)
		}
	}
	journalled.want(t, mended)

	if sentBack := w.last().Messages[1].Calls[0].Arguments; sentBack != written {
		t.Errorf("the model's own call came back as %s", sentBack)
	}
}

func TestNoSpellingOfAnArgumentGetsPastARule(t *testing.T) {
	var paid argumentLog
	reply := testsuite.Use("pay", `{"dollars":13.0}`).
		And("pay", `{"dollars":"1.3e1"}`).
		And("pay", `{"dollars":1,"Dollars":13}`).
		And("pay", `{"dollars":13,"dollars":1}`)
	w := setUp(t, testsuite.Script(reply, testsuite.Say("done")), tools(payTool(&paid)))
	w.succeed(agent.Request{Prompt: "go", Tools: agent.ToolSet{Deny: []string{"pay(dollars=13)"}}})
	paid.want(t)
	for i, reason := range []string{"denied", "denied", `must be spelled "dollars"`, "given twice"} {
		wantText(t, w.last().Results()[i], reason)
	}
}

func TestBuiltInToolsTakeLooseArguments(t *testing.T) {
	reply := testsuite.Use("read_file", `{"path":"a","offset":null,"limit":2.0}`).
		And("multi_edit", args{"path": "a", "edits": `[{"old_string":"old","new_string":"new","replace_all":"true"}]`})
	w := setUp(t, testsuite.Script(reply, testsuite.Say("done")))
	w.put("a", "old old\n")
	w.succeed(w.inWorkspace("go"))
	if got := w.files()["a"]; got != "new new\n" {
		t.Errorf("the file holds %q, and the model was told %q", got, w.last().Results())
	}
}

func TestHostToolStillTakesNullForAPointerOrASlice(t *testing.T) {
	type assignment struct {
		Owner  *string  `json:"owner"`
		Labels []string `json:"labels"`
	}
	assign := agent.NewTool("assign", "", func(_ context.Context, _ agent.Call, in assignment) (assignment, error) { return in, nil })
	const nulls = `{"owner":null,"labels":null}`
	w := setUp(t, testsuite.Script(testsuite.Use("assign", nulls), testsuite.Say("done")), tools(assign))
	w.succeed(agent.Request{Prompt: "go"})
	wantText(t, w.last().Results()[0], nulls)
}

func TestMCPToolsOfOlderDialectsAreCheckedAndCalled(t *testing.T) {
	var called argumentLog
	server := sdk.NewServer(&sdk.Implementation{Name: "old"}, nil)
	for name, schema := range map[string]string{
		"four": `{"$schema": "http://json-schema.org/draft-04/schema#", "type": "object", "properties": {
			"n": {"type": "integer", "minimum": 0, "exclusiveMinimum": true}}}`,
		"seven": `{"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": {
			"pair": {"type": "array", "items": [{"type": "string", "pattern": "^(?!x)"}, {"$ref": "#/definitions/n"}]}},
			"definitions": {"n": {"type": "integer"}}}`,
	} {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(schema)}, func(_ context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			called.add(call.Params.Arguments)
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "ok"}}}, nil
		})
	}
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(web.Close)
	reply := testsuite.Use("mcp__s__four", `{"n":0}`).
		And("mcp__s__four", `{"n":"1"}`).
		And("mcp__s__seven", `{"pair":["a","b"]}`).
		And("mcp__s__seven", `{"pair":["1","2"]}`)
	w := setUp(t, testsuite.Script(reply, testsuite.Say("done")), func(s *settings) {
		s.Config.MCPServers = map[string]worker.MCPServer{"s": {URL: web.URL}}
	})
	w.succeed(agent.Request{Prompt: "go"})
	called.want(t, `{"n":1}`, `{"pair":["1",2]}`)
	wantText(t, w.last().Results()[0], `"n" must be more than 0`)
	wantText(t, w.last().Results()[2], `"pair[1]" must be an integer`)
}

func TestSubmittedOutputIsMended(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("submit_result", `{"score":"7"}`)))
	if result := w.succeed(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(scoreSchema)}); string(result.Output) != `{"score":7}` {
		t.Errorf("got %s", result.Output)
	}
}

func TestOutputSchemaThatLoopsIsServedAndOneTooDeepIsRefused(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("submit_result", `{"node":"leaf"}`)))
	const looping = `{"type": "object", "properties": {"node": {"$ref": "#/$defs/node"}},
		"$defs": {"node": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "string"}]}}}`
	if result := w.succeed(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(looping)}); string(result.Output) != `{"node":"leaf"}` {
		t.Errorf("got %s", result.Output)
	}
	deep := strings.Repeat(`{"items":`, 200) + `{}` + strings.Repeat(`}`, 200)
	wantFailure(t, w.run(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(deep)}), agent.CodeInvalidRequest, "128 levels")
}
