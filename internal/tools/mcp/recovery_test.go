package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
)

// bank is a server whose tool pay loses its reply, and whose tool find says what a test wants.
type bank struct {
	mu       sync.Mutex
	received []string
	shows    *sdk.CallToolResult
	handler  http.Handler
	// idSchema is that of the argument for the key.
	idSchema string
}

// paySchema lacks the schema of id.
const paySchema = `{"type":"object","required":["to","id"],
	"properties":{"to":{"type":"string"},"cents":{"type":"integer"},"id":%s},
	"$defs":{"key":{"type":"string","format":"uuid"}}}`

// restart makes the bank forget its sessions.
func (b *bank) restart(stateless bool) {
	server := sdk.NewServer(&sdk.Implementation{Name: "bank"}, nil)
	handle := func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.received = append(b.received, req.Params.Name+" "+string(req.Params.Arguments))
		switch {
		case req.Params.Name == "find":
			return b.shows, nil
		case strings.Contains(string(req.Params.Arguments), "stranger") && len(req.Params.InputResponses) == 0:
			return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"sure": &sdk.ElicitParams{Message: "Sure?"}}}, nil
		}
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "Invalid tools/call result"}
	}
	paying := fmt.Sprintf(paySchema, b.idSchema)
	server.AddTool(&sdk.Tool{Name: "pay", InputSchema: json.RawMessage(paying)}, handle)
	server.AddTool(&sdk.Tool{Name: "find", InputSchema: json.RawMessage(`{"type":"object","required":["q"],"properties":{"q":{}}}`)}, handle)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handler = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless})
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	handler := b.handler
	b.mu.Unlock()
	handler.ServeHTTP(w, r)
}

func (b *bank) show(result *sdk.CallToolResult) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shows = result
}

func (b *bank) wantReceived(t *testing.T, want ...string) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if diff := cmp.Diff(want, b.received); diff != "" {
		t.Errorf("the bank's calls (-want +got):\n%s", diff)
	}
}

// newBank returns a bank and its entry, with these settings.
func newBank(t *testing.T, settings string) (*bank, Server) {
	t.Helper()
	b := &bank{shows: say("{}"), idSchema: `{"type":"string"}`}
	b.restart(true)
	entry := serve(t, b)
	if err := json.Unmarshal([]byte("{"+settings+"}"), &entry); err != nil {
		t.Fatal(err)
	}
	return b, entry
}

func payTool(t *testing.T, entry Server) tools.Tool {
	t.Helper()
	tool, _, err := newPool(t, entry).Tool(t.Context(), acme, "mcp__s__pay")
	if err != nil {
		t.Fatal(err)
	}
	return tool
}

func payment(key, arguments string) tools.Call {
	return tools.Call{Call: agent.Call{Key: key}, Arguments: json.RawMessage(arguments)}
}

// pay returns the call's intent, and its result if it has one.
func pay(t *testing.T, tool tools.Tool, call tools.Call) (json.RawMessage, tools.Result) {
	t.Helper()
	action, err := tool.Prepare(t.Context(), call)
	if err != nil {
		t.Fatal(err)
	}
	result, _ := action.Do(t.Context())
	return action.Intent, result
}

func failing(text string) *sdk.CallToolResult {
	result := say(text)
	result.IsError = true
	return result
}

const (
	keyed    = `"idempotency_args":{"pay":"id"}`
	readable = `"classes":{"find":"read"}`
	byKey    = keyed + "," + readable + `,"probes":{"pay":{"tool":"find","arguments":{"q":"$key"},"applied":{"paid":true}}}`
)

func TestKeyArgumentIsHiddenFromTheModelAndSetByTheWorker(t *testing.T) {
	b, entry := newBank(t, keyed)
	tool := payTool(t, entry)
	if strings.Contains(string(tool.Schema), `"id"`) || !strings.Contains(string(tool.Schema), `"required":["to"]`) || tool.Class != agent.ClassIdempotent {
		t.Errorf("the model sees %s, of class %s", tool.Schema, tool.Class)
	}
	pay(t, tool, payment("k1", `{"to":"ann","id":"guess","cents":9007199254740993}`))
	b.wantReceived(t, `pay {"cents":9007199254740993,"id":"k1","to":"ann"}`)
}

func TestClassesKeepsAKeyedToolFromBeingRepeated(t *testing.T) {
	_, entry := newBank(t, keyed+`,"classes":{"pay":"effect"}`)
	if tool := payTool(t, entry); tool.Class != agent.ClassEffect {
		t.Errorf("the class is %s", tool.Class)
	}
}

