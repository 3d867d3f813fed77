package agent_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
)

func TestEscapesDoNotCountTowardsARequestsSize(t *testing.T) {
	for count, fits := range map[int]bool{1_000_000: true, 1 << 20: false} {
		encoded, _ := json.Marshal(agent.Request{Prompt: strings.Repeat("<", count), Metadata: map[string]string{"a": strings.Repeat("&", 16_000)}})
		if _, err := agent.ParseRequest(encoded); (err == nil) != fits {
			t.Errorf("%d characters: %v", count, err)
		}
	}
}

func TestCostlyRequestIsRefusedInFewWords(t *testing.T) {
	for fields, want := range map[string]string{
		`"output_schema":` + strings.Repeat("[", 9000) + strings.Repeat("]", 9000): "256 levels",
		`"tools":{"deny":[` + strings.Repeat(`"a",`, 1000) + `"a"]}`:               "1001 entries",
		`"tools":{"ask":["` + strings.Repeat("*", 70_000) + `"]}`:                  "70000 bytes",
		`"` + strings.Repeat("x", 900_000) + `":1`:                                 "unknown field",
	} {
		_, err := agent.ParseRequest([]byte(`{"prompt":"hi",` + fields + `}`))
		if err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 2000 {
			t.Errorf("%.40s: got %.200v, want %s", fields, err, want)
		}
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add([]byte(`{"prompt":"\u003c","roles":[{"name":"a","maxTurns":1,"outputSchema":{}}],"budget":{"timeout":"1s"},"workspace":{"writable":[]}}`))
	f.Add([]byte(`{"prompt":"a","tools":{"only":[],"deny":["*"]},"metadata":{"a":"b"},"checks":[{"name":"a"}]} 1`))
	f.Fuzz(func(t *testing.T, data []byte) {
		request, err := agent.ParseRequest(data)
		if err != nil {
			refusal, ok := errors.AsType[*agent.Error](err)
			if !ok || refusal.Code != agent.CodeInvalidRequest || len(refusal.Reason) > 2000 {
				t.Fatalf("%q: %v", data, err)
			}
			return
		}
		// The worker encodes a request to store it, and to lay it over a preset.
		encoded, err := json.Marshal(request)
		if err == nil {
			_, err = agent.ParseRequest(encoded)
		}
		if err != nil {
			t.Fatalf("%q is taken, and not once it is encoded again: %v", data, err)
		}
	})
}
