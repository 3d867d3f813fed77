package catalog_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/tools/websearch"
	"github.com/reckon/reckon/testsuite"
)

// searching configures a search service whose one result repeats the key, and lists its queries.
func searching(t *testing.T) (engine.Options, *calltest.List[string]) {
	queries := new(calltest.List[string])
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		queries.Add(r.FormValue("q"))
		result := fmt.Sprintf(`{"title": "Tides", "url": "https://example.com/", "description": %q}`, r.Header.Get("X-Subscription-Token"))
		fmt.Fprintf(w, `{"type": "search", "web": {"results": [%s]}}`, result)
	}))
	t.Cleanup(server.Close)
	search := websearch.Config{Type: "brave", URL: server.URL, APIKeyEnv: secretEnv}
	return engine.Options{Config: config.Config{WebSearch: search}}, queries
}

func TestSearchIsAReadThatRulesJudgeAndItsKeyIsASecret(t *testing.T) {
	t.Parallel()
	options, queries := searching(t)
	w := calltest.Scripted(t, options, testsuite.Use("web_search", calltest.Args{"query": "tides"}).And("web_search", calltest.Args{"query": "our payroll"}))
	request := calltest.Plain
	request.Tools = agent.ToolSet{Plan: true, Deny: []string{"web_search(*payroll*)"}}
	if result := w.Run(request, agent.Succeeded); result.SideEffects != agent.EffectsNone {
		t.Errorf("side effects are %s", result.SideEffects)
	}
	calltest.Told(t, w, "1. Tides\n   https://example.com/\n   [redacted]", "denies")
	calltest.Contains(t, "the query", queries.Has(t, 1)[0], "tides")
}

func TestCommandsDoNotGetTheSearchKey(t *testing.T) {
	t.Parallel()
	options, _ := searching(t)
	w := calltest.Scripted(t, options, calltest.Shell("echo key=${"+secretEnv+":-unset}"))
	w.Start(w.InWorkspace("work")).End(agent.Succeeded)
	calltest.Told(t, w, "key=unset")
}

func TestSearchIsOfferedOnlyWhereItIsConfiguredAndWanted(t *testing.T) {
	t.Parallel()
	options, queries := searching(t)
	for name, test := range map[string]struct {
		options engine.Options
		request agent.Request
	}{
		"not configured": {engine.Options{}, calltest.Plain},
		"hermetic":       {options, agent.Request{Prompt: "work", Hermetic: true}},
		"not chosen":     {options, agent.Request{Prompt: "work", Tools: agent.ToolSet{Only: []string{"todo_read"}}}},
	} {
		w := calltest.Scripted(t, test.options, testsuite.Use("web_search", calltest.Args{"query": "tides"}))
		w.Start(test.request).End(agent.Succeeded)
		calltest.Told(t, w, `no tool "web_search"`)
		if slices.Contains(w.LastRequest().Tools, "web_search") {
			t.Errorf("%s: it was offered", name)
		}
	}
	queries.Has(t, 0)
}
