package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
)

var (
	down     = provider.Error{Kind: provider.Unavailable}
	invested = Terms{RetryFor: 15 * time.Minute, Invested: true}
	epoch    = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

// endure plays an outage in which each profile always fails in its own way, until the run gives
// up or asks a profile that has no failure.
func endure(o *Outage, profiles []string, failures map[string]provider.Error, terms Terms, chance float64) (asked []string, took time.Duration) {
	for {
		name, wait := o.Next(profiles, epoch.Add(took))
		if name == "" {
			return asked, took
		}
		took += wait
		asked = append(asked, name)
		failure, fails := failures[name]
		if !fails {
			o.Answered(name, profiles, epoch.Add(took))
			return asked, took
		}
		o.Failed(name, failure, terms, epoch.Add(took), chance)
	}
}

func TestOutageIsWaitedOutOnlyByARunThatHasDoneSomething(t *testing.T) {
	own, failures := []string{"a"}, map[string]provider.Error{"a": down}
	var outage Outage
	if asked, took := endure(&outage, own, failures, invested, 0.5); took != invested.RetryFor || len(asked) > 40 {
		t.Errorf("it gave up after %v and %d tries", took, len(asked))
	}
	if code := outage.Code(own); code != agent.CodeModelUnavailable {
		t.Errorf("it ended with %s", code)
	}
	if asked, took := endure(&Outage{}, own, failures, Terms{RetryFor: time.Hour}, 0.5); len(asked) != 6 || took > 20*time.Second {
		t.Errorf("a run that had done nothing gave up after %v and %d tries", took, len(asked))
	}
}

func TestPausesAreSpreadAndNeverShorterThanAsked(t *testing.T) {
	pause := func(failure provider.Error, chance float64) time.Duration {
		var outage Outage
		outage.Failed("a", failure, invested, epoch, chance)
		_, wait := outage.Next([]string{"a"}, epoch)
		return wait
	}
	limited := provider.Error{Kind: provider.RateLimited, RetryAfter: 90 * time.Second}
	if pause(down, 0) >= pause(down, 1) || pause(limited, 0) != limited.RetryAfter || pause(limited, 1) <= limited.RetryAfter {
		t.Errorf("the pauses are %v, %v, %v and %v", pause(down, 0), pause(down, 1), pause(limited, 0), pause(limited, 1))
	}
}

func TestFallbacksAreAskedInOrderAndOnlyWhereTheyCanHelp(t *testing.T) {
	profiles := []string{"a", "b", "c"}
	for name, c := range map[string]struct {
		a, b  provider.Error
		asked string
	}{
		"a blip is tried twice":     {down, down, "a a b b c"},
		"a timeout is not":          {provider.Error{Kind: provider.Unavailable, MaybeBilled: true}, down, "a b b c"},
		"nor is a long limit":       {provider.Error{Kind: provider.RateLimited, RetryAfter: time.Minute}, down, "a b b c"},
		"final refusals are passed": {provider.Error{Kind: provider.Quota}, provider.Error{Kind: provider.Rejected}, "a b c"},
		"content is not shopped":    {provider.Error{Kind: provider.BadContent}, down, "a"},
	} {
		asked, _ := endure(&Outage{}, profiles, map[string]provider.Error{"a": c.a, "b": c.b}, invested, 0.5)
		if got := strings.Join(asked, " "); got != c.asked {
			t.Errorf("%s: asked %s", name, got)
		}
	}
}

func TestRunKeepsToItsFallbackForAWhile(t *testing.T) {
	profiles := []string{"a", "b"}
	var outage Outage
	endure(&outage, profiles, map[string]provider.Error{"a": down}, invested, 0.5)
	soon, _ := outage.Next(profiles, epoch.Add(time.Minute))
	later, _ := outage.Next(profiles, epoch.Add(time.Hour))
	if soon != "b" || later != "a" {
		t.Errorf("it asks %s, and later %s", soon, later)
	}
	asked, _ := endure(&outage, profiles, map[string]provider.Error{"b": down}, invested, 0.5)
	if next, _ := outage.Next(profiles, epoch.Add(time.Minute)); strings.Join(asked, " ") != "b b a" || next != "a" {
		t.Errorf("once the fallback failed it asked %v, and then %s", asked, next)
	}
}

func TestFailureIsRetryableIfAnyProfileMayReturn(t *testing.T) {
	quota := provider.Error{Kind: provider.Quota}
	for want, b := range map[agent.Code]provider.Error{agent.CodeModelUnavailable: down, agent.CodeModelQuota: {Kind: provider.Auth}} {
		var outage Outage
		endure(&outage, []string{"a", "b"}, map[string]provider.Error{"a": quota, "b": b}, invested, 0.5)
		if got := outage.Code([]string{"a", "b"}); got != want || outage.Troubles["a"].Count != 1 {
			t.Errorf("got %s after %+v, want %s", got, outage.Troubles, want)
		}
	}
}
