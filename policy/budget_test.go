package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
)

func TestAbsentBudgetTakesTheDefaultAndZeroMeansZero(t *testing.T) {
	defaults, _ := Limits(agent.Budget{})
	if MayAsk(defaults) != nil || MayCall(defaults, 1) != nil {
		t.Errorf("the defaults allow nothing: %+v", defaults)
	}
	for name, budget := range map[string]agent.Budget{
		"max_turns": {MaxTurns: new(0)}, "max_prompt_tokens": {MaxPromptTokens: new(0)}, "max_completion_tokens": {MaxCompletionTokens: new(0)},
	} {
		limits, _ := Limits(budget)
		if refusal := MayAsk(limits); refusal == nil || !strings.Contains(refusal.Reason, name) {
			t.Errorf("%s of 0: %v", name, refusal)
		}
	}
}

func TestUnknownCallsStopARunOnlyPastTheirLimit(t *testing.T) {
	limits, _ := Limits(agent.Budget{MaxUnknownCalls: new(0)})
	if MayAsk(limits) != nil || MayAsk(limits.Less(Amounts{UnknownCalls: 1})) == nil {
		t.Error("a limit of 0 must allow the first call, and none after one is lost")
	}
}

func TestModelRetriesBackOffHonourTheProviderAndEnd(t *testing.T) {
	if pause, again := ModelRetry(1, true, 90*time.Second); !again || pause != 90*time.Second {
		t.Errorf("asked to wait 90s: %v, %v", pause, again)
	}
	var last time.Duration
	for failures := 1; ; failures++ {
		pause, again := ModelRetry(failures, false, 0)
		if !again {
			return
		}
		if pause <= last || failures > 10 {
			t.Fatalf("failure %d waits %v, after %v", failures, pause, last)
		}
		last = pause
	}
}
