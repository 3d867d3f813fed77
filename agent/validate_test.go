package agent_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
)

func TestBadRequestIsRefusedWithItsCause(t *testing.T) {
	for request, cause := range map[string]string{
		`{"prompt": "x"`:                                                               "unexpected EOF",
		`{"prompt": "x"} {}`:                                                           "more after",
		`"fix it"`:                                                                     "cannot unmarshal string",
		`{"prompt": " "}`:                                                              "no prompt",
		`{"prompt": "x", "promt": "y"}`:                                                `"promt"`,
		`{"prompt": "x", "budget": {"max": 1}}`:                                        `"max"`,
		`{"prompt": "x", "budget": {"timeout": "soon"}}`:                               `"soon" is not a duration`,
		`{"prompt": "x", "budget": {"max_turns": -1}}`:                                 "negative",
		`{"prompt": "x", "on_unknown": "retry"}`:                                       `on_unknown is "retry"`,
		`{"prompt": "x", "tools": {"profile": "all"}}`:                                 `tools.profile is "all"`,
		`{"prompt": "x", "images": ["file:///a.png"]}`:                                 "images[0]",
		`{"prompt": "x", "targets": ["a"]}`:                                            "need a workspace",
		`{"prompt": "x", "workspace": {"root": "src"}}`:                                "not an absolute path",
		`{"prompt": "x", "workspace": {"exact": true, "writable": ["a"]}}`:             "requires hermetic",
		`{"prompt": "x", "roles": [{"name": "a"}, {"name": "a"}]}`:                     "declared twice",
		`{"prompt": "x", "roles": [{"name": "a", "maxTurns": 1, "max_turns": 2}]}`:     `"max_turns" twice`,
		`{"prompt": "x", "roles": [{"name": "a", "colour": "red"}]}`:                   `"colour"`,
		`{"prompt": "x", "scope": {"tenant": "` + strings.Repeat("t", 201) + `"}}`:     "scope.tenant has 201 bytes",
		`{"prompt": "x", "metadata": {"note": "` + strings.Repeat("n", 16<<10) + `"}}`: "metadata has",
		`{"prompt": "x", "roles": [` + strings.Repeat(`{"name": "a"},`, 32) + `{}]}`:   "roles has 33 entries",
		`{"prompt": "` + strings.Repeat("x", 1<<20) + `"}`:                             "over the limit of 1 MiB",
	} {
		t.Run(cause, func(t *testing.T) {
			_, err := agent.ParseRequest([]byte(request))
			refusal, _ := errors.AsType[*agent.Error](err)
			if refusal == nil || refusal.Code != agent.CodeInvalidRequest || !strings.Contains(refusal.Reason, cause) {
				t.Errorf("got %v, want invalid_request with %q", err, cause)
			}
		})
	}
}

func TestEmptyListsAndZeroBudgetsSurviveEncoding(t *testing.T) {
	for _, list := range [][]string{nil, {}} {
		want := agent.Request{
			Prompt: "x", Skills: list, Tools: agent.ToolSet{Only: list}, Workspace: &agent.Workspace{Writable: list},
			Roles: []agent.Role{{Name: "a", Tools: list}}, Budget: agent.Budget{MaxToolCalls: new(0)},
		}
		encoded, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		got, err := agent.ParseRequest(encoded)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s came back as another request (%v):\n%s", encoded, err, diff)
		}
	}
}
