package model

import (
	"encoding/json"
	"io"
	"unicode/utf8"
)

func parseChat(r *Request) error {
	var body struct {
		Model  string `json:"model"`
		Stream bool   `json:"stream"`
		Tools  []struct {
			Function function `json:"function"`
		} `json:"tools"`
		Messages []struct {
			Role      string  `json:"role"`
			Content   content `json:"content"`
			Reasoning string  `json:"reasoning_content"`
			CallID    string  `json:"tool_call_id"`
			Calls     []struct {
				ID       string   `json:"id"`
				Function function `json:"function"`
			} `json:"tool_calls"`
		} `json:"messages"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	for i, m := range body.Messages {
		if i == 0 && m.Role == "system" {
			r.System = m.Content.text
			continue
		}
		message := Message{Role: m.Role, Text: m.Content.text, Images: m.Content.images, Reasoning: m.Reasoning, CallID: m.CallID}
		for _, call := range m.Calls {
			message.Calls = append(message.Calls, Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		r.Messages = append(r.Messages, message)
	}
	for _, t := range body.Tools {
		if err := r.offer(t.Function); err != nil {
			return err
		}
	}
	if !body.Stream {
		return errNotStreamed
	}
	return nil
}

func streamChat(s stream, req Request, reply Reply) {
	send := func(choice object) {
		choice["index"] = 0
		s.send(object{"object": "chat.completion.chunk", "model": req.Model, "choices": []object{choice}})
	}
	delta := func(d object) { send(object{"delta": d}) }

	delta(object{"role": assistant})
	if reply.Reasoning != "" {
		delta(object{"reasoning_content": reply.Reasoning})
	}
	for _, piece := range reply.pieces() {
		s.pause(reply.Pause)
		delta(object{"content": piece})
	}
	finish := "stop"
	for i, call := range reply.Calls {
		finish = "tool_calls"
		head, tail := halves(call.Arguments)
		delta(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": head}}}})
		delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": tail}}}})
	}
	if !s.mayFinish(reply) {
		return
	}
	if reply.Length {
		finish = "length"
	}
	send(object{"delta": object{}, "finish_reason": finish})
	if !reply.NoUsage {
		s.send(object{"choices": []object{}, "usage": object{
			"prompt_tokens": req.Tokens, "completion_tokens": reply.tokens(), "total_tokens": req.Tokens + reply.tokens(),
		}})
	}
	_, _ = io.WriteString(s.w, "data: [DONE]\n\n")
}

// halves splits s between two runes, as a provider splits arguments between chunks.
func halves(s string) (head, tail string) {
	at := len(s) / 2
	for at > 0 && !utf8.RuneStart(s[at]) {
		at--
	}
	return s[:at], s[at:]
}
