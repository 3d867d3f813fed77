package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/opaque"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

// These types keep items raw: the library's drop a reasoning item's encrypted content.
type (
	responseEvent struct {
		Type     sdk.ResponseStreamEventType `json:"type"`
		Delta    transport.Loose             `json:"delta"`
		Item     json.RawMessage             `json:"item"`
		Response response                    `json:"response"`
		// Object is "response" from a server that ignores "stream".
		Object string `json:"object"`
	}
	response struct {
		Status     string                        `json:"status"`
		Error      json.RawMessage               `json:"error"`
		Incomplete sdk.ResponseIncompleteDetails `json:"incomplete_details"`
		Output     []json.RawMessage             `json:"output"`
		Usage      *usage                        `json:"usage"`
	}
	outputItem struct {
		Type             string          `json:"type"`
		CallID           string          `json:"call_id"`
		Name             string          `json:"name"`
		Arguments        transport.Loose `json:"arguments"`
		Phase            string          `json:"phase"`
		EncryptedContent string          `json:"encrypted_content"`
		Content          []outputPart    `json:"content"`
		Summary          []outputPart    `json:"summary"`
	}
	outputPart struct {
		Text    string `json:"text"`
		Refusal string `json:"refusal"`
	}
)

// responsesAssembler builds a reply from the events of the Responses API.
type responsesAssembler struct {
	onDelta func(provider.Delta)
	onEnd   func()

	streamed strings.Builder
	items    []json.RawMessage
	final    *response
}

func (a *responsesAssembler) add(data []byte) error {
	event, err := transport.Decode[responseEvent](data)
	if err != nil {
		return err
	}
	switch event.Type {
	case sdk.ResponseStreamEventCreated, sdk.ResponseStreamEventQueued, sdk.ResponseStreamEventInProgress:
	case sdk.ResponseStreamEventOutputTextDelta:
		a.streamed.WriteString(string(event.Delta))
		a.onDelta(provider.Delta{Text: string(event.Delta)})
	case sdk.ResponseStreamEventOutputItemDone:
		a.items = append(a.items, event.Item)
		a.onDelta(provider.Delta{Other: len(event.Item)})
	case sdk.ResponseStreamEventCompleted, sdk.ResponseStreamEventIncomplete, sdk.ResponseStreamEventFailed:
		a.final = &event.Response
		a.final.Status = cmp.Or(a.final.Status, strings.TrimPrefix(string(event.Type), "response."))
		a.onDelta(provider.Delta{})
		a.onEnd()
	default:
		if event.Object == "response" {
			whole, err := transport.Decode[response](data)
			a.final = &whole
			return err
		}
		if strings.HasPrefix(string(event.Type), "response.") {
			a.onDelta(provider.Delta{Other: len(event.Delta)})
		}
	}
	return nil
}

func (a *responsesAssembler) reply(bool) (provider.Reply, error) {
	final := a.final
	switch {
	case final == nil:
		return provider.Reply{}, transport.ErrCut
	case transport.Present(final.Error):
		return provider.Reply{}, transport.StreamError(final.Error)
	case final.Status != "completed" && final.Status != "incomplete":
		return provider.Reply{}, fmt.Errorf("the provider gave up on the reply (status %q)", final.Status)
	}
	if len(final.Output) > len(a.items) {
		a.items = final.Output
	}
	reply, refusal, err := readOutput(a.items)
	if err != nil {
		return provider.Reply{}, err
	}
	reply.Text = cmp.Or(reply.Text, a.streamed.String())
	switch {
	case refusal != "" || final.Incomplete.Reason == "content_filter":
		reply = provider.Reply{Finish: provider.Filtered, Text: refusal}
	case final.Status == "incomplete":
		reply.Finish = provider.Cut
	}
	final.Usage.addTo(&reply)
	return reply, nil
}

// readOutput drops reasoning that leads to nothing, or that only refers to state at the
// provider: a later request would be refused for either.
func readOutput(items []json.RawMessage) (reply provider.Reply, refusal string, err error) {
	var (
		kept     responsesOpaque
		thoughts []json.RawMessage
		readable []string
	)
	for _, raw := range items {
		item, err := transport.Decode[outputItem](raw)
		if err != nil {
			return provider.Reply{}, "", err
		}
		switch item.Type {
		case "reasoning":
			if item.EncryptedContent != "" || len(item.Content) > 0 {
				thoughts = append(thoughts, raw)
			}
			readable = append(readable, item.readable()...)
		case "message":
			for _, part := range item.Content {
				reply.Text += part.Text
				refusal += part.Refusal
			}
			kept.Reasoning = append(kept.Reasoning, thoughts...)
			kept.Phase = item.Phase
			thoughts = nil
		case "function_call":
			reply.Calls = append(reply.Calls, provider.Call{
				ID:        item.CallID,
				Name:      item.Name,
				Arguments: string(item.Arguments),
				Opaque:    opaque.Write(responsesOpaque{Reasoning: thoughts}),
			})
			thoughts = nil
		}
	}
	reply.Reasoning = strings.Join(readable, "\n\n")
	reply.Opaque = opaque.Write(kept)
	return reply, refusal, nil
}

// readable returns a reasoning item's summary or, from a server that shows it, its text.
func (item outputItem) readable() []string {
	parts := item.Summary
	if len(parts) == 0 {
		parts = item.Content
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Text
	}
	return texts
}
