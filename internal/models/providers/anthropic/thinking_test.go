package anthropic_test

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/providertest"
)

// thoughtful returns the answer to "hi" of a model that thinks between its other blocks.
func thoughtful(t *testing.T) provider.Message {
	server := replying(t,
		block(0, `"type":"thinking","thinking":"h"`),
		delta(0, `"type":"thinking_delta","thinking":"m"`),
		delta(0, `"type":"signature_delta","signature":"seal"`),
		block(1, `"type":"text","text":"one"`),
		block(2, `"type":"redacted_thinking","data":"hidden"`),
		block(3, `"type":"tool_use","id":"1","name":"a","input":{}`),
		block(4, `"type":"text","text":"two"`),
	)
	reply := providertest.Ask(t, messages, server.Hello("m"))
	providertest.Equal(t, reply.Reasoning, "hm")
	return providertest.Said(reply)
}

var result = provider.Message{Role: provider.Result, CallID: "1", Text: "found"}

func TestThinkingGoesBackInItsPlaces(t *testing.T) {
	t.Parallel()
	server := replying(t)
	providertest.Ask(t, messages, server.Hello("m", thoughtful(t), result))
	server.Only().Has("messages.1.content", `[
		{"type":"thinking","thinking":"hm","signature":"seal"},
		{"type":"text","text":"one"},
		{"type":"redacted_thinking","data":"hidden"},
		{"type":"tool_use","id":"1","name":"a","input":{}},
		{"type":"text","text":"two"}]`)
}

func TestThinkingIsLeftOutOnceWhatCameBeforeItHasChanged(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*provider.Request){
		"the system prompt": func(r *provider.Request) { r.System = "Be brief." },
		"the tools":         func(r *provider.Request) { r.Tools = []provider.Tool{searchTool} },
		"an earlier text":   func(r *provider.Request) { r.Messages[0].Text = "hello" },
	} {
		t.Run(name, func(t *testing.T) {
			server := replying(t)
			request := server.Hello("m", thoughtful(t), result)
			change(&request)
			providertest.Ask(t, messages, request)
			server.Only().Has("messages.1.content", `[
				{"type":"text","text":"onetwo"},
				{"type":"tool_use","id":"1","name":"a","input":{}}]`)
		})
	}
}

func TestTrimmedResultCostsOnlyTheThinkingAfterIt(t *testing.T) {
	t.Parallel()
	first := thoughtful(t)
	second := replying(t, block(0, `"type":"thinking","thinking":"","signature":"later"`), block(1, `"type":"text","text":"ok"`))
	said := providertest.Said(providertest.Ask(t, messages, second.Hello("m", first, result)))

	for text, keepsLater := range map[string]bool{result.Text: true, "[trimmed]": false} {
		now := result
		now.Text = text
		server := replying(t)
		providertest.Ask(t, messages, server.Hello("m", first, now, said, provider.Message{Role: provider.User, Text: "go on"}))
		sent := server.Only()
		sent.Has("messages.1.content.0.signature", `"seal"`)
		providertest.Equal(t, strings.Contains(sent.Body, "later"), keepsLater)
	}
}

func TestRedactedTextIsSentAsItIsNow(t *testing.T) {
	t.Parallel()
	said := thoughtful(t)
	said.Text = "[redacted]"
	server := replying(t)
	providertest.Ask(t, messages, server.Hello("m", said, result))
	sent := server.Only()
	sent.Has("messages.1.content.1", `{"type":"text","text":"[redacted]"}`)
	sent.Lacks("messages.1.content.4")
}
