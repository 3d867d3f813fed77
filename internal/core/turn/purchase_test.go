package turn_test

import (
	"context"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// Temporal runs an activity again if its answer is lost. Here every one of them is.
func TestRepeatedActivityBuysNoReplyOrSummaryAgain(t *testing.T) {
	t.Parallel()
	type page struct{ Number int }
	read := agent.NewTool("page", "Read a page.", func(context.Context, agent.Call, page) (string, error) { return "text", nil }, agent.WithClass(agent.ClassRead))
	var pages int
	respond := func(r testsuite.ModelRequest) testsuite.Reply {
		if len(r.Tools) == 0 {
			return testsuite.Say(strings.Repeat("Some pages were read. ", 20))
		}
		if pages == 8 {
			return testsuite.Say("done")
		}
		pages++
		reply := testsuite.Use("page", page{pages})
		reply.Text = strings.Repeat("a remark ", 600)
		return reply
	}
	small := config.Config{Models: map[string]llm.Profile{"default": {ContextWindow: 8000}}}
	w := coretest.NewWorker(t, respond, engine.Options{Config: small, Tools: []agent.Tool{read}})
	r := w.Start(agent.Request{Prompt: "go"})

	var reply wire.AskModelOutput
	var steps, summaries int
	for !reply.Final {
		steps++
		in := wire.AskModelInput{Ref: r.Opened.Ref, Step: steps}
		reply = twice(t, r, w.Engine.Asker.AskModel, in)
		for reply.Full {
			twice(t, r, w.Engine.Asker.Compact, in)
			in.Compactions++
			summaries++
			reply = twice(t, r, w.Engine.Asker.AskModel, in)
		}
		for _, call := range reply.Calls {
			twice(t, r, w.Engine.Dispatcher.CallTool, wire.CallToolInput{Ref: r.Opened.Ref, Call: call, Attempt: 1})
		}
	}
	if asked := len(w.Model.Requests()); summaries == 0 || asked != steps+summaries || reply.Usage.ModelCalls != asked {
		t.Errorf("%d steps and %d summaries took %d requests, and the usage is %+v", steps, summaries, asked, reply.Usage)
	}
}

func twice[In, Out any](t *testing.T, r *coretest.Run, activity func(context.Context, task.Task, In) (Out, error), in In) Out {
	t.Helper()
	var answers [2]Out
	for i := range answers {
		var err error
		if answers[i], err = coretest.Do(r, activity, in); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(answers[0], answers[1], cmpopts.EquateEmpty(), cmpopts.IgnoreFields(wire.AskModelOutput{}, "Quick", "Alone", "Concluded", "Preview")); diff != "" {
		t.Errorf("%+v got another answer the second time: %s", in, diff)
	}
	return answers[1]
}
