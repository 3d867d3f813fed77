package policy_test

import (
	"testing"
	"time"

	"github.com/reckon/reckon/policy"
)

func TestSandboxIsRenewedUntilAWaitOrIdlenessGrowsLong(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		ended, waiting time.Time
		need           policy.SandboxNeed
		next           time.Duration
	}{
		"at work":           {need: policy.RenewSandbox, next: 3 * time.Minute},
		"a short wait":      {waiting: now.Add(-time.Minute), need: policy.RenewSandbox, next: 3 * time.Minute},
		"a long wait":       {waiting: now.Add(-5 * time.Minute), need: policy.PauseSandbox, next: time.Hour},
		"nearly idle":       {ended: now.Add(-9 * time.Minute), need: policy.RenewSandbox, next: time.Minute},
		"idle":              {ended: now.Add(-10 * time.Minute), need: policy.CloseSandbox},
		"ended in its wait": {ended: now.Add(-time.Hour), waiting: now.Add(-2 * time.Hour), need: policy.CloseSandbox},
	} {
		use := policy.SandboxUse{Ended: c.ended, WaitingSince: c.waiting, Lease: 9 * time.Minute, Idle: 10 * time.Minute, PauseAfter: 5 * time.Minute}
		if need, next := policy.Upkeep(use, now); need != c.need || next != c.next {
			t.Errorf("%s: need %d, again in %v; want %d, in %v", name, need, next, c.need, c.next)
		}
	}
}
