package hook

import (
	"cmp"
	"fmt"

	"github.com/reckon/reckon/agent"
)

// What a hook only reads about is cut to fit. What it judges or rewrites is never cut, and fails
// the hook instead.
const (
	defaultInput   = 4 << 20
	defaultResult  = 256 << 10
	defaultOutput  = 1 << 20
	defaultContext = 16 << 10
	maxLimit       = 16 << 20
	maxReason      = 4 << 10
)

func withDefaults(l agent.HookLimits) agent.HookLimits {
	return agent.HookLimits{
		InputBytes:   cmp.Or(l.InputBytes, defaultInput),
		ResultBytes:  cmp.Or(l.ResultBytes, defaultResult),
		OutputBytes:  cmp.Or(l.OutputBytes, defaultOutput),
		ContextBytes: cmp.Or(l.ContextBytes, defaultContext),
	}
}

func checkLimits(l agent.HookLimits) error {
	for _, limit := range []int{l.InputBytes, l.ResultBytes, l.OutputBytes, l.ContextBytes} {
		if limit < 0 || limit > maxLimit {
			return fmt.Errorf("limits: %d is not between 0 and %d bytes", limit, maxLimit)
		}
	}
	return nil
}
