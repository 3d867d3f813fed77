package engine_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/observe/webhook"
	"github.com/reckon/reckon/internal/tools/a2a"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/tools/websearch"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
)

const (
	webhookEnv = "ENGINE_TEST_WEBHOOK_SECRET"
	e2bKeyEnv  = "ENGINE_TEST_E2B_KEY"
)

func TestMain(m *testing.M) {
	if err := errors.Join(os.Setenv(webhookEnv, "a-secret-for-signing"), os.Setenv(e2bKeyEnv, testsuite.E2BKey)); err != nil {
		panic(err)
	}
	coretest.Main(m)
}

func tool(name string, do func() (string, error)) agent.Tool {
	return agent.NewTool(name, "Act.", func(context.Context, agent.Call, struct{}) (string, error) { return do() })
}

// startFails returns why an engine could not be made.
func startFails(t *testing.T, options engine.Options) error {
	t.Helper()
	if options.Config.DataDir == "" {
		options.Config.DataDir = t.TempDir()
	}
	if options.Config.Store == "" {
		options.Config.Store = filepath.Join(t.TempDir(), "store.db")
	}
	options.Cluster = new(coretest.Cluster)
	options.Metrics = telemetry.NewMetrics()
	options.Log = zap.NewNop()
	e, err := engine.New(t.Context(), options)
	if err == nil {
		e.Close()
		t.Fatal("the engine started")
	}
	return err
}

func TestBadConfigurationIsRefusedByName(t *testing.T) {
	t.Parallel()
	model := func(p llm.Profile) map[string]llm.Profile {
		p.Model = "m"
		p.BaseURL = "http://127.0.0.1:1/v1"
		return map[string]llm.Profile{"default": p}
	}
	for want, settings := range map[string]config.Config{
		"telepathy":                    {Models: model(llm.Profile{API: "telepathy"})},
		"models.default.fallback":      {Models: model(llm.Profile{Fallback: []string{"default"}})},
		"models.default.summary_model": {Models: model(llm.Profile{SummaryModel: "missing"})},
		"tenants.a.monthly_cost_usd":   {Tenants: map[string]policy.Tenant{"a": {MonthlyCostUSD: new(-1.0)}}},
		"write_file(":                  {Permissions: policy.Rules{Deny: []string{"write_file("}}},
		"twice":                        {Roles: []agent.Role{{Name: "a"}, {Name: "a"}}},
		"secret_env":                   {Webhook: webhook.Config{URL: "http://127.0.0.1:1"}},
		"BeforeLunch":                  {Hooks: hook.Config{"BeforeLunch": {{Hooks: []hook.Command{{Command: "true"}}}}}},
		"nameless":                     {MCPServers: map[string]mcp.Server{"nameless": {}}},
		"unplaced":                     {RemoteAgents: map[string]a2a.Agent{"unplaced": {}}},
		"oracle":                       {WebSearch: websearch.Config{Type: "oracle"}},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			err := startFails(t, engine.Options{Config: settings})
			refused(t, err, agent.CodeInvalidRequest)
			expect.Contains(t, err.Error(), "configuration: ", want)
		})
	}
}

func TestEveryMistakeIsNamedAtOnceBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	err := startFails(t, engine.Options{Config: config.Config{
		DataDir:    dir,
		Store:      filepath.Join(dir, "store.db"),
		Tenants:    map[string]policy.Tenant{"a": {MonthlyCostUSD: new(-1.0)}},
		MCPServers: map[string]mcp.Server{"nameless": {}},
	}})
	expect.Contains(t, err.Error(), "tenants.a", "nameless")
	written, err := os.ReadDir(dir)
	if err != nil || len(written) > 0 {
		t.Errorf("the data directory holds %v: %v", written, err)
	}
}

func TestToolCannotTakeAnothersName(t *testing.T) {
	t.Parallel()
	for name, tools := range map[string][]agent.Tool{
		"write_file": {tool("write_file", nil)},
		"delegate":   {tool("delegate", nil)},
		"twin":       {tool("twin", nil), tool("twin", nil)},
	} {
		err := startFails(t, engine.Options{Tools: tools})
		refused(t, err, agent.CodeInvalidRequest)
		expect.Contains(t, err.Error(), name)
	}
}

