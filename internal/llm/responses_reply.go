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

// These types keep items raw: the library's drop a reasoning item's encrypted content.
type (
	responseEvent struct {
		Type     openai.ResponseStreamEventType `json:"type"`
		Delta    loose                          `json:"delta"`
		Item     json.RawMessage                `json:"item"`
		Response response                       `json:"response"`
		// Object is "response" from a server that ignores "stream".
		Object string `json:"object"`
	}
	response struct {
		Status     string                           `json:"status"`
		Error      json.RawMessage                  `json:"error"`
		Incomplete openai.ResponseIncompleteDetails `json:"incomplete_details"`
		Output     []json.RawMessage                `json:"output"`
		Usage      *openai.ResponseUsage            `json:"usage"`
	}
	outputItem struct {
		functionCall
		Phase            string `json:"phase"`
		EncryptedContent string `json:"encrypted_content"`
		Content          []struct {
			Text    string `json:"text"`
			Refusal string `json:"refusal"`
		} `json:"content"`
	}
)

// responsesAssembler builds a reply from the events of the Responses API.
type responsesAssembler struct {
	onText func(string)
	onEnd  func()

	streamed strings.Builder
	items    []json.RawMessage
	final    *response
}

func (a *responsesAssembler) add(data []byte) (progress bool, err error) {
	event, err := decodeEvent[responseEvent](data)
	if err != nil {
		return false, err
	}
	switch event.Type {
	case openai.ResponseStreamEventCreated, openai.ResponseStreamEventQueued, openai.ResponseStreamEventInProgress:
		return false, nil
	case openai.ResponseStreamEventOutputTextDelta, openai.ResponseStreamEventRefusalDelta:
		a.streamed.WriteString(string(event.Delta))
		a.onText(string(event.Delta))
	case openai.ResponseStreamEventOutputItemDone:
		a.items = append(a.items, event.Item)
	case openai.ResponseStreamEventCompleted, openai.ResponseStreamEventIncomplete, openai.ResponseStreamEventFailed:
		a.final = &event.Response
		a.final.Status = cmp.Or(a.final.Status, strings.TrimPrefix(string(event.Type), "response."))
		a.onEnd()
	default:
		if event.Object == "response" {
			whole, err := decodeEvent[response](data)
			a.final = &whole
			return true, err
		}
	}
	return strings.HasPrefix(string(event.Type), "response."), nil
}

func (a *responsesAssembler) reply(bool) (Reply, error) {
	final := a.final
	switch {
	case final == nil:
		return Reply{}, errCut
	case present(final.Error):
		return Reply{}, streamError(final.Error)
	case final.Incomplete.Reason == "content_filter":
		return Reply{}, errFiltered()
	case final.Status != "completed" && final.Status != "incomplete":
		return Reply{}, fmt.Errorf("the provider gave up on the reply (status %q)", final.Status)
	}
	if len(final.Output) > len(a.items) {
		a.items = final.Output
	}
	message, err := outputMessage(a.items)
	if err != nil {
		return Reply{}, err
	}
	message.Text = cmp.Or(message.Text, a.streamed.String())

	reply := Reply{Message: message, Cut: final.Status == "incomplete"}
	if u := final.Usage; u != nil && u.InputTokens > 0 {
		reply.Counted, reply.Tokens = true, agent.Tokens{PromptTokens: u.InputTokens, CompletionTokens: max(u.OutputTokens, 0)}
		if u.InputTokensDetails != nil {
			reply.Tokens.CachedTokens = u.InputTokensDetails.CachedTokens
		}
		if u.OutputTokensDetails != nil {
			reply.Tokens.ReasoningTokens = u.OutputTokensDetails.ReasoningTokens
		}
	}
	return reply, nil
}

// outputMessage drops reasoning that leads to nothing, or that only refers to state at the
// provider: a later request would be refused for either.
func outputMessage(items []json.RawMessage) (chat.Message, error) {
	var (
		message  chat.Message
		opaque   responsesOpaque
		thoughts []json.RawMessage
	)
	for _, raw := range items {
		item, err := decodeEvent[outputItem](raw)
		if err != nil {
			return chat.Message{}, err
		}
		switch item.Type {
		case "reasoning":
			if item.EncryptedContent != "" || len(item.Content) > 0 {
				thoughts = append(thoughts, raw)
			}
		case "message":
			for _, part := range item.Content {
				message.Text += part.Text + part.Refusal
			}
			opaque.Reasoning, opaque.Phase, thoughts = append(opaque.Reasoning, thoughts...), item.Phase, nil
		case "function_call":
			message.Calls = append(message.Calls, chat.Call{
				ID: item.CallID, Name: item.Name, Arguments: item.Arguments, Opaque: writeOpaque(responsesOpaque{Reasoning: thoughts}),
			})
			thoughts = nil
		}
	}
	message.Opaque = writeOpaque(opaque)
	return message, nil
}
