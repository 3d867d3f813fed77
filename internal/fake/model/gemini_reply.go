package model

import (
	"encoding/json"
	"fmt"
	"slices"
)

type geminiChunk struct {
	Candidates   []geminiCandidate `json:"candidates"`
	Usage        *geminiUsage      `json:"usageMetadata,omitempty"`
	ModelVersion string            `json:"modelVersion"`
}

type geminiCandidate struct {
	Content      geminiContent `json:"content"`
	FinishReason string        `json:"finishReason,omitempty"`
	Index        int           `json:"index"`
}

type geminiUsage struct {
	PromptTokens int `json:"promptTokenCount"`
	// AnswerTokens leaves out ThoughtTokens.
	AnswerTokens  int `json:"candidatesTokenCount,omitempty"`
	ThoughtTokens int `json:"thoughtsTokenCount,omitempty"`
	TotalTokens   int `json:"totalTokenCount"`
}

func (e *geminiExchange) writeReply(s stream, req Request, reply Reply) {
	// Every chunk has the totals so far, so a client that adds them up counts too much.
	usage := geminiUsage{PromptTokens: req.Tokens, ThoughtTokens: reply.reasoningTokens()}
	send := func(finishReason string, parts ...geminiPart) {
		candidate := geminiCandidate{Content: geminiContent{Role: geminiAssistant, Parts: parts}, FinishReason: finishReason}
		chunk := geminiChunk{Candidates: []geminiCandidate{candidate}, ModelVersion: req.Model}
		if !reply.NoUsage {
			usage.TotalTokens = usage.PromptTokens + usage.AnswerTokens + usage.ThoughtTokens
			chunk.Usage = &usage
		}
		_, _ = fmt.Fprintf(s.w, "data: %s\r\n\r\n", encode(chunk))
	}
	signed := func(part geminiPart) geminiPart {
		part.Signature = sign(reply.Reasoning, apiGemini, req.Model, part.binding())
		return part
	}

	if reply.Reasoning != "" && e.wantsThoughts {
		send("", geminiPart{Text: &reply.Reasoning, Thought: true})
	}
	for _, piece := range reply.pieces() {
		s.pause(reply.Pause)
		send("", geminiPart{Text: &piece})
	}
	calls := reply.Calls
	if slices.ContainsFunc(calls, isMalformed) {
		calls = nil
	}
	for i, call := range calls {
		part := geminiPart{Call: &geminiCall{ID: call.ID, Name: call.Name, Args: json.RawMessage(call.Arguments)}}
		if i == 0 {
			// The next request needs this signature, whether or not the script has reasoning.
			part = signed(part)
		}
		send("", part)
	}
	if !s.mayFinish(reply) {
		return
	}

	usage.AnswerTokens = reply.tokens() - reply.reasoningTokens()
	last := geminiPart{Text: new("")}
	if reply.Reasoning != "" && len(calls) == 0 {
		last = signed(last)
	}
	switch {
	case reply.Filtered:
		send("SAFETY")
	case reply.Length:
		send("MAX_TOKENS", last)
	case len(calls) < len(reply.Calls):
		send("MALFORMED_FUNCTION_CALL")
	default:
		send("STOP", last)
	}
}

// isMalformed reports whether Gemini, which parses a call before it sends it, cannot send this one.
func isMalformed(call Call) bool { return call.Arguments != "" && !isObject(call.Arguments) }
