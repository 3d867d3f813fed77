package policy

import (
	"time"

	"github.com/reckon/reckon/agent"
)

// Share returns the limits to reserve for a child out of what its parent has left. A role's own
// limits count up to nine tenths of that; where it has none, the child gets a quarter. The
// parent keeps a turn in which to hear the result. ok is false if too little is left.
func Share(left Amounts, role agent.Role, parentTimeout time.Duration) (share Amounts, timeout time.Duration, ok bool) {
	part := func(left int, wanted *int) int {
		left = max(left, 0)
		return min(or(wanted, (left+3)/4), left-(left+9)/10)
	}
	share = Amounts{
		Turns:            part(left.Turns, role.MaxTurns),
		ToolCalls:        part(left.ToolCalls, role.MaxToolCalls),
		PromptTokens:     part(left.PromptTokens, nil),
		CompletionTokens: part(left.CompletionTokens, nil),
		UnknownCalls:     part(left.UnknownCalls, new(max(left.UnknownCalls/4, 1))),
	}
	if left.Capped {
		share.Capped = true
		share.Cost = max(left.Cost, 0) / 4
	}
	if total := role.MaxTotalTokens; total != nil {
		share.CompletionTokens = part(left.CompletionTokens, new(*total/4))
		share.PromptTokens = part(left.PromptTokens, new(*total-share.CompletionTokens))
	}
	timeout = min(time.Duration(or(role.Timeout, agent.Duration(parentTimeout))), parentTimeout)
	return share, timeout, MayAsk(share) == nil
}
