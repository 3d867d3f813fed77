package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/opaque"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

type chunk struct {
	Choices []struct {
		Delta *delta `json:"delta"`
		// Message comes from a server that ignores "stream".
		Message      *delta          `json:"message"`
		FinishReason string          `json:"finish_reason"`
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage *usage `json:"usage"`
	Groq  struct {
		Usage *usage `json:"usage"`
	} `json:"x_groq"`
}

type delta struct {
	Content          content         `json:"content"`
	Refusal          string          `json:"refusal"`
	ToolCalls        []callDelta     `json:"tool_calls"`
	ReasoningContent string          `json:"reasoning_content"`
	Reasoning        transport.Loose `json:"reasoning"`
	ReasoningDetails []detailFields  `json:"reasoning_details"`
	ExtraContent     json.RawMessage `json:"extra_content"`
}

// content is a list of parts, for which a string may stand.
type content []contentPart

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]contentPart)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

// chatAssembler builds a reply from the chunks of Chat Completions.
type chatAssembler struct {
	onDelta func(provider.Delta)

	text, refusal                         strings.Builder
	thinking, reasoning, reasoningContent strings.Builder

	details      details
	extraContent json.RawMessage
	calls        partialCalls
	finish       string
	usage        *usage
}

func (a *chatAssembler) add(event []byte) error {
	c, err := transport.Decode[chunk](event)
	if err != nil {
		return err
	}
	a.usage = cmp.Or(c.Usage, c.Groq.Usage, a.usage)
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	if transport.Present(choice.Error) {
		return transport.StreamError(choice.Error)
	}
	if choice.Delta == nil && choice.Message != nil {
		choice.Delta = choice.Message
		choice.FinishReason = cmp.Or(choice.FinishReason, "stop")
	}
	if choice.Delta != nil {
		a.addDelta(choice.Delta)
	}
	if choice.FinishReason != "" && a.finish == "" {
		a.onDelta(provider.Delta{})
	}
	// OpenRouter repeats the finish reason. A later "stop" must not hide a cut or a failure.
	if choice.FinishReason != "" && (a.finish == "" || choice.FinishReason != "stop") {
		a.finish = choice.FinishReason
	}
	return nil
}

func (a *chatAssembler) addDelta(d *delta) {
	var news provider.Delta
	keep := func(in *strings.Builder, piece string) {
		in.WriteString(piece)
		news.Other += len(piece)
	}
	for _, part := range d.Content {
		if part.Type == "text" {
			news.Text += part.Text
		}
		for _, thought := range part.Thinking {
			keep(&a.thinking, thought.Text)
		}
	}
	a.text.WriteString(news.Text)
	keep(&a.refusal, d.Refusal)
	keep(&a.reasoning, string(d.Reasoning))
	keep(&a.reasoningContent, d.ReasoningContent)
	for _, fields := range d.ReasoningDetails {
		news.Other += len(fields["text"]) + len(fields["summary"]) + len(fields["data"])
		a.details.add(fields)
	}
	if transport.Present(d.ExtraContent) {
		a.extraContent = d.ExtraContent
	}
	for _, call := range d.ToolCalls {
		news.Other += len(call.ID) + len(call.Function.Name) + len(call.Function.Arguments)
		a.calls.add(call)
	}
	if news != (provider.Delta{}) || len(d.ToolCalls)+len(d.ReasoningDetails) > 0 {
		a.onDelta(news)
	}
}

func (a *chatAssembler) reply(done bool) (provider.Reply, error) {
	reply := provider.Reply{
		Text:      a.text.String(),
		Calls:     a.calls.finish(),
		Reasoning: cmp.Or(a.reasoningContent.String(), a.reasoning.String(), a.thinking.String()),
		Opaque:    a.opaque(),
	}
	switch a.finish {
	case "":
		if !done || a.text.Len()+a.refusal.Len()+len(a.calls) == 0 {
			return provider.Reply{}, transport.ErrCut
		}
	case "length", "max_tokens", "model_length":
		reply.Finish = provider.Cut
	case "error", "abort", "insufficient_system_resource":
		return provider.Reply{}, fmt.Errorf("the provider gave up on the reply (finish reason %q)", a.finish)
	}
	if a.finish == "content_filter" || a.refusal.Len() > 0 {
		reply = provider.Reply{Finish: provider.Filtered, Text: a.refusal.String()}
	}
	a.usage.addTo(&reply)
	return reply, nil
}

func (a *chatAssembler) opaque() json.RawMessage {
	kept := chatOpaque{
		Thinking:  a.thinking.String(),
		reasoning: reasoning{Reasoning: a.reasoning.String(), ReasoningDetails: a.details.finish(), ExtraContent: a.extraContent},
	}
	if a.reasoningContent.Len() > 0 {
		kept.ReasoningContent = new(a.reasoningContent.String())
	}
	return opaque.Write(kept)
}