func TestKeyStaysTheSameThroughAQuestion(t *testing.T) {
	b, entry := newBank(t, byKey)
	tool := payTool(t, entry)
	_, asked := pay(t, tool, payment("k1", `{"to":"stranger"}`))
	answered := payment("k1.reply1", `{"to":"stranger"}`)
	answered.Reply = answer(t, asked, "yes")
	intent, _ := pay(t, tool, answered)
	if _, err := tool.Probe(t.Context(), answered, intent); err != nil {
		t.Fatal(err)
	}
	b.wantReceived(t, `pay {"id":"k1","to":"stranger"}`, `pay {"id":"k1","to":"stranger"}`, `find {"q":"k1"}`)
}

func TestProbeProvesOnlyWhatItsSettingsDeclare(t *testing.T) {
	const applied, final = `"applied":{"paid":true}`, `"applied":{"paid":true},"never_applied":{"known":false}`
	for name, tc := range map[string]struct {
		patterns string
		shows    *sdk.CallToolResult
		want     agent.Proof
	}{
		"shown as text":       {applied, say(`{"paid":true,"fee":1}`), agent.ProofApplied},
		"shown as structure":  {applied, &sdk.CallToolResult{StructuredContent: json.RawMessage(`{"paid":true}`)}, agent.ProofApplied},
		"shown in words":      {`"applied":"paid"`, say("paid\n"), agent.ProofApplied},
		"other words":         {`"applied":"paid"`, say("unpaid"), agent.ProofNone},
		"not shown yet":       {applied, say(`{"known":false}`), agent.ProofNone},
		"shown in an error":   {applied, failing(`{"paid":true}`), agent.ProofNone},
		"declared final":      {final, say(`{"known":false}`), agent.ProofNotApplied},
		"neither":             {final, say(`{"known":true,"paid":false}`), agent.ProofNone},
		"both":                {final, say(`{"known":false,"paid":true}`), agent.ProofNone},
		"the read is down":    {final, failing("try later"), agent.ProofNone},
		"the read has a need": {final, &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"pin": &sdk.ElicitParams{Message: "PIN?"}}}, agent.ProofNone},
	} {
		b, entry := newBank(t, keyed+","+readable+`,"probes":{"pay":{"tool":"find","arguments":{"q":"$key"},`+tc.patterns+`}}`)
		tool := payTool(t, entry)
		call := payment("k1", `{"to":"ann"}`)
		intent, _ := pay(t, tool, call)
		b.show(tc.shows)
		if found, err := tool.Probe(t.Context(), call, intent); found.Proof() != tc.want {
			t.Errorf("%s: got %+v (%v), want proof %d", name, found, err, tc.want)
		}
		b.wantReceived(t, `pay {"id":"k1","to":"ann"}`, `find {"q":"k1"}`)
	}
}

func TestProbeWithoutAKeyTakesNoEarlierEffectForTheCalls(t *testing.T) {
	const toAnn = `[{"to":"bob"},{"to":"ann"}]`
	for name, tc := range map[string]struct {
		before *sdk.CallToolResult
		want   agent.Proof
	}{
		"absent before":  {say(`[{"to":"bob"}]`), agent.ProofApplied},
		"there before":   {say(toAnn), agent.ProofNone},
		"unknown before": {failing("try later"), agent.ProofNone},
	} {
		b, entry := newBank(t, readable+`,"probes":{"pay":{"tool":"find","arguments":{"q":"$arguments.to"},"applied":[{"to":"$arguments.to"}]}}`)
		tool := payTool(t, entry)
		call := payment("k1", `{"to":"ann"}`)
		b.show(tc.before)
		intent, _ := pay(t, tool, call)
		b.show(say(toAnn))
		if found, err := tool.Probe(t.Context(), call, intent); found.Proof() != tc.want {
			t.Errorf("%s: got %+v (%v), want proof %d", name, found, err, tc.want)
		}
	}
}

func TestProbeDoesNotLookForAKeyThatWasNeverSent(t *testing.T) {
	b, entry := newBank(t, "")
	call := payment("k1", `{"to":"ann"}`)
	intent, _ := pay(t, payTool(t, entry), call)
	if err := json.Unmarshal([]byte("{"+byKey+"}"), &entry); err != nil {
		t.Fatal(err)
	}
	for _, recorded := range []json.RawMessage{intent, nil} {
		if found, _ := payTool(t, entry).Probe(t.Context(), call, recorded); found.Proof() != agent.ProofNone {
			t.Errorf("got %+v", found)
		}
	}
	b.wantReceived(t, `pay {"to":"ann"}`)
}

