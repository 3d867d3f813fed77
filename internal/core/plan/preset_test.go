package plan_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/fake/expect"
)

func presets() map[string]agent.Request {
	return map[string]agent.Request{"reviewer": {
		Instructions: "Review.",
		Model:        "large",
		Metadata:     map[string]string{"team": "core"},
		Workspace:    &agent.Workspace{Root: "/srv/code", Writable: []string{"docs/"}},
		Tools:        agent.ToolSet{Only: []string{"read_file", "grep"}, Ask: []string{"grep"}, Deny: []string{"read_file(.env)"}},
		Checks:       []agent.Check{{Name: "lint", Command: "make lint"}, {Name: "test", Command: "make test"}},
		Attachments:  []agent.Attachment{{Name: "style.pdf", URL: "data:application/pdf;base64,AAAA"}},
		Roles:        []agent.Role{{Name: "reader", Instructions: "Read.", ConcurrentSafe: true}},
		Budget:       agent.Budget{MaxTurns: new(10), MaxToolCalls: new(20)},
	}}
}

func TestRequestIsLaidOverItsPreset(t *testing.T) {
	t.Parallel()
	for fields, change := range map[string]func(*agent.Request){
		`"stream": true`:                func(r *agent.Request) { r.Stream = true },
		`"model": "small"`:              func(r *agent.Request) { r.Model = "small" },
		`"metadata": {"ticket": "81"}`:  func(r *agent.Request) { r.Metadata["ticket"] = "81" },
		`"budget": {"max_turns": 0}`:    func(r *agent.Request) { r.Budget.MaxTurns = new(0) },
		`"workspace": {"writable": []}`: func(r *agent.Request) { r.Workspace.Writable = []string{} },
		`"tools": {"only": []}`:         func(r *agent.Request) { r.Tools.Only = []string{} },
		`"tools": {"deny": []}`:         func(*agent.Request) {},
		`"tools": {"deny": ["glob"]}`:   func(r *agent.Request) { r.Tools.Deny = []string{"read_file(.env)", "glob"} },
		`"tools": {"ask": ["glob"]}`:    func(r *agent.Request) { r.Tools.Ask = []string{"grep", "glob"} },
		`"roles": [{"name": "writer"}]`: func(r *agent.Request) { r.Roles = []agent.Role{{Name: "writer"}} },
		`"checks": [{"name": "vet", "command": "go vet"}]`: func(r *agent.Request) {
			r.Checks = []agent.Check{{Name: "vet", Command: "go vet"}}
		},
		`"attachments": [{"url": "data:image/png;base64,AAAA"}]`: func(r *agent.Request) {
			r.Attachments = []agent.Attachment{{URL: "data:image/png;base64,AAAA"}}
		},
	} {
		configured := presets()
		got, err := plan.ApplyPreset([]byte(`{"prompt": "go", "agent": "reviewer", `+fields+`}`), configured)
		expect.NoError(t, err)
		want := presets()["reviewer"]
		want.Prompt = "go"
		change(&want)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %s: %s", fields, diff)
		}
		if diff := cmp.Diff(presets(), configured); diff != "" {
			t.Errorf("%s changed the preset itself: %s", fields, diff)
		}
	}
}

func TestRequestMustStillBeValidWithItsPreset(t *testing.T) {
	t.Parallel()
	configured := presets()
	configured["bare"] = agent.Request{}
	for request, cause := range map[string]string{
		`{"prompt": "go", "agent": "nobody"}`:                                       "the worker has: bare, reviewer",
		`{"prompt": "go", "agent": "bare", "targets": ["a"]}`:                       "need a workspace",
		`{"prompt": "go", "agent": "reviewer", "tools": {"profile": "reasoning"}}`:  "tools.only",
		`{"prompt": "go", "agent": "reviewer", "workspace": {"git": {"url": "u"}}}`: "leave out workspace.root",
		`{"agent": "reviewer"}`:                                                     "no prompt",
	} {
		_, err := plan.ApplyPreset([]byte(request), configured)
		wantRefusal(t, err, agent.CodeInvalidRequest, cause)
	}
}
