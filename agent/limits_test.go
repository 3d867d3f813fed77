package agent_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
)

// refusalOf returns why a request's JSON is refused, or "" if it is taken.
func refusalOf(t *testing.T, request string) string {
	t.Helper()
	_, err := agent.ParseRequest([]byte(request))
	if err == nil {
		return ""
	}
	refusal, ok := errors.AsType[*agent.Error](err)
	if !ok || refusal.Code != agent.CodeInvalidRequest {
		t.Fatalf("the refusal is %v, want the code invalid_request", err)
	}
	return refusal.Reason
}

func encode[T any](t *testing.T, value T) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	expect.NoError(t, err)
	return string(encoded)
}

func letters(n int) string { return strings.Repeat("x", n) }

func words(n int) []string { return slices.Repeat([]string{"x"}, n) }

func TestEachLimitIsReachedAndNotPassed(t *testing.T) {
	const image = "https://example.com/a.png"
	for _, limit := range []struct {
		refusal string
		most    int
		fill    func(r *agent.Request, n int)
	}{
		{"scope.tenant has 201 bytes", 200, func(r *agent.Request, n int) { r.Scope.Tenant = letters(n) }},
		{"scope.project has 201 bytes", 200, func(r *agent.Request, n int) { r.Scope.Project = letters(n) }},
		{"scope.session has 202 bytes", 100, func(r *agent.Request, n int) { r.Scope.Session = strings.Repeat("é", n) }},
		{"targets has 257 entries", 256, func(r *agent.Request, n int) { r.Targets = words(n) }},
		{"workspace.setup has 33 entries", 32, func(r *agent.Request, n int) { r.Workspace.Setup = words(n) }},
		{"workspace.writable has 257 entries", 256, func(r *agent.Request, n int) { r.Workspace.Writable = words(n) }},
		{"must be 1 to 64 letters", 64, func(r *agent.Request, n int) { r.Roles = []agent.Role{{Name: letters(n)}} }},
		{"max_retries 6", 5, func(r *agent.Request, n int) { r.Roles = []agent.Role{{Name: "a", MaxRetries: n}} }},
		{"metadata has 16385 bytes", 16 << 10, func(r *agent.Request, n int) {
			r.Metadata = map[string]string{"k": letters(n - len(`{"k":""}`))}
		}},
		{"attachments has 21 entries", 20, func(r *agent.Request, n int) {
			r.Attachments = slices.Repeat([]agent.Attachment{{URL: image}}, n)
		}},
		{"attachments[0].name has 201 bytes", 200, func(r *agent.Request, n int) {
			r.Attachments = []agent.Attachment{{Name: letters(n), URL: image}}
		}},
		{"tools.ask with tools.deny has 1001 entries", 1000, func(r *agent.Request, n int) {
			r.Tools = agent.ToolSet{Ask: words(500), Deny: words(n - 500)}
		}},
		{"tools.ask with tools.deny has 65537 bytes", 64 << 10, func(r *agent.Request, n int) {
			r.Tools = agent.ToolSet{Ask: []string{letters(40_000)}, Deny: []string{letters(n - 40_000)}}
		}},
		{"checks has 33 entries", 32, func(r *agent.Request, n int) {
			for i := range n {
				r.Checks = append(r.Checks, agent.Check{Name: fmt.Sprint(i), Command: "true"})
			}
		}},
		{"roles has 33 entries", 32, func(r *agent.Request, n int) {
			for i := range n {
				r.Roles = append(r.Roles, agent.Role{Name: fmt.Sprint(i)})
			}
		}},
		{"more than 256 levels", 256, func(r *agent.Request, n int) {
			r.OutputSchema = json.RawMessage(strings.Repeat("[", n-1) + strings.Repeat("]", n-1))
		}},
	} {
		t.Run(limit.refusal, func(t *testing.T) {
			refusalAt := func(n int) string {
				request := agent.Request{Prompt: "x", Workspace: &agent.Workspace{}}
				limit.fill(&request, n)
				return refusalOf(t, encode(t, request))
			}
			if got := refusalAt(limit.most); got != "" {
				t.Errorf("at the limit: %s", got)
			}
			if got := refusalAt(limit.most + 1); !strings.Contains(got, limit.refusal) {
				t.Errorf("past the limit the refusal is %q", got)
			}
		})
	}
}

func TestFieldsThatContradictEachOtherAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		`"tools": {"profile": "reasoning", "only": ["grep"]}`:                      `profile "reasoning" has none`,
		`"checks": [{"name": "test", "command": "make"}]`:                          "need a workspace",
		`"workspace": {"root": "/src", "git": {"url": "https://a.example/r"}}`:     "leave out workspace.root",
		`"workspace": {"git": {"ref": "main"}}`:                                    "has no url",
		`"hermetic": true, "workspace": {"exact": true}`:                           "needs the files in workspace.writable",
		`"agent": "fixer", "workspace": {"exact": true, "writable": []}`:           "needs the files in workspace.writable",
		`"checks": [{"name": "a", "command": "x"}, {"name": "a", "command": "y"}]`: "checks[1] needs",
	} {
		if got := refusalOf(t, `{"prompt": "x", `+fields+`}`); !strings.Contains(got, want) {
			t.Errorf("%s: the refusal is %q, want %q", fields, got, want)
		}
	}
}

