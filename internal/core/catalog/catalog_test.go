package catalog_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/a2a"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/tools/websearch"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func newCatalog(t *testing.T, servers map[string]mcp.Server) *catalog.Catalog {
	t.Helper()
	pool, err := mcp.NewPool(servers, nil, zap.NewNop())
	calltest.Check(t, err)
	t.Cleanup(pool.Close)
	return catalog.New(pool)
}

func named(name string) agent.Tool {
	return agent.NewTool(name, "Does nothing.", func(context.Context, agent.Call, struct{}) (string, error) { return "ok", nil })
}

func TestUnsoundGoToolIsRefused(t *testing.T) {
	t.Parallel()
	noRun := named("idle")
	noRun.Run = nil
	badSchema := named("odd")
	badSchema.Schema = json.RawMessage(`{"type": 7}`)
	for _, c := range []struct {
		tool agent.Tool
		want string
	}{
		{named(""), "1 to 64 letters"},
		{named("two words"), "1 to 64 letters"},
		{named("a.b"), "1 to 64 letters"},
		{named("pay\n"), "1 to 64 letters"},
		{named(strings.Repeat("x", 65)), "1 to 64 letters"},
		{named("mcp__bank__pay"), "is taken"},
		{noRun, "no Run function"},
		{badSchema, "the schema of tool odd"},
	} {
		err := newCatalog(t, nil).AddGoTools([]agent.Tool{c.tool}, nil)
		calltest.Contains(t, "the error for "+c.tool.Name, fmt.Sprint(err), c.want)
	}
	calltest.Check(t, newCatalog(t, nil).AddGoTools([]agent.Tool{named(strings.Repeat("x", 64)), named("Pay_2-b")}, nil))
}

func TestWorkerDoesNotStartWithAToolThatShadowsAnother(t *testing.T) {
	t.Parallel()
	options := calltest.Scripted(t, engine.Options{}).Options
	options.Config.DataDir = t.TempDir()
	options.Config.Store = filepath.Join(options.Config.DataDir, "store.db")
	options.Tools = []agent.Tool{named("read_file"), named("delegate"), named("twin"), named("twin")}
	opened, err := engine.New(t.Context(), options)
	if err == nil {
		opened.Close()
	}
	calltest.Contains(t, "the error", fmt.Sprint(err), `"read_file" is taken`, `"delegate" is taken`, `"twin" is taken`)
}

func TestUnsoundOperatorSettingsAreRefused(t *testing.T) {
	t.Parallel()
	c := newCatalog(t, nil)
	if err := c.AddWebSearch(websearch.Config{Type: "oracle"}); err == nil {
		t.Error("an unknown search service was taken")
	}
	if err := c.AddRemoteAgents(map[string]a2a.Agent{"helper": {}}); err == nil {
		t.Error("a remote agent without a URL was taken")
	}
	if added := c.Own(&run.Run{Plan: new(plan.Plan)}); len(added) > 0 {
		t.Errorf("the catalog has %+v", added)
	}
}

func TestCallThatTheCatalogCannotServeIsLeftToAnotherWorker(t *testing.T) {
	t.Parallel()
	c := newCatalog(t, nil)
	calltest.Check(t, c.AddGoTools([]agent.Tool{named("pay")}, nil))
	for _, call := range []wire.Call{
		{Kind: wire.KindTool, Tool: "refund"},
		{Kind: wire.KindTool, Tool: "mcp__gone__pay"},
		{Kind: wire.KindFollow, Tool: "pay"},
		{Kind: "invented later", Tool: "pay"},
	} {
		if _, err := c.Find(t.Context(), &run.Run{Plan: new(plan.Plan)}, call); !errors.Is(err, task.ErrHandBack) {
			t.Errorf("%+v gave %v", call, err)
		}
	}
}

func TestRulesAreNotJudgedAgainstAServerThatHasListedNothing(t *testing.T) {
	t.Parallel()
	c := newCatalog(t, map[string]mcp.Server{"bank": {Command: "false"}, "shop": {Command: "false"}})
	listed := tools.Tool{Spec: tools.Spec{Definition: tools.Define[calltest.Payment]("mcp__bank__pay", "Pays.")}}
	box := c.Toolbox([]tools.Tool{listed})
	if !slices.Equal(box.Unlisted, []string{"mcp__shop__"}) {
		t.Errorf("unlisted are %q", box.Unlisted)
	}
	calltest.Contains(t, "the listed tool's schema", string(box.Schemas["mcp__bank__pay"]), "dollars")
}

