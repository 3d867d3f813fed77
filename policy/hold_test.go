package policy_test

import (
	"testing"
	"time"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/policy"
)

func TestHoldUsesUpNeitherTriesNorPatience(t *testing.T) {
	now := time.Unix(0, 0)
	terms := policy.Terms{RetryFor: time.Minute, Invested: true}
	var outage policy.Outage
	if outage.Hold("main", 2*time.Minute, terms, now, 0) {
		t.Error("the run is held for longer than it would wait")
	}
	outage.Hold("main", 10*time.Second, terms, now, 1)
	if name, wait := outage.Next([]string{"main"}, now); name != "main" || wait != 15*time.Second {
		t.Errorf("the run asks %q after %v", name, wait)
	}
	if name, _ := outage.Next([]string{"main", "spare"}, now); name != "spare" {
		t.Errorf("with a fallback, the run asks %q", name)
	}

	now = now.Add(time.Hour)
	outage.Failed("main", provider.Error{Kind: provider.Unavailable}, terms, now, 0)
	if name, _ := outage.Next([]string{"main"}, now); name != "main" || outage.Troubles["main"].Count != 1 {
		t.Errorf("after its first failure the run has %+v", outage)
	}
}
