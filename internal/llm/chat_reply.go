package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/chat"
)

type chunk struct {
	Choices []struct {
		Delta *delta `json:"delta"`
		// Message comes from a server that ignores "stream".
		Message      *delta          `json:"message"`
		FinishReason string          `json:"finish_reason"`
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage *openai.Usage `json:"usage"`
	Groq  struct {
		Usage *openai.Usage `json:"usage"`
	} `json:"x_groq"`
}

type delta struct {
	Content          content         `json:"content"`
	Refusal          string          `json:"refusal"`
	ToolCalls        []callDelta     `json:"tool_calls"`
	ReasoningContent string          `json:"reasoning_content"`
	Reasoning        loose           `json:"reasoning"`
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
	onText func(string)

	text, thinking, reasoning, reasoningContent strings.Builder

	details      details
	extraContent json.RawMessage
	calls        partialCalls
	finish       string
	usage        *openai.Usage
}

func (a *chatAssembler) add(event []byte) (progress bool, err error) {
	c, err := decodeEvent[chunk](event)
	if err != nil {
		return false, err
	}
	a.usage = cmp.Or(c.Usage, c.Groq.Usage, a.usage)
	if len(c.Choices) == 0 {
		return false, nil
	}
	choice := c.Choices[0]
	if present(choice.Error) {
		return false, streamError(choice.Error)
	}
	if choice.Delta == nil && choice.Message != nil {
		choice.Delta, choice.FinishReason = choice.Message, cmp.Or(choice.FinishReason, "stop")
	}
	// OpenRouter repeats the finish reason. A later "stop" must not hide a cut or a failure.
	if choice.FinishReason != "" && (a.finish == "" || choice.FinishReason != "stop") {
		progress, a.finish = a.finish == "", choice.FinishReason
	}
	if choice.Delta != nil && a.addDelta(choice.Delta) {
		progress = true
	}
	return progress, nil
}

func (a *chatAssembler) addDelta(d *delta) (progress bool) {
	before := a.size()
	for _, part := range d.Content {
		if part.Type == "text" {
			a.say(part.Text)
		}
		for _, thought := range part.Thinking {
			a.thinking.WriteString(thought.Text)
		}
	}
	a.say(d.Refusal)
	a.reasoning.WriteString(string(d.Reasoning))
	a.reasoningContent.WriteString(d.ReasoningContent)
	for _, fields := range d.ReasoningDetails {
		a.details.add(fields)
	}
	if present(d.ExtraContent) {
		a.extraContent = d.ExtraContent
	}
	for _, call := range d.ToolCalls {
		a.calls.add(call)
	}
	return a.size() > before || len(d.ToolCalls) > 0 || len(d.ReasoningDetails) > 0
}

func (a *chatAssembler) size() int {
	return a.text.Len() + a.thinking.Len() + a.reasoning.Len() + a.reasoningContent.Len()
}

func (a *chatAssembler) say(s string) {
	if s != "" {
		a.text.WriteString(s)
		a.onText(s)
	}
}

func (a *chatAssembler) reply(done bool) (Reply, error) {
	reply := Reply{Message: chat.Message{Text: a.text.String(), Calls: a.calls.finish(), Opaque: a.opaque()}}
	switch a.finish {
	case "":
		if !done || a.text.Len() == 0 && len(a.calls) == 0 {
			return Reply{}, errCut
		}
	case "length", "max_tokens", "model_length":
		reply.Cut = true
	case "content_filter":
		return Reply{}, errFiltered()
	case "error", "abort", "insufficient_system_resource":
		return Reply{}, fmt.Errorf("the provider gave up on the reply (finish reason %q)", a.finish)
	}
	if u := a.usage; u != nil && u.PromptTokens > 0 {
		reply.Counted = true
		reply.Tokens = agent.Tokens{PromptTokens: u.PromptTokens, CompletionTokens: max(u.CompletionTokens, 0)}
		if u.PromptTokensDetails != nil {
			reply.Tokens.CachedTokens = u.PromptTokensDetails.CachedTokens
		}
		if u.CompletionTokensDetails != nil {
			reply.Tokens.ReasoningTokens = u.CompletionTokensDetails.ReasoningTokens
		}
	}
	return reply, nil
}

func errFiltered() *Error {
	return &Error{Kind: Rejected, Message: "the provider's content filter stopped the reply"}
}

func (a *chatAssembler) opaque() json.RawMessage {
	opaque := chatOpaque{
		Thinking:  a.thinking.String(),
		reasoning: reasoning{Reasoning: a.reasoning.String(), ReasoningDetails: a.details.finish(), ExtraContent: a.extraContent},
	}
	if a.reasoningContent.Len() > 0 {
		opaque.ReasoningContent = new(a.reasoningContent.String())
	}
	return writeOpaque(opaque)
}
