package model

import (
	"fmt"
	"strings"
)

// responsesEvent has the fields of every type of event.
type responsesEvent struct {
	Type         string         `json:"type"`
	Response     *response      `json:"response,omitempty"`
	OutputIndex  *int           `json:"output_index,omitempty"`
	ItemID       string         `json:"item_id,omitempty"`
	Item         *outputItem    `json:"item,omitempty"`
	SummaryIndex *int           `json:"summary_index,omitempty"`
	Part         *responsesText `json:"part,omitempty"`
	Delta        *string        `json:"delta,omitempty"`
	Text         string         `json:"text,omitempty"`
}

type response struct {
	Object     string            `json:"object"`
	Model      string            `json:"model"`
	Status     string            `json:"status"`
	Output     []outputItem      `json:"output"`
	Incomplete incompleteDetails `json:"incomplete_details,omitzero"`
	Usage      *responsesUsage   `json:"usage,omitempty"`
}

type incompleteDetails struct {
	Reason string `json:"reason"`
}

// outputItem has the fields of every type of item.
type outputItem struct {
	ID        string          `json:"id"`
	Type      string          `json:"type"`
	Summary   []responsesText `json:"summary,omitzero"`
	Encrypted string          `json:"encrypted_content,omitempty"`
	Role      string          `json:"role,omitempty"`
	Content   []responsesText `json:"content,omitzero"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments *string         `json:"arguments,omitempty"`
}

type responsesText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type responsesUsage struct {
	InputTokens  int           `json:"input_tokens"`
	OutputTokens int           `json:"output_tokens"`
	TotalTokens  int           `json:"total_tokens"`
	Details      outputDetails `json:"output_tokens_details,omitzero"`
	Cost         float64       `json:"cost,omitempty"`
}

func (e *responsesExchange) writeReply(s stream, req Request, reply Reply) {
	w := responsesWriter{stream: s, output: []outputItem{}}
	result := response{Object: "response", Model: req.Model, Status: "in_progress", Output: w.output}
	w.send(responsesEvent{Type: "response.created", Response: &result})
	if reply.Reasoning != "" {
		w.reasoning(req.Model, reply.Reasoning, e.wantsSummary)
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

	result.Output = w.output
	result.Status = "incomplete"
	switch {
	case reply.Filtered:
		result.Incomplete.Reason = "content_filter"
	case reply.Length:
		result.Incomplete.Reason = "max_output_tokens"
	default:
		result.Status = "completed"
	}
	if !reply.NoUsage {
		result.Usage = &responsesUsage{
			InputTokens:  req.Tokens,
			OutputTokens: reply.tokens(),
			TotalTokens:  req.Tokens + reply.tokens(),
			Details:      outputDetails{ReasoningTokens: reply.reasoningTokens()},
			Cost:         reply.CostUSD,
		}
	}
	w.send(responsesEvent{Type: "response." + result.Status, Response: &result})
}

// responsesWriter streams items one after another, and keeps those that are done.
type responsesWriter struct {
	stream stream
	output []outputItem
}

func (w *responsesWriter) reasoning(model, reasoning string, withSummary bool) {
	item := outputItem{Type: "reasoning", Summary: []responsesText{}}
	w.begin(item)
	if withSummary {
		first := new(0)
		part := responsesText{Type: "summary_text"}
		w.sendForItem(responsesEvent{Type: "response.reasoning_summary_part.added", SummaryIndex: first, Part: &part})
		for _, half := range halves(reasoning) {
			w.sendForItem(responsesEvent{Type: "response.reasoning_summary_text.delta", SummaryIndex: first, Delta: &half})
		}
		part.Text = reasoning
		w.sendForItem(responsesEvent{Type: "response.reasoning_summary_text.done", SummaryIndex: first, Text: reasoning})
		w.sendForItem(responsesEvent{Type: "response.reasoning_summary_part.done", SummaryIndex: first, Part: &part})
		item.Summary = append(item.Summary, part)
	}
	item.Encrypted = sign(reasoning, apiResponses, model)
	w.end(item)
}

func (w *responsesWriter) text(reply Reply) {
	item := outputItem{Type: "message", Role: assistant, Content: []responsesText{}}
	w.begin(item)
	for _, piece := range reply.pieces() {
		w.stream.pause(reply.Pause)
		w.sendForItem(responsesEvent{Type: "response.output_text.delta", Delta: &piece})
	}
	item.Content = append(item.Content, responsesText{Type: "output_text", Text: strings.Join(reply.pieces(), "")})
	w.end(item)
}

func (w *responsesWriter) call(call Call) {
	item := outputItem{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: new("")}
	w.begin(item)
	w.sendForItem(responsesEvent{Type: "response.function_call_arguments.delta", Delta: &call.Arguments})
	item.Arguments = &call.Arguments
	w.end(item)
}

func (w *responsesWriter) begin(item outputItem) {
	item.ID = w.itemID()
	w.send(responsesEvent{Type: "response.output_item.added", OutputIndex: new(len(w.output)), Item: &item})
}

func (w *responsesWriter) end(item outputItem) {
	item.ID = w.itemID()
	w.send(responsesEvent{Type: "response.output_item.done", OutputIndex: new(len(w.output)), Item: &item})
	w.output = append(w.output, item)
}

func (w *responsesWriter) sendForItem(event responsesEvent) {
	event.ItemID = w.itemID()
	event.OutputIndex = new(len(w.output))
	w.send(event)
}

func (w *responsesWriter) itemID() string { return fmt.Sprintf("item_%d", len(w.output)) }

func (w *responsesWriter) send(event responsesEvent) { w.stream.send(event.Type, encode(event)) }
