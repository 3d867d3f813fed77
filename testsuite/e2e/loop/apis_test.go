package loop

import (
	"context"
	"slices"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

var apis = []string{"chat", "responses", "anthropic", "gemini"}

// everyAPI adds a profile for each API, under its name.
func everyAPI(s *settings) {
	for _, api := range apis {
		profile(api, worker.Model{API: api})(s)
	}
}

type echo struct{}

func (echo) Ask(_ context.Context, request provider.Request, _ func(provider.Delta)) (provider.Reply, error) {
	last := request.Messages[len(request.Messages)-1]
	if last.Role == provider.Result {
		return provider.Reply{Text: last.Text}, nil
	}
	return provider.Reply{Calls: []provider.Call{{Name: "page", Arguments: `{"n": 7, "size": 0}`}}}, nil
}

func TestWorkersAuthorCanAddAProvider(t *testing.T) {
	w := setUp(t, nil, tools(pages()), profile("default", worker.Model{API: "echo"}), func(s *settings) {
		s.Providers = map[string]provider.Model{"echo": echo{}}
	})
	if result := w.succeed(agent.Request{Prompt: "go"}); result.Text != (page{N: 7}).text() || result.Usage.PromptTokens == 0 {
		t.Errorf("got %+v", result)
	}
}

func TestReasoningIsInEventsAndTranscriptsAndNotInTheAnswer(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.API == "chat" {
			return testsuite.Say("<think>hm</think>\nYes.")
		}
		return testsuite.Reply{Reasoning: "hm", Text: "Yes."}
	}, everyAPI)
	for _, api := range apis {
		run := w.Start(agent.Request{Prompt: "go", Model: api})
		shown := []string{rig.Result(t, run, agent.Succeeded).Text}
		for event, err := range run.Watch(w.ctx, "") {
			expect.NoError(t, err)
			if event.Type == agent.EventReasoning {
				shown = append(shown, event.Data.Text)
			}
		}
		for message, err := range run.Transcript(w.ctx) {
			expect.NoError(t, err)
			shown = append(shown, message.Reasoning)
		}
		if !slices.Equal(shown, []string{"Yes.", "hm", "", "hm"}) {
			t.Errorf("%s: the answer, the event and the transcript have %q", api, shown)
		}
	}
}