func TestFileInPlaceOfTheStoreOrTheDataDirectoryIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	notes := strings.Repeat("a person's notes\n", 100)
	file := filepath.Join(t.TempDir(), "notes")
	if err := os.WriteFile(file, []byte(notes), 0o600); err != nil {
		t.Fatal(err)
	}
	expect.Contains(t, startFails(t, engine.Options{Config: config.Config{DataDir: file}}).Error(), "data directory")
	expect.Contains(t, startFails(t, engine.Options{Config: config.Config{Store: file}}).Error(), "store")
	if got, err := os.ReadFile(file); string(got) != notes {
		t.Errorf("the file holds %.40q: %v", got, err)
	}
}

func TestRuleThatMatchesNoToolIsLoggedAtTheStart(t *testing.T) {
	t.Parallel()
	core, logged := observer.New(zap.WarnLevel)
	coretest.NewWorker(t, nil, engine.Options{Log: zap.New(core), Config: config.Config{Permissions: policy.Rules{Deny: []string{"run_comand", "write_file"}}}})
	warnings := logged.FilterMessageSnippet("has no effect").All()
	if len(warnings) != 1 {
		t.Fatalf("the log has %+v", warnings)
	}
	expect.Contains(t, fmt.Sprint(warnings[0].ContextMap()), "run_comand")
}

func TestDrainingEngineLeavesAnEffectToTheNext(t *testing.T) {
	t.Parallel()
	var acts atomic.Int32
	act := tool("act", func() (string, error) { return fmt.Sprint(acts.Add(1)), nil })
	w := coretest.NewWorker(t, testsuite.Script(testsuite.Use("act", nil), testsuite.Say("done")), engine.Options{Tools: []agent.Tool{act}})
	r := w.Start(agent.Request{Prompt: "go"})
	reply, err := coretest.Do(r, w.Engine.Asker.AskModel, wire.AskModelInput{Ref: r.Opened.Ref, Step: 1})
	w.Check(err)

	w.Engine.Drain()
	out, err := coretest.Do(r, w.Engine.Dispatcher.CallTool, wire.CallToolInput{Ref: r.Opened.Ref, Call: reply.Calls[0], Attempt: 1})
	w.Check(err)
	expect.Equal(t, "the attempt is given up", out.Lost, true)
	expect.Equal(t, "actions while draining", acts.Load(), 0)
	w.Restart()
	r.End(agent.Succeeded)
	expect.Equal(t, "actions", acts.Load(), 1)
}

func TestWebhookIsTriedAgainUnderOneIDUnlessItIsRejected(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	ids := make(chan string, 4)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ids <- r.Header.Get("Webhook-Id")
		w.WriteHeader(int(status.Load()))
	}))
	t.Cleanup(server.Close)
	w := coretest.NewWorker(t, nil, engine.Options{Config: config.Config{Webhook: webhook.Config{URL: server.URL, SecretEnv: webhookEnv}}})
	notify := func(id string, answer int32) error {
		status.Store(answer)
		_, err := w.Engine.Notify(t.Context(), task.Task{}, wire.NotifyInput{ID: id, Event: agent.Event{Type: agent.EventDone}})
		return err
	}

	err := notify("one", http.StatusServiceUnavailable)
	if _, final := errors.AsType[*agent.Error](err); err == nil || final {
		t.Fatalf("an outage gave %v, which is not tried again", err)
	}
	w.Check(notify("one", http.StatusOK))
	refused(t, notify("two", http.StatusGone), agent.CodeInvalidRequest)
	first := <-ids
	expect.Equal(t, "the id of the second attempt", <-ids, first)
	if <-ids == first {
		t.Error("two events have one id")
	}
}

func refused(t *testing.T, err error, want agent.Code) {
	t.Helper()
	if refusal, is := errors.AsType[*agent.Error](err); !is || refusal.Code != want {
		t.Errorf("got %v, want a refusal with %s", err, want)
	}
}
