package loop

import (
	"bytes"
	"context"
	"encoding/base64"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/client"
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

func TestSessionMovesBetweenAllAPIsWithItsCallsAndThinking(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		reply := testsuite.Reply{Reasoning: "thought on " + r.API, Text: "said"}
		if len(r.Results()) > 0 {
			return reply
		}
		return reply.And("page", page{r.Turn(), 10}).And("page", page{-r.Turn(), 10})
	}, everyAPI, tools(pages()))
	// Each API follows each other one.
	route := []int{0, 1, 2, 3, 0, 2, 1, 3, 2, 0, 3, 1, 0}
	for n, i := range route {
		request := inSession("go")
		request.Model = apis[i]
		w.succeed(request)
		last := w.last()
		if last.API != apis[i] || last.Turn() != 2*n+1 {
			t.Fatalf("run %d went to %s with %d replies", n, last.API, last.Turn())
		}
		own := 0
		for _, message := range last.Messages {
			if message.Reasoning != "" && message.Reasoning != "thought on "+last.API {
				t.Errorf("%s was sent %q", last.API, message.Reasoning)
			}
			own += strings.Count(message.Reasoning, "thought")
		}
		if own == 0 {
			t.Errorf("run %d lost the thinking of %s", n, last.API)
		}
	}
}

func TestFiftyTurnsWithClaudeAreNineTenthsCacheReads(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		reply := testsuite.Reply{Reasoning: "hm"}
		if r.Turn() == 49 {
			return testsuite.Say("done")
		}
		calls := 1
		if r.Turn()%10 == 5 {
			calls = 12 // more blocks than a mark looks back
		}
		for n := range calls {
			reply = reply.And("page", page{100*r.Turn() + n, 1000})
		}
		return reply
	}, tools(pages()), profile("default", worker.Model{API: "anthropic"}))
	usage := w.succeed(w.inWorkspace("go")).Usage
	t.Logf("%d of %d input tokens were read from the cache", usage.CachedTokens, usage.PromptTokens)
	if usage.ModelCalls != 50 || usage.CachedTokens*10 < usage.PromptTokens*9 || usage.CacheWriteTokens > w.last().Tokens {
		t.Errorf("the usage is %+v", usage)
	}
}

func TestThinkingModelsAcceptACompactedConversation(t *testing.T) {
	for _, api := range apis[1:] {
		t.Run(api, func(t *testing.T) {
			read := reader(10, 2000, remark)
			w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
				reply := read(r)
				reply.Reasoning = "hm"
				return reply
			}, tools(pages()), window(8000), profile("default", worker.Model{API: api, ContextWindow: 8000}))
			w.succeed(agent.Request{Prompt: "go"})
			if len(w.summaries()) == 0 {
				t.Error("nothing was summarized")
			}
		})
	}
}

func TestWindowComesFromTheEndpoint(t *testing.T) {
	for _, api := range apis {
		t.Run(api, func(t *testing.T) {
			w := setUp(t, reader(8, 100, remark), tools(pages()), window(8000))
			w.put("AGENTS.md", "THE GUIDE")
			options := w.Options
			options.Config.TaskQueue += "-asking"
			options.Config.DataDir = t.TempDir()
			options.Config.Models = map[string]worker.Model{"default": {Model: "scripted", API: api, BaseURL: w.Model.URL}}
			asking, err := worker.New(w.Temporal, options)
			must(t, err)
			must(t, asking.Start())
			defer asking.Stop()

			run, err := client.New(w.Temporal, client.WithTaskQueue(options.Config.TaskQueue)).Start(w.ctx, "", w.inWorkspace("go"))
			must(t, err)
			result := rig.Result(t, run, agent.Succeeded)
			wantText(t, conversation(w.Model.Requests()[0]), "THE GUIDE")
			if len(w.summaries()) == 0 || w.last().MaxOutputTokens != 2000 || len(result.Warnings) > 0 {
				t.Errorf("%d summaries, a limit of %d, and the warnings %q", len(w.summaries()), w.last().MaxOutputTokens, result.Warnings)
			}
		})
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

func TestCallWrittenAsTextIsNeverASuccess(t *testing.T) {
	const written = `<tool_call>{"name": "write_file", "arguments": {"path": "a", "content": "hi"}}</tool_call>`
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Prompt() == "stubborn" {
			return testsuite.Say(written)
		}
		return testsuite.Script(testsuite.Say(written), write("a", "hi"), testsuite.Say("done"))(r)
	})
	result := w.run(w.inWorkspace("stubborn"))
	wantFailure(t, result, agent.CodeNoProgress, "tool call")
	if result.Text != "" || w.has("a") {
		t.Errorf("got %+v", result)
	}
	if result := w.succeed(w.inWorkspace("willing")); result.Text != "done" || !w.has("a") {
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
			must(t, err)
			if event.Type == agent.EventReasoning {
				shown = append(shown, event.Data.Text)
			}
		}
		for message, err := range run.Transcript(w.ctx) {
			must(t, err)
			shown = append(shown, message.Reasoning)
		}
		if !slices.Equal(shown, []string{"Yes.", "hm", "", "hm"}) {
			t.Errorf("%s: the answer, the event and the transcript have %q", api, shown)
		}
	}
}

