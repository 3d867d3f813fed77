package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

type inputItem struct {
	function
	Type      string  `json:"type"`
	Role      string  `json:"role"`
	Content   content `json:"content"`
	Output    content `json:"output"`
	CallID    string  `json:"call_id"`
	Encrypted string  `json:"encrypted_content"`
}

func parseResponses(r *Request) error {
	var body struct {
		Model        string      `json:"model"`
		Stream       bool        `json:"stream"`
		Instructions string      `json:"instructions"`
		Tools        []function  `json:"tools"`
		Input        []inputItem `json:"input"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.System = body.Model, body.Instructions
	if err := r.gather(body.Input); err != nil {
		return err
	}
	for _, f := range body.Tools {
		if err := r.offer(f); err != nil {
			return err
		}
	}
	if !body.Stream {
		return errNotStreamed
	}
	return nil
}

// gather joins the items of each assistant turn into one message.
func (r *Request) gather(items []inputItem) error {
	turn := func() *Message {
		if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != assistant {
			r.Messages = append(r.Messages, Message{Role: assistant})
		}
		return &r.Messages[len(r.Messages)-1]
	}
	for _, item := range items {
		switch {
		case item.Type == "reasoning" && item.Encrypted == "":
			return errors.New("a reasoning item has no encrypted_content, and items are not stored")
		case item.Type == "reasoning":
			turn().Reasoning += item.Encrypted
		case item.Type == "function_call":
			m := turn()
			m.Calls = append(m.Calls, Call{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
		case item.Type == "function_call_output":
			r.Messages = append(r.Messages, Message{Role: tool, CallID: item.CallID, Text: item.Output.text})
		case item.Type != "" && item.Type != "message":
			return fmt.Errorf("input has an item of type %q", item.Type)
		case item.Role == assistant:
			turn().Text += item.Content.text
		default:
			r.Messages = append(r.Messages, Message{Role: item.Role, Text: item.Content.text, Images: item.Content.images})
		}
	}
	return nil
}

func streamResponses(s stream, req Request, reply Reply) {
	output := []object{}
	done := func(item object) {
		item["id"] = fmt.Sprintf("item_%d", len(output))
		s.send(object{"type": "response.output_item.done", "output_index": len(output), "item": item})
		output = append(output, item)
	}

	s.send(object{"type": "response.created", "response": object{"object": "response", "status": "in_progress"}})
	if reply.Reasoning != "" {
		done(object{"type": "reasoning", "summary": []object{}, "encrypted_content": reply.Reasoning})
	}
	if pieces := reply.pieces(); len(pieces) > 0 {
		for _, piece := range pieces {
			s.pause(reply.Pause)
			s.send(object{"type": "response.output_text.delta", "output_index": len(output), "delta": piece})
		}
		done(object{"type": "message", "role": assistant, "content": []object{{"type": "output_text", "text": strings.Join(pieces, "")}}})
	}
	for _, call := range reply.Calls {
		s.send(object{"type": "response.function_call_arguments.delta", "output_index": len(output), "delta": call.Arguments})
		done(object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": call.Arguments})
	}
	if !s.mayFinish(reply) {
		return
	}

	status, response := "completed", object{"object": "response", "model": req.Model, "output": output}
	if reply.Length {
		status, response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	if !reply.NoUsage {
		response["usage"] = object{"input_tokens": req.Tokens, "output_tokens": reply.tokens(), "total_tokens": req.Tokens + reply.tokens()}
	}
	response["status"] = status
	s.send(object{"type": "response." + status, "response": response})
}
