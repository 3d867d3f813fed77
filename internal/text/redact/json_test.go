package redact_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/text/redact"
)

func TestJSONStaysValidWithoutSecretsAndWithinItsLimit(t *testing.T) {
	t.Parallel()
	const limit = 1024
	clean := redact.New("hunter2-secret", "1234567890").String
	for _, c := range []struct {
		given, begins string
		truncated     bool
	}{
		{`{ "b": 1.50, "a": ["x\"y"] }`, `{"b":1.50,"a":["x\"y"]}`, false},
		{`{"hunter2-secret": "\u0068unter2-secret"}`, `{"[redacted]":"[redacted]"}`, false},
		{`{"pin": 1234567890}`, `"{\"pin\":[redacted]}"`, false},
		{`{"a": hunter2-secret`, `"{\"a\": [redacted]"`, false},
		{`{"path": "a", "content": "` + strings.Repeat("é", 5000) + `"}`, `{"path":"a","content":"éé`, true},
		{`[` + strings.Repeat("1,", 5000) + `1]`, `"[1,1,`, true},
		{strings.Repeat("\x00", 5000), `"\u0000`, true},
		{strings.Repeat("[", 100) + strings.Repeat("]", 100), `"[[`, false},
	} {
		shown, truncated := redact.JSON([]byte(c.given), clean, limit)
		if !json.Valid(shown) || len(shown) > limit || truncated != c.truncated || !strings.HasPrefix(string(shown), c.begins) {
			t.Errorf("%.60q became %.80q, of %d bytes, truncated: %v", c.given, shown, len(shown), truncated)
		}
	}
}
