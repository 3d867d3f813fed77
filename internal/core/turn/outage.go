package turn

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// pick returns the model to ask now for own or, if there is none, the move to make instead.
func (t *turn) pick(s *run.State, own profile.Model) (profile.Model, *move) {
	now := s.Tx.Now()
	outage := s.Run.Outage
	name, wait := outage.Next(own.Lineup(), now)
	if name == "" {
		return profile.Model{}, &move{failure: agent.Errorf(outage.Code(own.Lineup()), "%s", t.describeTroubles(outage, own))}
	}
	if wait <= 0 {
		return t.asker.Models.ByName[name], nil
	}
	terms := termsOf(s, own)
	shown := agent.Outage{
		Reason:  t.describeTroubles(outage, own),
		Since:   outage.Since,
		NextTry: now.Add(wait),
		Until:   outage.Since.Add(terms.RetryFor),
	}
	reply := wire.AskModelOutput{Pause: &wire.Pause{For: wait, Outage: shown}, Usage: s.Run.Usage}
	return profile.Model{}, &move{reply: &reply, hurried: !terms.Invested}
}

func termsOf(s *run.State, own profile.Model) policy.Terms {
	invested := s.Run.Turns > 0 || slices.ContainsFunc(s.Tx.RunEffects(s.Run.Key), effect.MayHaveApplied)
	return policy.Terms{RetryFor: time.Duration(*own.RetryFor), Invested: invested}
}

func (t *turn) describeTroubles(outage policy.Outage, own profile.Model) string {
	var troubles []string
	for _, name := range own.Lineup() {
		if trouble, failed := outage.Troubles[name]; failed {
			troubles = append(troubles, fmt.Sprintf("model %s: %s", t.asker.Models.ByName[name].Model, trouble.Reason))
		}
	}
	return strings.Join(troubles, "; ")
}

// noteFailure records that m, which is own or one of its fallbacks, did not answer.
func (t *turn) noteFailure(s *run.State, own, m profile.Model, failure provider.Error) {
	s.Run.Outage.Failed(m.Name, failure, termsOf(s, own), s.Tx.Now(), rand.Float64())
	t.asker.Log.Warn("a model call failed",
		zap.String("run", s.Run.ID),
		zap.String("profile", m.Name),
		zap.String("kind", string(failure.Kind)),
		zap.String("error", failure.Message))
}

// noteAnswer records that m, which is own or one of its fallbacks, has answered.
func noteAnswer(s *run.State, own, m profile.Model) {
	if trouble, failed := s.Run.Outage.Troubles[own.Name]; failed && m != own {
		s.Warn(fmt.Sprintf("the fallback %s answered in place of model %s: %s", m.Name, own.Model, trouble.Reason))
	}
	s.Run.Outage.Answered(m.Name, own.Lineup(), s.Tx.Now())
}
