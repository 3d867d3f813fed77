package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// maxQuestions bounds how often one call may come back for a person's input.
const maxQuestions = 10

// perform authorizes a call and makes it, as often as it comes back with an answered question.
func (c *call) perform(ctx context.Context) (tools.Result, error) {
	tool, approver, err := c.clear(ctx)
	if err != nil {
		return c.refuse(ctx, err)
	}
	use := c.toolCall(c.id, c.Attempt, c.arguments, c.site)
	use.ApprovedBy = approver
	use.Live = c.liveText(wire.Live{Turn: c.Call.Step, Attempt: c.Attempt, ID: c.id, Tool: c.Call.Tool})
	for round := range maxQuestions {
		if round > 0 {
			use.Key = fmt.Sprintf("%s.reply%d", c.id, round)
		}
		result, err := c.round(ctx, tool, use)
		if err != nil || result.Question == nil {
			return result, err
		}
		if use.Reply, err = c.askPerson(ctx, use.Key, *result.Question); err != nil {
			return tools.Result{}, err
		}
	}
	return c.answer(ctx, tools.Result{Text: fmt.Sprintf("Error: the tool asked for input %d times without finishing.", maxQuestions), Failed: true}, false)
}

// round makes the call once, unless the store shows that it was made and ended in a question.
func (c *call) round(ctx context.Context, tool entry, use tools.Call) (tools.Result, error) {
	if e, closed := c.closedEffect(use.Key); closed {
		return effect.Result(e), nil
	}
	if c.Call.Class == agent.ClassRead && tool.ambient {
		if asked, err := c.question(ctx, use.Key+".question"); err != nil || asked.Asked != nil {
			return tools.Result{Question: asked.Asked}, err
		}
	}
	action, err := effect.Guard(ctx, func(ctx context.Context) (tools.Action, error) { return tool.Prepare(ctx, use) })
	if err != nil {
		return c.refuse(ctx, err)
	}
	action.Timeout = cmp.Or(action.Timeout, tool.Timeout, time.Minute)
	began := time.Now()
	ctx, end := telemetry.StartTool(ctx, tool.Name, use.Key)
	do := c.act
	if c.Call.Class == agent.ClassRead {
		do = c.read
	}
	result, err := do(ctx, use, action)
	end(err != nil || result.Failed)
	c.Metrics.ToolCall(c.Call.Tool, err != nil || result.Failed, time.Since(began))
	return result, err
}

func (c *call) closedEffect(id string) (store.Effect, bool) {
	i := slices.IndexFunc(c.effects, func(e store.Effect) bool {
		return e.ID == id && (e.State == store.Settled || e.State == store.Decided)
	})
	if i < 0 {
		return store.Effect{}, false
	}
	return c.effects[i], true
}

// read needs no journal. One that ignores its deadline is left behind.
func (c *call) read(ctx context.Context, _ tools.Call, action tools.Action) (tools.Result, error) {
	reading, cancel := context.WithTimeout(ctx, action.Timeout)
	defer cancel()
	done := make(chan tools.Result, 1)
	var failure error
	go func() {
		result, err := effect.Guard(reading, action.Do)
		failure = err
		if err != nil {
			result = effect.Failure(err, proof.ReadsOnly)
		}
		done <- result
	}()
	var result tools.Result
	select {
	case result = <-done:
		if errors.Is(failure, store.ErrUnavailable) || errors.Is(failure, store.ErrEnded) {
			return result, failure
		}
		c.brokeOff = failure != nil
	case <-reading.Done():
		c.brokeOff = true
		result = effect.Failure(fmt.Errorf("the call did not finish within %v", action.Timeout), proof.ReadsOnly)
	}
	if ctx.Err() != nil || result.Question != nil {
		return result, ctx.Err()
	}
	result.Harmless = proof.NothingHappened(proof.ReadsOnly)
	return c.answer(ctx, result, false)
}

// act checkpoints the workspace if this is the step's first change to it, and then acts once.
func (c *call) act(ctx context.Context, use tools.Call, action tools.Action) (tools.Result, error) {
	var checkpoint string
	if kind := c.Call.Kind; c.Call.InWorkspace && c.step.Checkpoint == "" && c.Call.Tool != delegate && (kind == wire.KindTool || kind == wire.KindTarget) {
		var err error
		if checkpoint, err = c.checkpoint(ctx); err != nil {
			return c.refuse(ctx, fmt.Errorf("the workspace could not be checkpointed: %w", err))
		}
	}
	if ctx.Err() != nil {
		return tools.Result{}, ctx.Err()
	}
	return c.journal.Do(ctx, effect.Attempt{
		Owner: c.owner(), ID: use.Key, Call: c.Call, Number: c.Attempt, Tool: c.Call.Tool, Class: c.Call.Class,
		Arguments: use.Arguments, Action: action, InDataDir: c.inDataDir(),
		WithClaim: func(tx *store.Tx, run store.Run) error {
			c.emitStart(tx, run)
			if checkpoint != "" {
				c.step.Checkpoint, run.First = checkpoint, cmp.Or(run.First, checkpoint)
				tx.PutStep(c.key, c.Call.Step, c.step)
				tx.PutRun(run)
			}
			if c.Call.Kind == wire.KindSandbox {
				return recordCreation(tx, action.Intent)
			}
			return nil
		},
	})
}

// toolCall gives a tool the means that the run allows it.
func (r *run) toolCall(key string, attempt int, arguments []byte, at site) tools.Call {
	request, session := r.plan.Request, r.plan.Session
	return tools.Call{
		Call:    agent.Call{Key: key, RunID: r.task.WorkflowID, Scope: request.Scope, Metadata: maps.Clone(request.Metadata)},
		Attempt: attempt, Arguments: arguments, Files: at.files, Jobs: at.jobs,
		Seen: func(ctx context.Context, path string) (string, error) {
			return store.Get(ctx, r.Store, func(tx *store.Tx) string { return tx.Seen(session, path) })
		},
		OwnsJob: func(ctx context.Context, id string) (bool, error) {
			return store.Get(ctx, r.Store, func(tx *store.Tx) bool { return tx.OwnsJob(r.key, id) })
		},
		RunningJobs:  r.runningJobs,
		Offers:       r.plan.offers,
		MayName:      r.mayName,
		SaveArtifact: r.saveArtifact,
		SaveMedia:    r.saveMedia,
		LoadArtifact: func(ctx context.Context, id string) ([]byte, error) { return r.loadArtifact(ctx, session, id) },
	}
}
