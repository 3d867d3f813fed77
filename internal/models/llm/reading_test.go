package llm_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/fake/model"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/llm"
)

func TestReasoningInTheTextIsNotTheAnswer(t *testing.T) {
	for _, c := range []struct{ written, answer, reasoning string }{
		{"<think>hm</think>\n\nYes.", "Yes.", "hm"},
		{"\n<thinking>a</thinking> <think>b</think>Yes.", "Yes.", "a\n\nb"},
		{"[THINK]hm[/THINK]Yes.", "Yes.", "hm"},
		{"<think>never closed", "", "never closed"},
		{"hm, so.\n</think>\nYes.", "Yes.", "hm, so."},
		{"Models write <think>like this</think>.", "Models write <think>like this</think>.", ""},
		{"The tag `</think>` ends it.", "The tag `</think>` ends it.", ""},
		{"```\n</think>\n```", "```\n</think>\n```", ""},
		{" <b>Yes.</b>", " <b>Yes.</b>", ""},
		{"<", "<", ""},
	} {
		p := serve(t, "chat", always(model.Reply{Chunks: strings.Split(c.written, "")}))
		var live strings.Builder
		reply, err := client(t, p).Ask(t.Context(), "", hello, func(piece string) { live.WriteString(piece) })
		if err != nil {
			t.Fatal(err)
		}
		same(t, []string{c.answer, c.reasoning}, []string{reply.Message.Text, reply.Message.Reasoning})
		if !strings.HasPrefix(c.written, "hm") { // What has no opening tag cannot be held back.
			same(t, c.answer, live.String())
		}
	}
}

func TestTagsThatWereAskedForStayInTheAnswer(t *testing.T) {
	const written = "<reasoning>2 and 2</reasoning><answer>4</answer>"
	asked := hello
	asked.System = "Think in <reasoning> tags."
	reply, err := client(t, serve(t, "chat", always(model.Say(written)))).Ask(t.Context(), "", asked, nil)
	if err != nil {
		t.Fatal(err)
	}
	same(t, written, reply.Message.Text)
}

func TestCallWrittenAsTextIsNoAnswer(t *testing.T) {
	const call = `{"name": "read", "arguments": {"path": "a"}}`
	for written, garbled := range map[string]bool{
		"<tool_call>\n<function=read>\n</function>\n</tool_call>": true,
		"<tool_call>" + call:                         true,
		"<think>hm</think><tool_call>{}</tool_call>": true,
		"I will read it.\n<tool_call>" + call:        true,
		"[TOOL_CALLS]read[ARGS]{}":                   true,
		"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>":    true,
		`<function_calls><invoke name="read">`:       true,
		call:                                         true,
		"```json\n[" + call + "]\n```":               true,
		`{"tool_calls":[{"function":` + call + `}]}`: true,
		`[read(path="a")]`:                           true,

		"Qwen writes `<tool_call>` before read.":           false,
		"Like so:\n```\n<tool_call>" + call + "\n```\nOK?": false,
		`{"name": "Ada", "arguments": ["none"]}`:           false,
		`{"name": "read"}`:                                 false,
		"read(2) is a system call (see its page)":          false,
	} {
		p := serve(t, "chat", always(model.Say(written)))
		if got := ask(t, p, withTool).Finish; (got == provider.Garbled) != garbled {
			t.Errorf("%q finished as %v", written, got)
		}
		same(t, provider.Complete, ask(t, p, hello).Finish)
	}
}

func TestEndlessStreamIsCutSoonAfterTheOutputLimit(t *testing.T) {
	words := strings.Repeat("word ", 4000)
	for name, c := range map[string]struct{ api, piece string }{
		"chat":      {"chat", sse(`{"content":"` + words + `"}`)},
		"one token": {"chat", sse(`{"content":"a"}`)},
		"arguments": {"chat", sse(`{"tool_calls":[{"index":0,"function":{"arguments":"` + words + `"}}]}`)},
		"reasoning": {"chat", sse(`{"reasoning_content":"` + words + `"}`)},
		"responses": {"responses", events(`{"type":"response.output_text.delta","delta":"` + words + `"}`)},
		"anthropic": {"anthropic", events(`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"` + words + `"}}`)},
		"gemini":    {"gemini", events(`{"candidates":[{"content":{"parts":[{"text":"` + words + `"}]}}]}`)},
	} {
		t.Run(name, func(t *testing.T) {
			written := make(chan int, 1)
			p := serve(t, c.api, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, err := io.Copy(io.Discard, r.Body)
				total := 0
				for ; err == nil; total += len(c.piece) {
					_, err = io.WriteString(w, c.piece)
				}
				written <- total
			}))
			p.MaxOutputTokens = 1000
			reply := ask(t, p, hello)
			if reply.Finish != provider.Cut || len(reply.Message.Text) > 4000 || reply.Tokens.CompletionTokens < 1000 {
				t.Errorf("it finished as %v, with %d bytes and %+v", reply.Finish, len(reply.Message.Text), reply.Tokens)
			}
			if total := <-written; total > 32<<20 { // The sockets' buffers hold some.
				t.Errorf("the server wrote %d MiB", total>>20)
			}
		})
	}
}

type modelFunc func(context.Context, provider.Request) (provider.Reply, error)

func (f modelFunc) Ask(ctx context.Context, request provider.Request, _ func(provider.Delta)) (provider.Reply, error) {
	return f(ctx, request)
}

func TestAddedProviderGetsARepairedRequestAndIsHeldToTheContract(t *testing.T) {
	var got provider.Request
	added := map[string]provider.Model{"Ours": modelFunc(func(_ context.Context, request provider.Request) (provider.Reply, error) {
		got = request
		if len(request.Tools) == 0 {
			return provider.Reply{}, io.ErrUnexpectedEOF
		}
		reply := provider.Reply{Calls: []provider.Call{{Name: "read"}}}
		reply.Tokens.PromptTokens = -5
		return reply, nil
	})}
	c, err := llm.New(llm.Profile{Model: "m", API: "ours"}, added)
	if err != nil {
		t.Fatal(err)
	}
	reply, err := c.Ask(t.Context(), "key", chat.Request{Tools: withTool.Tools, Messages: afterResult[:2]}, nil)
	if err != nil {
		t.Fatal(err)
	}
	same(t, []string{"key", "read", `{"type":"object","properties":{}}`}, []string{got.Key, got.Messages[2].Tool, string(got.Tools[0].Schema)})
	if call := reply.Message.Calls[0]; call.ID == "" || call.Arguments != "{}" || reply.Tokens.PromptTokens != 0 {
		t.Errorf("got %+v", reply)
	}
	_, err = c.Ask(t.Context(), "", hello, nil)
	same[error](t, &provider.Error{Kind: provider.Unavailable, Message: "unexpected EOF", MaybeBilled: true}, err)
}
