package model

import (
	"cmp"
	"encoding/json"
)

// chatExchange speaks OpenAI's Chat Completions.
type chatExchange struct {
	openAIErrors
}

type chatRequest struct {
	Model               string `json:"model"`
	Stream              bool   `json:"stream"`
	MaxTokens           int    `json:"max_tokens"`
	MaxCompletionTokens int    `json:"max_completion_tokens"`
	Tools               []struct {
		Function openAITool `json:"function"`
	} `json:"tools"`
	Messages []struct {
		Role      string        `json:"role"`
		Content   openAIContent `json:"content"`
		Reasoning string        `json:"reasoning_content"`
		CallID    string        `json:"tool_call_id"`
		Calls     []chatCall    `json:"tool_calls"`
	} `json:"messages"`
}

// chatCall is a call in a request, or a piece of one in a reply.
type chatCall struct {
	Index    int          `json:"index"`
	ID       string       `json:"id,omitempty"`
	Type     string       `json:"type,omitempty"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments"`
}

func (*chatExchange) parse(r *Request) error {
	r.API = apiChat
	var body chatRequest
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	r.MaxOutputTokens = cmp.Or(body.MaxCompletionTokens, body.MaxTokens)
	for i, m := range body.Messages {
		if i == 0 && m.Role == "system" {
			r.System = m.Content.text
			continue
		}
		message := m.Content.message(m.Role)
		message.Reasoning = m.Reasoning
		message.CallID = m.CallID
		for _, call := range m.Calls {
			message.Calls = append(message.Calls, Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		r.Messages = append(r.Messages, message)
	}
	for _, t := range body.Tools {
		if err := r.offer(t.Function.Name, t.Function.Description, t.Function.Parameters); err != nil {
			return err
		}
	}
	if !body.Stream {
		return errNotStreamed
	}
	return nil
}
