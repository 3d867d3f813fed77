package authority_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// searching configures a search service whose one result repeats the key, and lists its queries.
func searching(t *testing.T) (worker.Options, *list[string]) {
	queries := new(list[string])
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		queries.add(r.FormValue("q"))
		result := fmt.Sprintf(`{"title": "Tides", "url": "https://example.com/", "description": %q}`, r.Header.Get("X-Subscription-Token"))
		fmt.Fprintf(w, `{"type": "search", "web": {"results": [%s]}}`, result)
	}))
	t.Cleanup(server.Close)
	search := worker.WebSearch{Type: "brave", URL: server.URL, APIKeyEnv: secretEnv}
	return worker.Options{Config: worker.Config{WebSearch: search}}, queries
}

func TestSearchIsAReadThatRulesJudgeAndItsKeyIsASecret(t *testing.T) {
	t.Parallel()
	options, queries := searching(t)
	h := scripted(t, options, testsuite.Use("web_search", object{"query": "tides"}).And("web_search", object{"query": "our payroll"}))
	request := plain
	request.Tools = agent.ToolSet{Plan: true, Deny: []string{"web_search(*payroll*)"}}
	if result := rig.Result(t, h.Start(request), agent.Succeeded); result.SideEffects != agent.EffectsNone {
		t.Errorf("side effects are %s", result.SideEffects)
	}
	told(t, h.Model, "1. Tides\n   https://example.com/\n   [redacted]", "denies")
	contains(t, "the query", queries.has(t, 1)[0], "tides")
}

func TestCommandsDoNotGetTheSearchKey(t *testing.T) {
	t.Parallel()
	options, _ := searching(t)
	h := scripted(t, options, shell("echo key=${"+secretEnv+":-unset}"))
	rig.Result(t, h.Start(in(h.Workspace)), agent.Succeeded)
	told(t, h.Model, "key=unset")
}

func TestSearchIsOfferedOnlyWhereItIsConfiguredAndWanted(t *testing.T) {
	t.Parallel()
	options, queries := searching(t)
	for name, test := range map[string]struct {
		options worker.Options
		request agent.Request
	}{
		"not configured": {worker.Options{}, plain},
		"hermetic":       {options, agent.Request{Prompt: "work", Hermetic: true}},
		"not chosen":     {options, agent.Request{Prompt: "work", Tools: agent.ToolSet{Only: []string{"todo_read"}}}},
	} {
		h := scripted(t, test.options, testsuite.Use("web_search", object{"query": "tides"}))
		rig.Result(t, h.Start(test.request), agent.Succeeded)
		told(t, h.Model, `no tool "web_search"`)
		if slices.Contains(lastRequest(h.Model).Tools, "web_search") {
			t.Errorf("%s: it was offered", name)
		}
	}
	queries.has(t, 0)
}
