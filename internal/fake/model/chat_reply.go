package model

type chatChunk struct {
	Object  string       `json:"object"`
	Model   string       `json:"model"`
	Choices []chatChoice `json:"choices"`
	Usage   *chatUsage   `json:"usage,omitempty"`
}

type chatChoice struct {
	Index        int       `json:"index"`
	Delta        chatDelta `json:"delta"`
	FinishReason string    `json:"finish_reason,omitempty"`
}

type chatDelta struct {
	Role      string     `json:"role,omitempty"`
	Reasoning string     `json:"reasoning_content,omitempty"`
	Content   *string    `json:"content,omitempty"`
	Calls     []chatCall `json:"tool_calls,omitempty"`
}

type chatUsage struct {
	PromptTokens     int           `json:"prompt_tokens"`
	CompletionTokens int           `json:"completion_tokens"`
	TotalTokens      int           `json:"total_tokens"`
	Details          outputDetails `json:"completion_tokens_details,omitzero"`
	Cost             float64       `json:"cost,omitempty"`
}

type outputDetails struct {
	ReasoningTokens int `json:"reasoning_tokens"`
}

func (*chatExchange) writeReply(s stream, req Request, reply Reply) {
	send := func(chunk chatChunk) {
		chunk.Object = "chat.completion.chunk"
		chunk.Model = req.Model
		s.send("", encode(chunk))
	}
	sendDelta := func(delta chatDelta) { send(chatChunk{Choices: []chatChoice{{Delta: delta}}}) }

	sendDelta(chatDelta{Role: assistant})
	if reply.Reasoning != "" {
		sendDelta(chatDelta{Reasoning: reply.Reasoning})
	}
	for _, piece := range reply.pieces() {
		s.pause(reply.Pause)
		sendDelta(chatDelta{Content: &piece})
	}
	for i, call := range reply.Calls {
		arguments := halves(call.Arguments)
		sendDelta(chatDelta{Calls: []chatCall{{Index: i, ID: call.ID, Type: "function", Function: chatFunction{Name: call.Name, Arguments: arguments[0]}}}})
		sendDelta(chatDelta{Calls: []chatCall{{Index: i, Function: chatFunction{Arguments: arguments[1]}}}})
	}
	if !s.mayFinish(reply) {
		return
	}

	send(chatChunk{Choices: []chatChoice{{FinishReason: chatFinishReason(reply)}}})
	if !reply.NoUsage {
		send(chatChunk{Choices: []chatChoice{}, Usage: &chatUsage{
			PromptTokens:     req.Tokens,
			CompletionTokens: reply.tokens(),
			TotalTokens:      req.Tokens + reply.tokens(),
			Details:          outputDetails{ReasoningTokens: reply.reasoningTokens()},
			Cost:             reply.CostUSD,
		}})
	}
	s.send("", []byte("[DONE]"))
}

func chatFinishReason(reply Reply) string {
	switch {
	case reply.Filtered:
		return "content_filter"
	case reply.Length:
		return "length"
	case len(reply.Calls) > 0:
		return "tool_calls"
	}
	return "stop"
}
