package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/reckon/reckon/policy"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// A run has a further plan for each handoff, and one if its skills are found late. No plan ever changes,
// and the run's record says which is in force at each step, so a worker's cache cannot be out of date.

// maxHandoffs ends a game in which agents pass the conversation back and forth.
const maxHandoffs = 8

// PlanAt returns the plan under which a run's model was, or will be, asked for a step.
func (k *Keeper) PlanAt(ctx context.Context, key string, step int) (*plan.Plan, error) {
	p, err := k.planFor(ctx, key, func(store.Run) int { return step })
	if err == nil && p == nil {
		return nil, store.ErrDeleted
	}
	return p, err
}

// currentPlan returns the plan of the last step that has a reply.
func (k *Keeper) currentPlan(ctx context.Context, key string) (*plan.Plan, error) {
	return k.planFor(ctx, key, func(record store.Run) int { return record.Step })
}

func (k *Keeper) planFor(ctx context.Context, key string, stepOf func(store.Run) int) (*plan.Plan, error) {
	p, err := k.FindPlan(ctx, key)
	if err != nil || p == nil || p.Origin == nil && !p.AwaitsSkills {
		return p, err
	}
	var digest string
	var encoded json.RawMessage
	err = k.store.Read(ctx, func(tx *store.Tx) error {
		record, _ := tx.FindRun(key) // whoever takes the run further finds out if it is gone
		digest = record.PlanWithSkills
		if handoff, handed := record.HandoffAt(stepOf(record)); handed {
			digest = handoff.Plan
		}
		if digest == "" {
			return nil
		}
		var cached bool
		p, cached = k.plans.Get(digest)
		if !cached {
			encoded = tx.HandoffPlan(key, digest)
		}
		return nil
	})
	if err != nil || encoded == nil {
		return p, err
	}
	return k.cachePlan(digest, encoded)
}

// UsePlanAt gives the handle the plan of a step, in place of that of the last step with a reply.
func (r *Run) UsePlanAt(ctx context.Context, step int) error {
	if r.Plan.Origin == nil {
		return nil
	}
	p, err := r.keeper.PlanAt(ctx, r.Key, step)
	if p != nil {
		r.Plan = p
	}
	return err
}

// CompletePlan puts a plan in the place of the one that awaited its skills. The first call wins.
func (r *Run) CompletePlan(ctx context.Context, complete *plan.Plan) error {
	return r.Update(ctx, func(s *State) {
		if s.Run.PlanWithSkills != "" {
			return
		}
		s.Run.PlanWithSkills = s.Tx.PutHandoffPlan(s.Run.Key, plainjson.Must(complete))
		for _, warning := range complete.Warnings {
			s.Warn(warning)
		}
	})
}

// HandOff makes next the run's plan from the step after that of a call. It can be repeated. An
// error that is not the store's is for the model.
func (r *Run) HandOff(ctx context.Context, callID string, next *plan.Plan) error {
	return r.Change(ctx, func(s *State) error {
		if r.firstHandoffCall(s) != callID {
			return errors.New("only the first handoff of a reply counts")
		}
		from := s.Run.Step + 1
		latest, handed := s.Run.HandoffAt(from)
		switch {
		case handed && latest.From == from:
			return nil
		case s.Tx.Call(callID).Result != nil:
			return errors.New("the call has been answered meanwhile")
		case len(s.Run.Handoffs) >= maxHandoffs:
			return fmt.Errorf("the conversation has been handed off %d times in this run, which is the limit; answer it yourself", maxHandoffs)
		case len(s.Run.Reserved) > 0:
			return errors.New("children of yours are still at work; hand off once they have ended")
		}
		s.SwitchPlan(next, r.keeper.config.Agents[next.HandedTo].Tools.Plan)
		return nil
	})
}

// SwitchPlan puts another agent's plan in force from the next step on.
func (s *State) SwitchPlan(next *plan.Plan, planning bool) {
	s.Run.Handoffs = append(s.Run.Handoffs, store.Handoff{
		Agent:    next.HandedTo,
		From:     s.Run.Step + 1,
		Plan:     s.Tx.PutHandoffPlan(s.Run.Key, plainjson.Must(next)),
		Planning: planning,
	})
	s.Session.Agent = next.HandedTo
	for _, warning := range next.Warnings {
		s.Warn(warning)
	}
}

// firstHandoffCall returns the id of the last reply's first handoff, or "".
func (r *Run) firstHandoffCall(s *State) string {
	for _, call := range s.Tx.LastStep(s.Run).Reply.Calls {
		if call.Kind == wire.KindTool && r.keeper.traits(call).Handoff {
			return call.ID(r.Key)
		}
	}
	return ""
}

// BeginHandoff drops what held only for the last agent, if the next step is another's first.
func (s *State) BeginHandoff() {
	last := len(s.Run.Handoffs) - 1
	if last < 0 || s.Run.Handoffs[last].Begun {
		return
	}
	handoff := &s.Run.Handoffs[last]
	handoff.Begun = true
	s.ForgetCount()
	s.Run.Crowded = ""
	s.Run.Outage = policy.Outage{}
	s.Run.Granted = nil // whoever gave one had not seen the new agent's rules
	s.Run.Planning = s.Run.Planning || handoff.Planning
	s.Tx.Emit(s.Run, agent.EventHandoff, agent.EventData{Turn: handoff.From, Agent: handoff.Agent})
}
