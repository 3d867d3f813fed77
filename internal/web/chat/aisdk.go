package chat

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/web/exchange"
	"github.com/reckon/reckon/internal/wire"
)

// questionTool is the call as which a question is shown. The page answers it with the tool's output.
const questionTool = "ask_person"

type sdkInput struct {
	ID       string `json:"id"`
	Messages []struct {
		ID    string    `json:"id"`
		Role  string    `json:"role"`
		Parts []sdkPart `json:"parts"`
	} `json:"messages"`
}

type sdkPart struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	URL      string `json:"url"`
	Filename string `json:"filename"`

	ToolCallID       string          `json:"toolCallId"`
	State            string          `json:"state"`
	ProviderExecuted bool            `json:"providerExecuted"`
	Output           json.RawMessage `json:"output"`
	ErrorText        string          `json:"errorText"`
	Approval         struct {
		ID       string `json:"id"`
		Approved *bool  `json:"approved"`
		Reason   string `json:"reason"`
	} `json:"approval"`
}

// sdkChunk has the fields of all the chunks that are sent.
type sdkChunk struct {
	Type             string          `json:"type"`
	ID               string          `json:"id,omitempty"`
	MessageID        string          `json:"messageId,omitempty"`
	Delta            string          `json:"delta,omitempty"`
	ToolCallID       string          `json:"toolCallId,omitempty"`
	ToolName         string          `json:"toolName,omitempty"`
	Input            json.RawMessage `json:"input,omitempty"`
	Output           json.RawMessage `json:"output,omitempty"`
	ErrorText        string          `json:"errorText,omitempty"`
	ProviderExecuted *bool           `json:"providerExecuted,omitempty"`
	Dynamic          bool            `json:"dynamic,omitempty"`
	ApprovalID       string          `json:"approvalId,omitempty"`
	Data             json.RawMessage `json:"data,omitempty"`
	FinishReason     string          `json:"finishReason,omitempty"`
}

// ServeAISDK takes a message, or the approvals and outputs that the page has added to the last reply.
func ServeAISDK(x *exchange.Exchange) error {
	in, err := readBody[sdkInput](x)
	if err != nil {
		return err
	}
	t, err := newThread(x, in.ID, nil)
	if err != nil {
		return err
	}
	if len(in.Messages) == 0 {
		return agent.Errorf(agent.CodeMalformed, "the request has no messages")
	}
	last := in.Messages[len(in.Messages)-1]
	if last.Role == "user" {
		at, err := t.begin(x.R.Context(), nil, sdkMessage(last.ID, last.Parts))
		if err != nil {
			return err
		}
		return t.streamSDK(at, last.ID+".reply", newHistory())
	}
	at, err := t.begin(x.R.Context(), sdkReplies(last.Parts), nil)
	if err != nil {
		return err
	}
	return t.streamSDK(at, last.ID, sdkHistory(last.Parts))
}

// ResumeAISDK tells a chat's live run from its last message on.
func ResumeAISDK(x *exchange.Exchange) error {
	t, err := newThread(x, x.R.PathValue("chat"), nil)
	if err != nil {
		return err
	}
	view, err := x.Admin.ViewSession(x.R.Context(), x.Asker(), t.request.Scope)
	if err == nil && !view.Record.Live() || err != nil && exchange.Refusal(err).Code == agent.CodeNotFound {
		return x.Write(http.StatusNoContent, "text/event-stream", nil)
	}
	if err != nil {
		return err
	}
	at, err := place{runID: view.Record.ID, view: view}.afterLast(x.R.Context(), func(e agent.Event) bool { return e.Data.Role == "user" })
	if err != nil {
		return err
	}
	return t.streamSDK(at, "", newHistory())
}

func sdkMessage(id string, parts []sdkPart) *message {
	said := &message{id: id}
	for _, part := range parts {
		switch part.Type {
		case "text":
			said.addText(part.Text)
		case "file":
			said.files = append(said.files, agent.Attachment{Name: part.Filename, URL: part.URL})
		}
	}
	return said
}

func sdkHistory(parts []sdkPart) history {
	told := newHistory()
	for _, part := range parts {
		told.announced[part.ToolCallID] = true
		told.concluded[part.ToolCallID] = strings.HasPrefix(part.State, "output-")
	}
	return told
}

func sdkReplies(parts []sdkPart) (replies []reply) {
	for _, part := range parts {
		switch {
		case part.State == "approval-responded":
			replies = append(replies, reply{id: part.Approval.ID, payload: part.approval})
		case part.ProviderExecuted:
		case part.State == "output-available", part.State == "output-error":
			replies = append(replies, reply{id: part.ToolCallID, inferred: true, payload: part.output})
		}
	}
	return replies
}

