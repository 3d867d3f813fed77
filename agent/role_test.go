package agent_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
)

func TestRoleReadsTheSameInSnakeCaseAndCamelCase(t *testing.T) {
	want := agent.Role{
		Name:           "reviewer",
		MaxTurns:       new(1),
		MaxToolCalls:   new(2),
		MaxTotalTokens: new(3),
		MaxRetries:     4,
		ConcurrentSafe: true,
		OutputSchema:   json.RawMessage(`{"minLength":1}`),
		InheritSkills:  new(false),
		InheritMCP:     true,
	}
	for _, written := range []string{
		`{"name": "reviewer", "max_turns": 1, "max_tool_calls": 2, "max_total_tokens": 3, "max_retries": 4,
		  "concurrent_safe": true, "output_schema": {"minLength": 1}, "inherit_skills": false, "inherit_mcp": true}`,
		`{"name": "reviewer", "maxTurns": 1, "maxToolCalls": 2, "maxTotalTokens": 3, "maxRetries": 4,
		  "concurrentSafe": true, "outputSchema": {"minLength": 1}, "inheritSkills": false, "inheritMcp": true}`,
		`{"Name": "reviewer", "MaxTurns": 1, "max_tool_calls": 2, "maxTotalTokens": 3, "MAX_RETRIES": 4,
		  "ConcurrentSafe": true, "outputSchema": {"minLength": 1}, "inherit_skills": false, "inheritMCP": true}`,
	} {
		var got agent.Role
		expect.NoError(t, json.Unmarshal([]byte(written), &got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", written, diff)
		}
	}
}

// A role in a configuration file, or in a user's own struct, is not decoded by ParseRequest.
func TestRoleIsStrictUnderALenientDecoder(t *testing.T) {
	for written, want := range map[string]string{
		`{"name": "a", "tool": ["grep"]}`:           `unknown field "tool"`,
		`{"name": "a", "Name": "b"}`:                `sets "name" twice`,
		`{"inheritMCP": true, "inheritMcp": false}`: `sets "inherit_mcp" twice`,
		`{"maxTurns": "ten"}`:                       "max_turns",
		`[]`:                                        "must be an object",
	} {
		err := json.Unmarshal([]byte(written), new(agent.Role))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", written, err, want)
		}
	}
}

func TestDurationComesBackAsItWasWritten(t *testing.T) {
	for _, want := range []time.Duration{0, time.Nanosecond, 1500 * time.Microsecond, 90 * time.Second, 1<<63 - 1} {
		var got agent.Duration
		expect.NoError(t, json.Unmarshal([]byte(encode(t, agent.Duration(want))), &got))
		if time.Duration(got) != want {
			t.Errorf("%v came back as %v", want, time.Duration(got))
		}
	}
}

func TestBadDurationIsRefusedAndChangesNothing(t *testing.T) {
	for _, written := range []string{"", "60", "1d", "-1s", "10 m", "9999999h"} {
		duration := agent.Duration(time.Minute)
		err := duration.UnmarshalText([]byte(written))
		if err == nil || !strings.Contains(err.Error(), `such as "90s"`) {
			t.Errorf("%q: got %v, want a refusal with an example", written, err)
		}
		if duration != agent.Duration(time.Minute) {
			t.Errorf("%q left %v behind", written, time.Duration(duration))
		}
	}
}
