package answer

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/replay"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// concludeReplay takes the place of the stages, all but the first of which would act. It asks for no call.
func (v *review) concludeReplay(ctx context.Context) (wire.ConcludeOutput, error) {
	err := v.acceptSubmitted(ctx)
	if err == nil {
		_, err = v.checkOutput(ctx)
	}
	if o, objected := errors.AsType[*objection](err); objected {
		sentBack, err := v.object(ctx, o)
		return wire.ConcludeOutput{Resume: sentBack}, err
	}
	if err != nil {
		return wire.ConcludeOutput{}, err
	}

	var out wire.ConcludeOutput
	var diverged *agent.Error
	err = v.run.Update(ctx, func(s *run.State) { out.Resume, diverged = replay.WeighAnswer(v.run, s) })
	if err == nil && diverged != nil {
		return out, diverged
	}
	return out, err
}

// acceptSubmitted makes the run's output of what the last reply has handed in, if that is valid.
func (v *review) acceptSubmitted(ctx context.Context) error {
	step, err := store.Get(ctx, v.run.Store, func(tx *store.Tx) store.Step { return tx.LastStep(v.record) })
	if err != nil {
		return err
	}
	_, wrapped := asParameters(v.run.Plan.Request.OutputSchema)
	for _, call := range step.Calls {
		if call.Name != plan.SubmitResult {
			continue
		}
		in := struct{ Value json.RawMessage }{}
		if !wrapped {
			in.Value = json.RawMessage(call.Arguments)
		} else if json.Unmarshal([]byte(call.Arguments), &in) != nil {
			continue
		}
		// An output that is refused is the model's to mend, and checkOutput tells it so.
		err := acceptOutput(ctx, v.run, nil, in.Value)
		if errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrEnded) {
			return err
		}
	}
	v.record, err = v.run.Record(ctx)
	return err
}
