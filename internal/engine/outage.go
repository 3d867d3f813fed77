package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// napLimit is the longest pause that is not worth a trip through Temporal.
const napLimit = time.Second

// Later asks for an activity to be tried again after a pause.
type Later struct {
	Cause error
	Pause time.Duration
}

func (l *Later) Error() string { return l.Cause.Error() }

// A move is what asking for a reply or a summary does next. It is chosen in one transaction,
// from what the store knows, so a repeated activity takes up where the last one stopped. With
// no field set, the next move is chosen at once.
type move struct {
	// call is bought.
	call *paidCall
	// measure is asked for its window.
	measure *model
	// reply or failure ends the activity, unless the reply is a short pause. A longer one is left
	// to Temporal's retry of the activity if hurried is set, and otherwise to the workflow.
	hurried bool
	reply   *wire.AskModelOutput
	failure *agent.Error
}

// play makes moves until one ends the activity.
func (r *run) play(ctx context.Context, in wire.AskModelInput, choose func(*state) move, buy func(paidCall) (move, error)) (wire.AskModelOutput, error) {
	for {
		var next move
		err := r.change(ctx, func(s *state) error {
			next = choose(s)
			return nil
		})
		if err == nil && next.call != nil {
			next, err = buy(*next.call)
		}
		switch {
		case err != nil:
			return wire.AskModelOutput{}, err
		case next.failure != nil:
			return wire.AskModelOutput{}, next.failure
		case next.measure != nil:
			r.askLimits(ctx, *next.measure)
			continue
		case next.reply == nil:
			continue
		}
		switch pause := next.reply.Pause; {
		case pause != nil && pause.For <= napLimit:
			nap(ctx, pause.For)
		case pause != nil && (next.hurried || !in.CanPause):
			return wire.AskModelOutput{}, &Later{errors.New(pause.Outage.Reason), pause.For}
		default:
			return *next.reply, nil
		}
	}
}

func nap(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// pick returns the model to ask now for own or, if there is none, the move to make instead.
func (r *run) pick(s *state, own model) (model, *move) {
	now := time.Now()
	outage := s.run.Outage
	name, wait := outage.Next(own.lineup(), now)
	switch {
	case name == "":
		return model{}, &move{failure: agent.Errorf(outage.Code(own.lineup()), "%s", r.describeTroubles(outage, own))}
	case wait > 0:
		terms := s.terms(own)
		shown := agent.Outage{Reason: r.describeTroubles(outage, own), Since: outage.Since, NextTry: now.Add(wait), Until: outage.Since.Add(terms.RetryFor)}
		reply := wire.AskModelOutput{Pause: &wire.Pause{For: wait, Outage: shown}, Usage: s.run.Usage}
		return model{}, &move{reply: &reply, hurried: !terms.Invested}
	}
	return r.models[name], nil
}

func (s *state) terms(own model) policy.Terms {
	invested := s.run.Turns > 0 || slices.ContainsFunc(s.RunEffects(s.run.Key), mayHaveApplied)
	return policy.Terms{RetryFor: time.Duration(*own.RetryFor), Invested: invested}
}

func (r *run) describeTroubles(outage policy.Outage, own model) string {
	var troubles []string
	for _, name := range own.lineup() {
		if trouble, failed := outage.Troubles[name]; failed {
			troubles = append(troubles, fmt.Sprintf("model %s: %s", r.models[name].Model, trouble.Reason))
		}
	}
	return strings.Join(troubles, "; ")
}

// noteFailure records that m, which is own or one of its fallbacks, did not answer.
func (r *run) noteFailure(s *state, own, m model, failure provider.Error) {
	s.run.Outage.Failed(m.name, failure, s.terms(own), time.Now(), rand.Float64())
	r.Log.Warn("a model call failed", zap.String("run", r.task.WorkflowID), zap.String("profile", m.name),
		zap.String("kind", string(failure.Kind)), zap.String("error", failure.Message))
}

// noteAnswer records that m, which is own or one of its fallbacks, has answered.
func (r *run) noteAnswer(s *state, own, m model) {
	if trouble, failed := s.run.Outage.Troubles[own.name]; failed && m != own {
		s.warn(fmt.Sprintf("the fallback %s answered in place of model %s: %s", m.name, own.Model, trouble.Reason))
	}
	s.run.Outage.Answered(m.name, own.lineup(), time.Now())
}

// warn adds to the result's warnings.
func (s *state) warn(warning string) {
	const most = 10
	if warnings := s.run.Result.Warnings; len(warnings) < most && !slices.Contains(warnings, warning) {
		s.run.Result.Warnings = append(warnings, warning)
	}
}
