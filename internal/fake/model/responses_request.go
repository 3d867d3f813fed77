package model

import (
	"encoding/json"
	"errors"
	"fmt"
)

// responsesExchange speaks OpenAI's Responses API, without stored items.
type responsesExchange struct {
	openAIErrors
	wantsSummary bool
}

type responsesRequest struct {
	Model           string       `json:"model"`
	Stream          bool         `json:"stream"`
	Instructions    string       `json:"instructions"`
	MaxOutputTokens int          `json:"max_output_tokens"`
	Tools           []openAITool `json:"tools"`
	Input           []inputItem  `json:"input"`
	Reasoning       struct {
		Summary string `json:"summary"`
	} `json:"reasoning"`
}

// inputItem has the fields of every type of item.
type inputItem struct {
	Type      string          `json:"type"`
	Role      string          `json:"role"`
	Content   openAIContent   `json:"content"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments string          `json:"arguments"`
	Output    openAIContent   `json:"output"`
	Encrypted string          `json:"encrypted_content"`
	Summary   []responsesText `json:"summary"`
}

func (e *responsesExchange) parse(r *Request) error {
	r.API = apiResponses
	var body responsesRequest
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	r.System = body.Instructions
	r.MaxOutputTokens = body.MaxOutputTokens
	e.wantsSummary = body.Reasoning.Summary != ""
	for i, item := range body.Input {
		if err := item.addTo(r); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	for _, t := range body.Tools {
		if err := r.offer(t.Name, t.Description, t.Parameters); err != nil {
			return err
		}
	}
	if !body.Stream {
		return errNotStreamed
	}
	return nil
}

// addTo joins the items of each assistant turn into one message.
func (item inputItem) addTo(r *Request) error {
	turn := func() *Message {
		if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != assistant {
			r.Messages = append(r.Messages, Message{Role: assistant})
		}
		return &r.Messages[len(r.Messages)-1]
	}
	switch {
	case item.Type == "reasoning":
		reasoning, err := item.decrypt(r.Model)
		if err != nil {
			return err
		}
		turn().Reasoning += reasoning
	case item.Type == "function_call":
		m := turn()
		m.Calls = append(m.Calls, Call{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
	case item.Type == "function_call_output":
		result := item.Output.message(tool)
		result.CallID = item.CallID
		r.Messages = append(r.Messages, result)
	case item.Type != "" && item.Type != "message":
		return fmt.Errorf("the type %q is unknown", item.Type)
	case item.Role == assistant:
		turn().Text += item.Content.text
	default:
		r.Messages = append(r.Messages, item.Content.message(item.Role))
	}
	return nil
}

func (item inputItem) decrypt(model string) (string, error) {
	if item.Encrypted == "" {
		return "", errors.New("a reasoning item has no encrypted_content, and items are not stored")
	}
	reasoning, ok := verify(item.Encrypted, apiResponses, model)
	if !ok {
		return "", errors.New("the encrypted content could not be verified: it was changed, or is another model's")
	}
	if item.Summary == nil {
		return "", errors.New("a reasoning item needs a summary, even an empty one")
	}
	return reasoning, nil
}
