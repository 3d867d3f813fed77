package model

import "encoding/json"

// anthropicEvent has the fields of every type of event.
type anthropicEvent struct {
	Type    string          `json:"type"`
	Message *messageStart   `json:"message,omitempty"`
	Index   *int            `json:"index,omitempty"`
	Block   *blockStart     `json:"content_block,omitempty"`
	Delta   *anthropicDelta `json:"delta,omitempty"`
	Usage   *anthropicUsage `json:"usage,omitempty"`
}

type messageStart struct {
	ID         string          `json:"id"`
	Type       string          `json:"type"`
	Role       string          `json:"role"`
	Model      string          `json:"model"`
	Content    [0]blockStart   `json:"content"`
	StopReason *string         `json:"stop_reason"`
	Usage      *anthropicUsage `json:"usage,omitempty"`
}

// blockStart is a block before its deltas. The fields that they fill are present and empty.
type blockStart struct {
	Type      string          `json:"type"`
	Text      *string         `json:"text,omitempty"`
	Thinking  *string         `json:"thinking,omitempty"`
	Signature *string         `json:"signature,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
}

// anthropicDelta is a change to a block or to the message.
type anthropicDelta struct {
	Type        string      `json:"type,omitempty"`
	Text        *string     `json:"text,omitempty"`
	Thinking    *string     `json:"thinking,omitempty"`
	Signature   string      `json:"signature,omitempty"`
	PartialJSON *string     `json:"partial_json,omitempty"`
	StopReason  string      `json:"stop_reason,omitempty"`
	StopDetails stopDetails `json:"stop_details,omitzero"`
}

type stopDetails struct {
	Type     string `json:"type"`
	Category string `json:"category"`
}

type anthropicUsage struct {
	// InputTokens counts only what was neither read from the cache nor written to it.
	InputTokens   int `json:"input_tokens"`
	CacheWritten  int `json:"cache_creation_input_tokens"`
	CacheRead     int `json:"cache_read_input_tokens"`
	CacheCreation struct {
		Short   int `json:"ephemeral_5m_input_tokens"`
		ForHour int `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
	OutputTokens  int `json:"output_tokens"`
	OutputDetails struct {
		ThinkingTokens int `json:"thinking_tokens"`
	} `json:"output_tokens_details,omitzero"`
}

func newAnthropicUsage(promptTokens int, use cacheUse) *anthropicUsage {
	written := use.writtenShort + use.writtenForHour
	usage := &anthropicUsage{InputTokens: promptTokens - use.read - written, CacheWritten: written, CacheRead: use.read, OutputTokens: 1}
	usage.CacheCreation.Short = use.writtenShort
	usage.CacheCreation.ForHour = use.writtenForHour
	return usage
}

func (e *anthropicExchange) writeReply(s stream, req Request, reply Reply) {
	w := anthropicWriter{stream: s, cloud: e.cloud}
	if e.cloud == bedrock {
		s.w.Header().Set("Content-Type", awsEventStream)
	}
	usage := newAnthropicUsage(req.Tokens, e.cache.use(e.prompt.blocks))
	if reply.NoUsage {
		usage = nil
	}

	w.send(anthropicEvent{Type: "message_start", Message: &messageStart{ID: "msg_scripted", Type: "message", Role: assistant, Model: req.Model, Usage: usage}})
	if e.cloud != bedrock {
		w.send(anthropicEvent{Type: "ping"})
	}
	if reply.Reasoning != "" && e.thinking.Type != "disabled" {
		shown := reply.Reasoning
		if e.thinking.Display == "omitted" {
			shown = ""
		}
		w.thinking(shown, sign(reply.Reasoning, apiAnthropic, e.prompt.fingerprint(), shown))
	}
	if len(reply.pieces()) > 0 {
		w.text(reply)
	}
	for _, call := range reply.Calls {
		w.call(call)
	}
	if !s.mayFinish(reply) {
		return
	}

	if usage != nil {
		usage.OutputTokens = reply.tokens()
		usage.OutputDetails.ThinkingTokens = reply.reasoningTokens()
	}
	w.send(anthropicEvent{Type: "message_delta", Delta: new(anthropicStop(reply)), Usage: usage})
	w.send(anthropicEvent{Type: "message_stop"})
}

func anthropicStop(reply Reply) anthropicDelta {
	switch {
	case reply.Filtered:
		return anthropicDelta{StopReason: "refusal", StopDetails: stopDetails{Type: "refusal", Category: "cyber"}}
	case reply.Length:
		return anthropicDelta{StopReason: "max_tokens"}
	case len(reply.Calls) > 0:
		return anthropicDelta{StopReason: "tool_use"}
	}
	return anthropicDelta{StopReason: "end_turn"}
}

// anthropicWriter streams blocks one after another.
type anthropicWriter struct {
	stream stream
	cloud  cloud
	index  int
}

func (w *anthropicWriter) thinking(text, signature string) {
	w.begin(blockStart{Type: "thinking", Thinking: new(""), Signature: new("")})
	for _, half := range halves(text) {
		w.delta(anthropicDelta{Type: "thinking_delta", Thinking: &half})
	}
	w.delta(anthropicDelta{Type: "signature_delta", Signature: signature})
	w.end()
}

func (w *anthropicWriter) text(reply Reply) {
	w.begin(blockStart{Type: "text", Text: new("")})
	for _, piece := range reply.pieces() {
		w.stream.pause(reply.Pause)
		w.delta(anthropicDelta{Type: "text_delta", Text: &piece})
	}
	w.end()
}

func (w *anthropicWriter) call(call Call) {
	w.begin(blockStart{Type: "tool_use", ID: call.ID, Name: call.Name, Input: json.RawMessage("{}")})
	// The first delta is always empty, and a call without arguments has no other.
	w.delta(anthropicDelta{Type: "input_json_delta", PartialJSON: new("")})
	if call.Arguments != "{}" {
		for _, half := range halves(call.Arguments) {
			w.delta(anthropicDelta{Type: "input_json_delta", PartialJSON: &half})
		}
	}
	w.end()
}

func (w *anthropicWriter) begin(block blockStart) {
	w.send(anthropicEvent{Type: "content_block_start", Index: &w.index, Block: &block})
}

func (w *anthropicWriter) delta(delta anthropicDelta) {
	w.send(anthropicEvent{Type: "content_block_delta", Index: &w.index, Delta: &delta})
}

func (w *anthropicWriter) end() {
	w.send(anthropicEvent{Type: "content_block_stop", Index: &w.index})
	w.index++
}

func (w *anthropicWriter) send(event anthropicEvent) {
	if w.cloud == bedrock {
		_, _ = w.stream.w.Write(bedrockFrame(encode(event)))
		return
	}
	w.stream.send(event.Type, encode(event))
}