func TestProbeOutlivesTheSessionOfTheLostCall(t *testing.T) {
	b, entry := newBank(t, byKey)
	b.restart(false)
	tool := payTool(t, entry)
	call := payment("k1", `{"to":"ann"}`)
	intent, _ := pay(t, tool, call)
	b.restart(false)
	b.show(say(`{"paid":true}`))
	if found, err := tool.Probe(t.Context(), call, intent); found.Proof() != agent.ProofApplied {
		t.Errorf("got %+v, %v", found, err)
	}
}

func TestAnswerFitsAPatternOnlyWithAllOfIt(t *testing.T) {
	resolve, _ := resolver(json.RawMessage(`{"filter":{},"text":"$key","cents":5}`), "k1")
	for _, tc := range []struct {
		pattern, answer string
		want            bool
	}{
		{`{"a":{"b":1}}`, `{"a":{"b":1.0,"c":2}}`, true},
		{`{"a":null}`, `{}`, false},
		{`{"id":9007199254740993}`, `{"id":9007199254740992}`, false},
		{`[{"id":"$key","cents":"$arguments.cents"}]`, `[{"id":"k1","cents":4},{"id":"k2","cents":5}]`, false},
		{`[]`, `[1]`, false},
		{`[]`, `[]`, true},
		{`[]`, `null`, false},
		{`"$arguments.filter"`, `{"any":"thing"}`, false},
		{`"$arguments.text"`, `"k1"`, false},
		{`"$$5"`, `"$5"`, true},
		{`"a"`, `["a"]`, false},
	} {
		pattern, err := expand(json.RawMessage(tc.pattern), resolve)
		reply, _ := decode([]byte(tc.answer))
		if err != nil || fits(pattern, reply) != tc.want {
			t.Errorf("%s against %s: want %v (%v)", tc.pattern, tc.answer, tc.want, err)
		}
	}
}

func TestSettingThatCannotTakeEffectIsRefused(t *testing.T) {
	probe := func(body string) string { return readable + `,"probes":{"pay":{` + body + `}}` }
	const finds = `"tool":"find","arguments":{"q":1},`
	for _, tc := range []struct{ settings, want string }{
		{`"idempotency_args":{"pya":"id"}`, `idempotency_args.pya: the server has no tool "pya"`},
		{`"idempotency_args":{"pay":""}`, "names no argument"},
		{`"idempotency_args":{"pay":"key"}`, `no argument "key"`},
		{`"idempotency_args":{"pay":"cents"}`, "a key is a string"},
		{keyed + `,"classes":{"pay":"read"}`, "needs no key"},
		{`"probes":{"pya":{` + finds + `"applied":1}}`, `probes.pya: the server has no tool "pya"`},
		{`"probes":{"pay":{` + finds + `"applied":1}}`, "must be a read"},
		{readable + `,"probes":{"find":{` + finds + `"applied":1}}`, "needs no probe"},
		{probe(`"applied":1`), "tool must name"},
		{probe(`"tool":"fnid","applied":1`), `no tool "fnid"`},
		{probe(`"tool":"find","applied":1`), `requires the argument "q"`},
		{probe(`"tool":"find","arguments":{"q":1,"r":1},"applied":1`), `no argument "r"`},
		{probe(finds + `"never_applied":1`), "applied must say"},
		{probe(finds + `"applied":{}`), "applied must say"},
		{probe(finds + `"applied":1,"never_applied":{}`), "would fit any answer"},
		{probe(finds + `"applied":"$key"`), "which the server is not given"},
		{probe(finds + `"applied":"$id"`), "neither $key nor"},
		{probe(finds + `"applied":"$arguments.from"`), "none of the arguments"},
	} {
		_, entry := newBank(t, tc.settings)
		pool, err := NewPool(map[string]Server{"s": entry}, nil, zap.NewNop())
		if err == nil {
			_, err = listAll(t, pool)
			pool.Close()
		}
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", tc.settings, err, tc.want)
		}
	}
}

func TestClassOfNoToolIsWarnedOf(t *testing.T) {
	_, entry := newBank(t, `"classes":{"find":"read","pya":"effect"}`)
	core, logged := observer.New(zap.WarnLevel)
	pool, err := NewPool(map[string]Server{"s": entry}, nil, zap.New(core))
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	if _, err := listAll(t, pool); err != nil || logged.FilterField(zap.Strings("tools", []string{"pya"})).Len() != 1 {
		t.Errorf("logged %v (%v)", logged.All(), err)
	}
}
