package wire

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
)

func TestMarkupInADecisionCountsAsItIsWritten(t *testing.T) {
	for count, fits := range map[int]bool{60_000: true, 70_000: false} {
		payload, _ := json.Marshal(agent.Steer{Text: strings.Repeat("<", count)})
		if (CheckDecision(payload) == nil) != fits || (CheckSteer(payload, nil) == nil) != fits {
			t.Errorf("%d characters: %v, %v", count, CheckDecision(payload), CheckSteer(payload, nil))
		}
	}
}

// FuzzSignals holds that what passes a check can be handed to an activity, which a workflow cannot
// recover from failing to do.
func FuzzSignals(f *testing.F) {
	for _, seed := range []string{`{"text":"\u003c","key":"k"}`, `{"text":""}`, `{"id":"a"} x`, strings.Repeat("[", 9999) + `[]` + strings.Repeat("]", 9999)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		if CheckDecision(payload) == nil {
			encoded, err := json.Marshal(DecideInput{Payload: payload})
			if err != nil || json.Unmarshal(encoded, new(DecideInput)) != nil {
				t.Fatalf("%q cannot be passed on: %v", payload, err)
			}
		}
		var message agent.Steer
		if CheckSteer(payload, nil) == nil && (Decode(payload, &message) != nil || message.Text == "") {
			t.Fatalf("%q is taken for a message", payload)
		}
	})
}