func TestGoToolWithoutAKnownClassIsNeverRepeated(t *testing.T) {
	t.Parallel()
	for _, class := range []agent.Class{"", "harmless"} {
		tools, calls := calltest.Payer(calltest.Unclear, agent.WithClass(class))
		calltest.Scripted(t, engine.Options{Tools: tools}, calltest.Pay(5)).Start(calltest.Plain).Await(agent.PendingEffect)
		calls.Has(t, 1)
	}
}

func TestAnotherRunsErrorFromAGoToolDoesNotEndThisOne(t *testing.T) {
	t.Parallel()
	theirs := agent.Errorf(agent.CodeHookBlocked, "the other run was stopped")
	tools, _ := calltest.Payer(func() error { return fmt.Errorf("%w: %w", agent.ErrRejected, theirs) })
	w := calltest.Scripted(t, engine.Options{Tools: tools}, calltest.Pay(5))
	if result := w.Run(calltest.Plain, agent.Succeeded); result.SideEffects != agent.EffectsNone {
		t.Errorf("side effects are %s", result.SideEffects)
	}
	calltest.Told(t, w, "the other run was stopped")
}

func TestOptInToolServesOnlyTheRunsThatNameIt(t *testing.T) {
	t.Parallel()
	tools, calls := calltest.Payer(calltest.Succeeds, agent.OptIn())
	w := calltest.Scripted(t, engine.Options{Tools: tools}, calltest.Pay(5))
	w.Run(calltest.Plain, agent.Succeeded)
	calltest.Told(t, w, `no tool "pay"`)
	calls.Has(t, 0)
	w.Run(agent.Request{Prompt: "work", Tools: agent.ToolSet{Only: []string{"pay"}}}, agent.Succeeded)
	calls.Has(t, 1)
}

func TestRunThatWantsNoServedToolDoesNotNeedTheServer(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, serving(mcp.Server{Command: "false", Required: true}))
	w.Run(agent.Request{Prompt: "work", Tools: agent.ToolSet{Only: []string{"todo_read"}}}, agent.Succeeded)
	calltest.Fails(t, w.Start(calltest.Plain), agent.CodeToolUnavailable)
}

func TestInvalidParamsAfterActingIsNotReportedAsNothing(t *testing.T) {
	t.Parallel()
	type order struct {
		RequestID string `json:"request_id,omitempty"`
	}
	type standing struct {
		Status string `json:"status"`
	}
	const probing = `{"idempotency_args": {"pay": "request_id"}, "classes": {"pay": "effect", "find": "read"},
"probes": {"pay": {"tool": "find", "arguments": {"request_id": "$key"}, "applied": {"status": "paid"}}}}`
	for _, recovery := range []string{`{}`, probing} {
		var paid calltest.List[string]
		bank := sdk.NewServer(&sdk.Implementation{Name: "bank"}, nil)
		sdk.AddTool(bank, &sdk.Tool{Name: "pay"}, func(_ context.Context, _ *sdk.CallToolRequest, in order) (*sdk.CallToolResult, standing, error) {
			paid.Add(in.RequestID)
			return nil, standing{}, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "Invalid tools/call result"}
		})
		sdk.AddTool(bank, &sdk.Tool{Name: "find"}, func(_ context.Context, _ *sdk.CallToolRequest, in order) (*sdk.CallToolResult, standing, error) {
			if slices.Contains(paid.All(), in.RequestID) {
				return nil, standing{Status: "paid"}, nil
			}
			return nil, standing{Status: "unknown"}, nil
		})
		web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return bank }, &sdk.StreamableHTTPOptions{Stateless: true}))
		t.Cleanup(web.Close)
		server := mcp.Server{URL: web.URL}
		calltest.Check(t, json.Unmarshal([]byte(recovery), &server))
		w := calltest.Scripted(t, serving(server), testsuite.Use("mcp__s__pay", order{}))
		r := w.Start(calltest.Plain)
		if recovery != probing {
			calltest.Reconcile(t, r, agent.VerdictApplied)
		}
		if result := r.End(agent.Succeeded); result.SideEffects != agent.EffectsPossible {
			t.Errorf("side effects are %s", result.SideEffects)
		}
		calltest.Told(t, w, "that it took effect")
		paid.Has(t, 1)
	}
}