func TestMalformedFieldIsRefusedByItsPlace(t *testing.T) {
	for fields, want := range map[string]string{
		`"images": ["https://a.example/a.png", "http://a.example/b.png"]`: "images[1]",
		`"images": ["data:application/pdf;base64,AA=="]`:                  "images[0]",
		`"attachments": [{"url": "file:///home/a.pdf"}]`:                  "attachments[0].url",
		`"attachments": [{"name": "a.pdf"}]`:                              "attachments[0].url",
		`"checks": [{"name": "test", "command": " \n"}]`:                  "checks[0]",
		`"checks": [{"command": "make"}]`:                                 "checks[0]",
		`"scope": {"tenant": "a\u0000b"}`:                                 "NUL",
		`"scope": {"project": "a\u0000b"}`:                                "NUL",
		`"scope": {"session": "a\u0000b"}`:                                "NUL",
		`"metadata": {"customer": 81}`:                                    "metadata",
		`"workspace": {"root": "~/src"}`:                                  `workspace.root "~/src"`,
		`"budget": {"max_turns": 1.5}`:                                    "max_turns",
		`"budget": {"timeout": 60}`:                                       "timeout",
		`"budget": {"deadline": "tomorrow"}`:                              "tomorrow",
		`"roles": [{"name": "code review"}]`:                              `role name "code review"`,
		`"roles": [{"name": "review\n"}]`:                                 `role name "review\n"`,
		`"roles": [{}]`:                                                   `role name ""`,
		`"roles": ["reviewer"]`:                                           "a role must be an object",
	} {
		if got := refusalOf(t, `{"prompt": "x", `+fields+`}`); !strings.Contains(got, want) {
			t.Errorf("%s: the refusal is %q, want %q", fields, got, want)
		}
	}
}

func TestEveryBudgetTakesZeroAndRefusesLess(t *testing.T) {
	for _, field := range []string{
		`"budget": {"max_turns": %d}`,
		`"budget": {"max_tool_calls": %d}`,
		`"budget": {"max_prompt_tokens": %d}`,
		`"budget": {"max_completion_tokens": %d}`,
		`"budget": {"max_unknown_calls": %d}`,
		`"budget": {"max_cost_usd": %d}`,
		`"budget": {"timeout": "%ds"}`,
		`"roles": [{"name": "a", "max_turns": %d}]`,
		`"roles": [{"name": "a", "max_tool_calls": %d}]`,
		`"roles": [{"name": "a", "max_total_tokens": %d}]`,
		`"roles": [{"name": "a", "max_retries": %d}]`,
		`"roles": [{"name": "a", "timeout": "%ds"}]`,
	} {
		request := `{"prompt": "x", ` + field + `}`
		if got := refusalOf(t, fmt.Sprintf(request, 0)); got != "" {
			t.Errorf("%s refuses 0: %s", field, got)
		}
		if got := refusalOf(t, fmt.Sprintf(request, -1)); !strings.Contains(got, "-1") {
			t.Errorf("%s with -1: the refusal is %q", field, got)
		}
	}
}

func TestRequestMayLeaveToItsPresetWhatItWouldNeedAlone(t *testing.T) {
	for _, fields := range []string{
		`"targets": ["report.md"]`,
		`"checks": [{"name": "test", "command": "make test"}]`,
		`"workspace": {"exact": true, "writable": ["report.md"]}`,
	} {
		if refusalOf(t, `{"prompt": "x", `+fields+`}`) == "" {
			t.Errorf("%s is taken alone", fields)
		}
		if got := refusalOf(t, `{"prompt": "x", "agent": "fixer", `+fields+`}`); got != "" {
			t.Errorf("%s is refused with a preset: %s", fields, got)
		}
	}
}

func TestAnythingButAnObjectWithAPromptIsRefused(t *testing.T) {
	for _, request := range []string{``, ` `, `null`, `[]`, `7`, `{}`, `{"prompt": null}`, `{"prompt": "\u00a0\t\n"}`, "prompt: x"} {
		if refusalOf(t, request) == "" {
			t.Errorf("%q is taken", request)
		}
	}
}

func TestBracketsInAPromptAreNotNesting(t *testing.T) {
	prompt := `\"` + strings.Repeat("[{", 1000)
	if got := refusalOf(t, encode(t, agent.Request{Prompt: prompt})); got != "" {
		t.Error(got)
	}
}

func TestLongRefusalKeepsItsSubjectAndItsAdvice(t *testing.T) {
	got := refusalOf(t, encode(t, agent.Request{Prompt: "x", OnUnknown: agent.OnUnknown(strings.Repeat("é", 50_000))}))
	if !strings.HasPrefix(got, "on_unknown is") || !strings.HasSuffix(got, `use "park" or "stop"`) {
		t.Errorf("the refusal is %q", got)
	}
	if len(got) > 2000 || !utf8.ValidString(got) {
		t.Errorf("the refusal has %d bytes, or is cut inside a character", len(got))
	}
}