func (part sdkPart) approval(agent.Pending) ([]byte, error) {
	if part.Approval.Approved == nil {
		return nil, agent.Errorf(agent.CodeMalformed, "approved must be true or false")
	}
	return json.Marshal(agent.Approval{Approved: *part.Approval.Approved, Message: part.Approval.Reason})
}

func (part sdkPart) output(p agent.Pending) ([]byte, error) {
	if p.Kind == agent.PendingQuestion {
		return json.Marshal(agent.Answer{Text: cmp.Or(part.ErrorText, wire.JSONText(part.Output))})
	}
	return completion(part.Output, part.ErrorText)(p)
}

func (t *thread) streamSDK(at place, messageID string, told history) error {
	t.x.W.Header().Set("X-Vercel-AI-UI-Message-Stream", "v1")
	stream, err := t.x.OpenStream()
	if err != nil {
		return err
	}
	to := &sdkAudience{stream: stream, isOwn: t.isOwn, turn: -1}
	to.send(sdkChunk{Type: "start", MessageID: messageID})
	end, err := t.follow(stream.Context, at, told, to)
	to.finish(end, err)
	stream.Send("", []byte("[DONE]"))
	return err
}

type sdkAudience struct {
	stream *exchange.Stream
	isOwn  func(tool string) bool
	// turn is that of the step that is open, or -1.
	turn int
}

func (a *sdkAudience) send(chunk sdkChunk) { a.stream.Send("", plainjson.Must(chunk)) }

func (a *sdkAudience) enter(turn int) {
	if turn != a.turn {
		a.leave()
		a.turn = turn
		a.send(sdkChunk{Type: "start-step"})
	}
}

func (a *sdkAudience) leave() {
	if a.turn >= 0 {
		a.send(sdkChunk{Type: "finish-step"})
	}
}

func (a *sdkAudience) beginText(turn int, id string) {
	a.enter(turn)
	a.send(sdkChunk{Type: "text-start", ID: id})
}

func (a *sdkAudience) addText(id, more string) {
	a.send(sdkChunk{Type: "text-delta", ID: id, Delta: more})
}

func (a *sdkAudience) endText(id string) { a.send(sdkChunk{Type: "text-end", ID: id}) }

// announce marks all but the page's own calls as the provider's, so that the page does not try to run them.
func (a *sdkAudience) announce(c call) {
	a.enter(c.turn)
	a.send(sdkChunk{Type: "tool-input-available", ToolCallID: c.id, ToolName: c.tool, Input: c.arguments, ProviderExecuted: new(!c.own), Dynamic: !c.own && !a.isOwn(c.tool)})
}

func (a *sdkAudience) conclude(c call, result callResult) {
	switch dynamic := !a.isOwn(c.tool); {
	case result.denied:
		a.send(sdkChunk{Type: "tool-output-denied", ToolCallID: c.id})
	case result.failed:
		a.send(sdkChunk{Type: "tool-output-error", ToolCallID: c.id, ErrorText: cmp.Or(result.text, "It failed."), ProviderExecuted: new(true), Dynamic: dynamic})
	default:
		a.send(sdkChunk{Type: "tool-output-available", ToolCallID: c.id, Output: plainjson.Must(result.text), ProviderExecuted: new(true), Dynamic: dynamic})
	}
}

func (a *sdkAudience) finish(end ending, err error) {
	for _, p := range end.waits {
		a.ask(p)
	}
	a.leave()
	switch failure := end.failure(err); {
	case failure != nil:
		a.send(sdkChunk{Type: "error", ErrorText: failure.Error()})
	case end.canceled():
		a.send(sdkChunk{Type: "abort"})
	case end.result == nil:
		a.send(sdkChunk{Type: "finish", FinishReason: "tool-calls"})
	default:
		if end.result.Output != nil {
			a.send(sdkChunk{Type: "data-output", Data: end.result.Output})
		}
		a.send(sdkChunk{Type: "finish", FinishReason: "stop"})
	}
}

func (a *sdkAudience) ask(p agent.Pending) {
	switch p.Kind {
	case agent.PendingApproval:
		a.send(sdkChunk{Type: "tool-approval-request", ApprovalID: p.ID, ToolCallID: p.Key})
	case agent.PendingQuestion:
		a.announce(call{id: p.ID, tool: questionTool, turn: max(a.turn, 0), own: true, arguments: plainjson.Must(map[string]string{"question": p.Reason})})
	case agent.PendingEffect, agent.PendingSandbox:
		a.send(sdkChunk{Type: "data-pending", ID: p.ID, Data: plainjson.Must(p)})
	case agent.PendingTool: // it has been announced
	}
}
