package hook

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
)

func FuzzReply(f *testing.F) {
	f.Add(`{"hookSpecificOutput":{"permissionDecision":"allow","updatedInput":{"a":[1]},"updatedToolOutput":"x"}}`)
	f.Add(`note {"decision":"block"}`)
	f.Add(`{"decision":"deny","reason":` + strings.Repeat("[", 20_000))
	f.Fuzz(func(t *testing.T, stdout string) {
		out, err := parseReply(agent.HookPreToolUse, stdout)
		if err != nil {
			return
		}
		if !json.Valid([]byte(stdout)) && (out.Permission != "" || out.UpdatedInput != nil) {
			t.Fatalf("%q is not JSON, and gives %+v", stdout, out)
		}
		var said struct{ Decision string }
		if json.Unmarshal([]byte(stdout), &said) == nil && said.Decision == "deny" && strings.HasPrefix(stdout, "{") && !out.Block {
			t.Fatalf("%q does not block", stdout)
		}
	})
}