const invoice = "%PDF-1.4\n1 0 obj <</Type /Page>> endobj\nstartxref\n9\n%%EOF\n"

func dataURL(mediaType, content string) string {
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString([]byte(content))
}

func picture(t *testing.T) string {
	var encoded bytes.Buffer
	must(t, png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 2, 2))))
	return encoded.String()
}

func filesIn(r testsuite.ModelRequest) (files []string) {
	for _, message := range r.Messages {
		files = slices.Concat(files, message.Images, message.Documents)
	}
	slices.Sort(files)
	return files
}

func TestAttachedAndReadFilesReachEveryAPI(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("read_file", args{"path": "a.png"}).And("read_file", args{"path": "a.pdf"}), testsuite.Say("seen")),
		everyAPI, profile("blind", worker.Model{Vision: new(false)}))
	w.put("a.png", picture(t))
	w.put("a.pdf", invoice)
	pdf, pic := dataURL("application/pdf", invoice), dataURL("image/png", picture(t))
	request := w.inWorkspace("look")

	request.Model = "blind"
	w.succeed(request)
	wantText(t, conversation(w.last()), "cannot see images", "cannot see PDFs")

	request.Attachments = []agent.Attachment{{Name: "invoice.pdf", URL: pdf}, {URL: dataURL("image/jpeg", picture(t))}}
	wantFailure(t, w.run(request), agent.CodeInvalidRequest, "invoice.pdf")
	for _, request.Model = range apis {
		w.succeed(request)
		if got := filesIn(w.last()); !slices.Equal(got, []string{pdf, pdf, pic, pic}) {
			t.Errorf("%s was shown %q", request.Model, got)
		}
	}
}

func TestBadAttachmentIsRefusedWithItsCause(t *testing.T) {
	w := setUp(t, nil)
	for cause, url := range map[string]string{
		"not a PDF":      dataURL("application/pdf", "plain text"),
		"damaged":        dataURL("image/png", picture(t)[:20]),
		"base64":         "data:application/pdf;base64,!!",
		"nor its URL":    "https://example.com/a.docx",
		"as a data: URL": "https://example.com/a.pdf",
	} {
		wantFailure(t, w.run(agent.Request{Prompt: "look", Attachments: []agent.Attachment{{URL: url}}}), agent.CodeInvalidRequest, cause)
	}
}

func TestChildIsShownTheAttachmentsThatArePassedOn(t *testing.T) {
	pdf := dataURL("application/pdf", invoice)
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Prompt() == "look" && r.Turn() == 0 {
			return testsuite.Use("delegate", args{"role": "helper", "task": "read it", "images": []int{0}})
		}
		return testsuite.Say("done")
	})
	w.succeed(agent.Request{Prompt: "look", Roles: []agent.Role{{Name: "helper"}}, Attachments: []agent.Attachment{{URL: pdf}}})
	if child := w.Model.Requests()[1]; child.Prompt() != "read it" || !slices.Equal(filesIn(child), []string{pdf}) {
		t.Errorf("the child was shown %+v", child.Messages)
	}
}
