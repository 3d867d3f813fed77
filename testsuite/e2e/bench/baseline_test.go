package bench

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	temporalclient "go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/testsuite"
)

// baseline is an agent loop with nothing but a model activity and a tool activity. Bare shows
// the model only the last round, and naive carries the whole transcript through the workflow.
type baseline struct {
	b        *testing.B
	temporal temporalclient.Client
	queue    string
	model    *llm.Client
	floor    *floor
}

func newBaseline(b *testing.B, h *testsuite.Harness) *baseline {
	model, err := llm.New(h.Options.Config.Models["default"], nil)
	if err != nil {
		b.Fatal(err)
	}
	l := &baseline{b: b, temporal: h.Temporal, queue: "baseline-" + rand.Text(), model: model}
	l.floor = newFloor(b, l)
	w := temporalworker.New(h.Temporal, l.queue, temporalworker.Options{MaxConcurrentWorkflowTaskPollers: 8, MaxConcurrentActivityTaskPollers: 8})
	w.RegisterWorkflow(l.Loop)
	w.RegisterWorkflow(l.floor.LoopAhead)
	w.RegisterActivity(l.floor.CallAhead)
	w.RegisterActivity(l.floor.AskAhead)
	w.RegisterActivity(l.Ask)
	w.RegisterActivity(l.Call)
	if err := w.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(w.Stop)
	return l
}

func (l *baseline) run(naive bool) { l.execute(l.Loop, naive) }

func (l *baseline) runFloor(durable bool) {
	l.floor.transcript = nil
	l.execute(l.floor.LoopAhead, durable)
}

func (l *baseline) execute(loop func(workflow.Context, bool) error, variant bool) {
	run, err := l.temporal.ExecuteWorkflow(l.b.Context(), temporalclient.StartWorkflowOptions{TaskQueue: l.queue}, loop, variant)
	if err == nil {
		err = run.Get(l.b.Context(), nil)
	}
	if err != nil {
		l.b.Error(err)
	}
}

func (l *baseline) Loop(ctx workflow.Context, naive bool) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	messages := []chat.Message{{Role: chat.User, Text: "Go on."}}
	for {
		var reply, result chat.Message
		if err := workflow.ExecuteActivity(ctx, l.Ask, messages).Get(ctx, &reply); err != nil || len(reply.Calls) == 0 {
			return err
		}
		if err := workflow.ExecuteActivity(ctx, l.Call, reply.Calls[0]).Get(ctx, &result); err != nil {
			return err
		}
		if !naive {
			messages = messages[:1]
		}
		messages = append(messages, reply, result)
	}
}

func (l *baseline) Ask(ctx context.Context, messages []chat.Message) (chat.Message, error) {
	offered := []chat.Definition{{Name: tools[0].Name, Description: tools[0].Description, Schema: tools[0].Schema}}
	reply, err := l.model.Ask(ctx, "", chat.Request{Tools: offered, Messages: messages}, nil)
	return reply.Message, err
}

func (l *baseline) Call(ctx context.Context, call chat.Call) (chat.Message, error) {
	var in round
	if err := json.Unmarshal([]byte(call.Arguments), &in); err != nil {
		return chat.Message{}, fmt.Errorf("arguments: %w", err)
	}
	text, err := work(ctx, agent.Call{}, in)
	return chat.Message{Role: chat.Tool, CallID: call.ID, Text: text}, err
}
