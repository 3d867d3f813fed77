package plan_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/testsuite"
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
	w := setUp(t, testsuite.Script(testsuite.Use("pay", written), testsuite.Say("done")), coretest.WithTools(payTool(&paid)), coretest.WithHooks(hook))
	run := w.Start(agent.Request{Prompt: "go", Tools: agent.ToolSet{Ask: []string{"pay(dollars=30)"}}})
	pending := run.Await(agent.PendingApproval)
	if pending.Arguments != mended {
		t.Errorf("the approval shows %s", pending.Arguments)
	}
	hooked.want(t, mended)
	w.DecideApproval(run, true)
	run.End(agent.Succeeded)
	paid.want(t, mended)

	var effects []store.Effect
	w.Read(func(tx *store.Tx) { effects = tx.RunEffects(run.Key) })
	var journalled argumentLog
	for _, effect := range effects {
		if effect.Tool == "pay" {
			journalled.add(effect.Arguments)
		}
	}
	journalled.want(t, mended)

	if sentBack := w.LastRequest().Messages[1].Calls[0].Arguments; sentBack != written {
		t.Errorf("the model's own call came back as %s", sentBack)
	}
}

func TestNoSpellingOfAnArgumentGetsPastARule(t *testing.T) {
	var paid argumentLog
	reply := testsuite.Use("pay", `{"dollars":13.0}`).
		And("pay", `{"dollars":"1.3e1"}`).
		And("pay", `{"dollars":1,"Dollars":13}`).
		And("pay", `{"dollars":13,"dollars":1}`)
	w := setUp(t, testsuite.Script(reply, testsuite.Say("done")), coretest.WithTools(payTool(&paid)))
	w.Succeed(agent.Request{Prompt: "go", Tools: agent.ToolSet{Deny: []string{"pay(dollars=13)"}}})
	paid.want(t)
	for i, reason := range []string{"denied", "denied", `must be spelled "dollars"`, "given twice"} {
		expect.Contains(t, w.LastRequest().Results()[i], reason)
	}
}

func TestBuiltInToolsTakeLooseArguments(t *testing.T) {
	reply := testsuite.Use("read_file", `{"path":"a","offset":null,"limit":2.0}`).
		And("multi_edit", args{"path": "a", "edits": `[{"old_string":"old","new_string":"new","replace_all":"true"}]`})
	w := setUp(t, testsuite.Script(reply, testsuite.Say("done")))
	w.Put("a", "old old\n")
	w.Succeed(w.InWorkspace("go"))
	if got := w.File("a"); got != "new new\n" {
		t.Errorf("the file holds %q, and the model was told %q", got, w.LastRequest().Results())
	}
}

func TestHostToolStillTakesNullForAPointerOrASlice(t *testing.T) {
	type assignment struct {
		Owner  *string  `json:"owner"`
		Labels []string `json:"labels"`
	}
	assign := agent.NewTool("assign", "", func(_ context.Context, _ agent.Call, in assignment) (assignment, error) { return in, nil })
	const nulls = `{"owner":null,"labels":null}`
	w := setUp(t, testsuite.Script(testsuite.Use("assign", nulls), testsuite.Say("done")), coretest.WithTools(assign))
	w.Succeed(agent.Request{Prompt: "go"})
	expect.Contains(t, w.LastRequest().Results()[0], nulls)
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
	w := setUp(t, testsuite.Script(reply, testsuite.Say("done")), func(s *coretest.Settings) {
		s.Config.MCPServers = map[string]mcp.Server{"s": {URL: web.URL}}
	})
	w.Succeed(agent.Request{Prompt: "go"})
	called.want(t, `{"n":1}`, `{"pair":["1",2]}`)
	expect.Contains(t, w.LastRequest().Results()[0], `"n" must be more than 0`)
	expect.Contains(t, w.LastRequest().Results()[2], `"pair[1]" must be an integer`)
}
