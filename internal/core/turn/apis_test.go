package turn_test

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/testsuite"
)

var apis = []string{"chat", "responses", "anthropic", "gemini"}

// everyAPI adds a profile for each API, under its name.
func everyAPI(s *coretest.Settings) {
	for _, api := range apis {
		coretest.WithProfile(api, llm.Profile{API: api})(s)
	}
}

func TestSessionMovesBetweenAllAPIsWithItsCallsAndThinking(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		reply := testsuite.Reply{Reasoning: "thought on " + r.API, Text: "said"}
		if len(r.Results()) > 0 {
			return reply
		}
		return reply.And("page", page{r.Turn(), 10}).And("page", page{-r.Turn(), 10})
	}, everyAPI, coretest.WithTools(pages()))
	// Each API follows each other one.
	route := []int{0, 1, 2, 3, 0, 2, 1, 3, 2, 0, 3, 1, 0}
	for n, i := range route {
		request := coretest.InSession("go")
		request.Model = apis[i]
		w.Succeed(request)
		last := w.LastRequest()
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
	}, coretest.WithTools(pages()), coretest.WithProfile("default", llm.Profile{API: "anthropic"}))
	usage := w.Succeed(w.InWorkspace("go")).Usage
	t.Logf("%d of %d input tokens were read from the cache", usage.CachedTokens, usage.PromptTokens)
	if usage.ModelCalls != 50 || usage.CachedTokens*10 < usage.PromptTokens*9 || usage.CacheWriteTokens > w.LastRequest().Tokens {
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
			}, coretest.WithTools(pages()), withWindow(8000), coretest.WithProfile("default", llm.Profile{API: api, ContextWindow: 8000}))
			w.Succeed(agent.Request{Prompt: "go"})
			if len(w.summaries()) == 0 {
				t.Error("nothing was summarized")
			}
		})
	}
}

func TestWindowComesFromTheEndpoint(t *testing.T) {
	for _, api := range apis {
		t.Run(api, func(t *testing.T) {
			w := setUp(t, reader(8, 100, remark), coretest.WithTools(pages()), withWindow(8000))
			w.Put("AGENTS.md", "THE GUIDE")
			w.Reconfigure("default", func(m *llm.Profile) {
				m.API = api
				m.ContextWindow = 0
			})
			result := w.Succeed(w.InWorkspace("go"))
			expect.Contains(t, coretest.Conversation(w.Model.Requests()[0]), "THE GUIDE")
			if len(w.summaries()) == 0 || w.LastRequest().MaxOutputTokens != 2000 || len(result.Warnings) > 0 {
				t.Errorf("%d summaries, a limit of %d, and the warnings %q", len(w.summaries()), w.LastRequest().MaxOutputTokens, result.Warnings)
			}
		})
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
	result := w.Finish(w.InWorkspace("stubborn"))
	coretest.WantFailure(t, result, agent.CodeNoProgress, "tool call")
	if result.Text != "" || w.HasFile("a") {
		t.Errorf("got %+v", result)
	}
	if result := w.Succeed(w.InWorkspace("willing")); result.Text != "done" || !w.HasFile("a") {
		t.Errorf("got %+v", result)
	}
}

const invoice = "%PDF-1.4\n1 0 obj <</Type /Page>> endobj\nstartxref\n9\n%%EOF\n"

func dataURL(mediaType, content string) string {
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString([]byte(content))
}

func picture(t *testing.T) string {
	var encoded bytes.Buffer
	expect.NoError(t, png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 2, 2))))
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
		everyAPI, coretest.WithProfile("blind", llm.Profile{Vision: new(false)}))
	w.Put("a.png", picture(t))
	w.Put("a.pdf", invoice)
	pdf := dataURL("application/pdf", invoice)
	pic := dataURL("image/png", picture(t))
	request := w.InWorkspace("look")

	request.Model = "blind"
	w.Succeed(request)
	expect.Contains(t, coretest.Conversation(w.LastRequest()), "cannot see images", "cannot see PDFs")

	request.Attachments = []agent.Attachment{{Name: "invoice.pdf", URL: pdf}, {URL: dataURL("image/jpeg", picture(t))}}
	coretest.WantFailure(t, w.Finish(request), agent.CodeInvalidRequest, "invoice.pdf")
	for _, request.Model = range apis {
		w.Succeed(request)
		if got := filesIn(w.LastRequest()); !slices.Equal(got, []string{pdf, pdf, pic, pic}) {
			t.Errorf("%s was shown %q", request.Model, got)
		}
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
	w.Succeed(agent.Request{Prompt: "look", Roles: []agent.Role{{Name: "helper"}}, Attachments: []agent.Attachment{{URL: pdf}}})
	if child := w.Model.Requests()[1]; child.Prompt() != "read it" || !slices.Equal(filesIn(child), []string{pdf}) {
		t.Errorf("the child was shown %+v", child.Messages)
	}
}
