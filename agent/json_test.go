package agent_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
)

// Callers in other languages write and read these documents, and Temporal's histories hold them. No
// compiler would notice a key that is renamed or dropped.

// wantKept fails unless T has a field for each key of a document, and writes it back the same.
func wantKept[T any](t *testing.T, document string) {
	t.Helper()
	var value T
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.DisallowUnknownFields()
	expect.NoError(t, decoder.Decode(&value))

	var want, got map[string]any
	expect.NoError(t, json.Unmarshal([]byte(document), &want))
	expect.NoError(t, json.Unmarshal([]byte(encode(t, value)), &got))
	for key := range got {
		if _, written := want[key]; !written {
			delete(got, key) // a release may add keys
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%T has changed its JSON:\n%s", value, diff)
	}
}

func TestRequestKeepsItsKeys(t *testing.T) {
	wantKept[agent.Request](t, `{
		"prompt": "Fix it.", "instructions": "Be brief.", "agent": "fixer", "model": "large",
		"images": ["https://example.com/a.png"],
		"attachments": [{"name": "a.pdf", "url": "https://example.com/a.pdf"}],
		"scope": {"tenant": "acme", "project": "shop", "session": "s1"},
		"metadata": {"ticket": "81"},
		"workspace": {
			"root": "/src", "setup": ["make deps"], "host": "h1", "sandbox": "e2b", "writable": ["src/"], "exact": true,
			"git": {"url": "https://example.com/r", "ref": "main", "push": "fix"}
		},
		"tools": {"profile": "workspace", "only": ["grep"], "ask": ["a"], "deny": ["b"], "plan": true},
		"hermetic": true, "targets": ["out.md"], "output_schema": {"type": "object"}, "skills": ["go"],
		"checks": [{"name": "test", "command": "make test"}],
		"roles": [{"name": "r", "description": "d", "instructions": "i", "tools": [], "model": "small", "timeout": "5m0s"}],
		"budget": {
			"max_turns": 1, "max_tool_calls": 2, "max_prompt_tokens": 3, "max_completion_tokens": 4, "max_unknown_calls": 5,
			"max_cost_usd": 0.5, "timeout": "1h0m0s", "deadline": "2027-01-31T12:00:00Z"
		},
		"on_unknown": "stop", "stream": true
	}`)
}

func TestResultKeepsItsKeys(t *testing.T) {
	wantKept[agent.Result](t, `{
		"run_id": "r1", "outcome": "failed", "side_effects": "none", "retryable": true, "text": "t", "output": {"ok": 1},
		"files": [{"path": "out.md", "size": 3, "sha256": "ab"}], "changed": ["out.md"],
		"checks": [{"name": "test", "command": "make", "passed": false, "exit_status": 2, "artifact": "a1", "workspace_digest": "cd"}],
		"unresolved": [{"id": "p1", "kind": "effect", "tool": "refund", "arguments": "{}", "reason": "lost", "digest": "ef"}],
		"reconciled": 1, "git": {"base": "b", "head": "h", "branch": "fix"},
		"truncated": true, "artifact": "a2", "warnings": ["w"],
		"error": {"code": "session_busy", "reason": "in use", "holder": "r0"}
	}`)
	wantKept[agent.Usage](t, `{
		"prompt_tokens": 1, "completion_tokens": 2, "cached_tokens": 3, "reasoning_tokens": 4, "cache_write_tokens": 5,
		"cost_usd": 0.25, "model_calls": 6, "unknown_calls": 7, "unpriced_calls": 8, "tool_calls": 9, "sandbox_seconds": 10
	}`)
}

func TestStatusKeepsItsKeys(t *testing.T) {
	wantKept[agent.Status](t, `{
		"run_id": "r1", "state": "needs_approval", "turn": 2, "result": null,
		"refusals": [{"signal": "approve", "id": "p0", "code": "not_pending", "reason": "r", "time": "2027-01-31T12:00:00Z"}],
		"pending": [{
			"id": "p1", "kind": "approval", "run_id": "r2", "tool": "run_command", "arguments": "{}", "reason": "r", "digest": "ab",
			"candidates": ["s1"], "key": "k", "host": "h1", "last_output": "o", "pattern": "run_command(make*)",
			"since": "2027-01-31T12:00:00Z", "expires": "2027-02-01T12:00:00Z"
		}],
		"scope": {"tenant": "acme"}, "metadata": {"ticket": "81"}, "host": "h1", "started": "2027-01-31T11:00:00Z", "warnings": ["w"],
		"outage": {"reason": "503", "since": "2027-01-31T12:00:00Z", "next_try": "2027-01-31T12:01:00Z", "until": "2027-01-31T12:15:00Z"}
	}`)
}

func TestEventsAndMessagesKeepTheirKeys(t *testing.T) {
	wantKept[agent.Event](t, `{
		"cursor": "c", "run_id": "r1", "time": "2027-01-31T12:00:00Z", "type": "tool_finished",
		"data": {
			"turn": 1, "id": "c1", "role": "tool", "tool": "grep", "text": "t", "offset": 4, "failed": true, "by": "ada",
			"metadata": {"ticket": "81"}
		}
	}`)
	wantKept[agent.Message](t, `{
		"run_id": "r1", "turn": 1, "time": "2027-01-31T12:00:00Z", "role": "assistant", "text": "t", "reasoning": "r", "call_id": "c0",
		"calls": [{"id": "c1", "name": "grep", "arguments": {"pattern": "x"}}],
		"files": [{"name": "a.png", "type": "image/png", "artifact": "a1", "url": "https://example.com/a.png"}]
	}`)
}

func TestDecisionsKeepTheirKeys(t *testing.T) {
	wantKept[agent.Reconciliation](t, `{
		"id": "p1", "digest": "ab", "verdict": "applied", "evidence": "e", "effects_stopped": true,
		"result": "r", "sandbox_id": "s1", "by": "ada"
	}`)
	wantKept[agent.Approval](t, `{"id": "p1", "approved": false, "message": "m", "by": "ada", "digest": "ab", "grant": "pattern"}`)
	wantKept[agent.Answer](t, `{"id": "p1", "text": "t", "by": "ada"}`)
	wantKept[agent.Steer](t, `{"text": "t", "key": "k"}`)
	wantKept[agent.HostLoss](t, `{"host": "h1", "evidence": "e", "by": "ada"}`)
	wantKept[agent.Ack](t, `{"accepted": false, "code": "stale_digest", "reason": "r"}`)
}

// A script tests result["retryable"] and status["pending"] without asking whether they are there.
func TestFalseAndEmptyAnswersAreWrittenOut(t *testing.T) {
	for document, parts := range map[string][]string{
		encode(t, agent.Result{}):       {`"retryable":false`, `"truncated":false`, `"text":""`, `"unknown_calls":0`},
		encode(t, agent.Status{}):       {`"result":null`, `"pending":`, `"refusals":`, `"turn":0`},
		encode(t, agent.CheckReceipt{}): {`"passed":false`, `"exit_status":0`},
		encode(t, agent.Ack{}):          {`"accepted":false`},
	} {
		for _, part := range parts {
			if !strings.Contains(document, part) {
				t.Errorf("%s lacks %s", document, part)
			}
		}
	}
}

// A worker refuses a key that it does not know, and a preset fills in only what is left out.
func TestRequestWritesOnlyWhatItsAuthorSet(t *testing.T) {
	request := agent.Request{Prompt: "x", Workspace: &agent.Workspace{}, Roles: []agent.Role{{Name: "a"}}}
	if got, want := encode(t, request), `{"prompt":"x","workspace":{},"roles":[{"name":"a"}]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
