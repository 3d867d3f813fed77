package policy

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/agent"
)

// member is a running agent. left has its children's reservations taken out.
type member struct {
	parent      *member
	share, left Amounts
}

func TestTreeOvershootsItsBudgetByAtMostOneCallPerRunningAgent(t *testing.T) {
	const largestCall = 100
	rapid.Check(t, func(t *rapid.T) {
		amount := rapid.IntRange(1, 2000)
		budget := Amounts{Turns: rapid.IntRange(1, 60).Draw(t, "turns"), PromptTokens: amount.Draw(t, "prompt"), CompletionTokens: amount.Draw(t, "completion")}
		running, widest, unspent := []*member{{left: budget}}, 1, budget
		pick := func(t *rapid.T) *member { return running[rapid.IntRange(0, len(running)-1).Draw(t, "agent")] }
		t.Repeat(map[string]func(*rapid.T){
			"ask": func(t *rapid.T) {
				size := rapid.IntRange(1, largestCall)
				if m := pick(t); MayAsk(m.left) == nil {
					cost := Amounts{Turns: 1, PromptTokens: size.Draw(t, "in"), CompletionTokens: size.Draw(t, "out")}
					m.left, unspent = m.left.Less(cost), unspent.Less(cost)
				}
			},
			"delegate": func(t *rapid.T) {
				m, limit := pick(t), rapid.Ptr(rapid.IntRange(0, 10_000), true)
				role := agent.Role{MaxTurns: limit.Draw(t, "turns"), MaxTotalTokens: limit.Draw(t, "tokens"), Timeout: new(agent.Duration(2 * time.Hour))}
				share, timeout, ok := Share(m.left, role, time.Hour)
				if !ok {
					return
				}
				m.left, running = m.left.Less(share), append(running, &member{m, share, share})
				if widest = max(widest, len(running)); MayAsk(m.left) != nil || timeout > time.Hour {
					t.Fatalf("the child got %+v and %v, which leaves its parent %+v", share, timeout, m.left)
				}
			},
			"end": func(t *rapid.T) {
				if m := pick(t); m.parent != nil && !slices.ContainsFunc(running, func(other *member) bool { return other.parent == m }) {
					m.parent.left = m.parent.left.Less(Amounts{}.Less(m.left))
					running = slices.DeleteFunc(running, func(other *member) bool { return other == m })
				}
			},
			"": func(t *rapid.T) {
				if unspent.Turns < 0 || min(unspent.PromptTokens, unspent.CompletionTokens) < -widest*largestCall {
					t.Fatalf("with at most %d agents at once, %+v is left of %+v", widest, unspent, budget)
				}
			},
		})
	})
}
