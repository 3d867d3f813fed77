package chat

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/web/exchange"
)

type aguiInput struct {
	ThreadID string        `json:"threadId"`
	RunID    string        `json:"runId"`
	Messages []aguiMessage `json:"messages"`
	Tools    []struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"parameters"`
	} `json:"tools"`
	Resume []aguiResume `json:"resume"`
}

type aguiMessage struct {
	ID   string `json:"id"`
	Role string `json:"role"`
	// Content is a string, or a list of parts.
	Content    json.RawMessage `json:"content"`
	ToolCallID string          `json:"toolCallId"`
	Error      string          `json:"error"`
	ToolCalls  []struct {
		ID       string `json:"id"`
		Function struct {
			Name string `json:"name"`
		} `json:"function"`
	} `json:"toolCalls"`
}

type aguiResume struct {
	InterruptID string          `json:"interruptId"`
	Status      string          `json:"status"`
	Payload     json.RawMessage `json:"payload"`
}

// aguiEvent has the fields of all the events that are sent.
type aguiEvent struct {
	Type            string          `json:"type"`
	ThreadID        string          `json:"threadId,omitempty"`
	RunID           string          `json:"runId,omitempty"`
	MessageID       string          `json:"messageId,omitempty"`
	ParentMessageID string          `json:"parentMessageId,omitempty"`
	Role            string          `json:"role,omitempty"`
	Delta           string          `json:"delta,omitempty"`
	ToolCallID      string          `json:"toolCallId,omitempty"`
	ToolCallName    string          `json:"toolCallName,omitempty"`
	Content         *string         `json:"content,omitempty"`
	Message         string          `json:"message,omitempty"`
	Code            agent.Code      `json:"code,omitempty"`
	Result          json.RawMessage `json:"result,omitempty"`
	Outcome         *aguiOutcome    `json:"outcome,omitempty"`
}

type aguiOutcome struct {
	Type       string          `json:"type"`
	Interrupts []aguiInterrupt `json:"interrupts,omitempty"`
}

type aguiInterrupt struct {
	ID             string            `json:"id"`
	Reason         agent.PendingKind `json:"reason"`
	Message        string            `json:"message"`
	ToolCallID     string            `json:"toolCallId,omitempty"`
	ResponseSchema json.RawMessage   `json:"responseSchema"`
	ExpiresAt      time.Time         `json:"expiresAt,omitzero"`
	Metadata       agent.Pending     `json:"metadata"`
}

// ServeAGUI takes a message, the answers to interrupts, or the results of the page's tools.
func ServeAGUI(x *exchange.Exchange) error {
	in, err := readBody[aguiInput](x)
	if err != nil {
		return err
	}
	var tools []agent.ExternalTool
	for _, tool := range in.Tools {
		tools = append(tools, agent.ExternalTool{Name: tool.Name, Description: tool.Description, Schema: tool.Parameters})
	}
	t, err := newThread(x, in.ThreadID, tools)
	if err != nil {
		return err
	}
	said, err := in.lastMessage()
	if err != nil {
		return err
	}
	at, err := t.begin(x.R.Context(), in.replies(t), said)
	if err != nil {
		return err
	}
	stream, err := x.OpenStream()
	if err != nil {
		return err
	}
	to := &aguiAudience{stream: stream, told: in.history(), threadID: in.ThreadID, runID: cmp.Or(in.RunID, at.runID)}
	to.send(aguiEvent{Type: "RUN_STARTED", ThreadID: to.threadID, RunID: to.runID})
	end, err := t.follow(stream.Context, at, to.told, to)
	to.finish(end, err)
	return err
}

func (in aguiInput) history() history {
	told := newHistory()
	for _, m := range in.Messages {
		told.concluded[m.ToolCallID] = true
		for _, made := range m.ToolCalls {
			told.announced[made.ID] = true
		}
	}
	return told
}

// lastMessage returns nil unless that is the user's.
func (in aguiInput) lastMessage() (*message, error) {
	if len(in.Messages) == 0 || in.Messages[len(in.Messages)-1].Role != "user" {
		return nil, nil
	}
	last := in.Messages[len(in.Messages)-1]
	said := &message{id: last.ID}
	if json.Unmarshal(last.Content, &said.text) == nil {
		return said, nil
	}
	var parts []struct {
		Type, Text string
		Source     struct{ Type, Value, MimeType string }
	}
	if err := json.Unmarshal(last.Content, &parts); err != nil {
		return nil, agent.Errorf(agent.CodeMalformed, "a message's content is a string or a list of parts")
	}
	for _, part := range parts {
		switch source := part.Source; {
		case part.Type == "text":
			said.addText(part.Text)
		case source.Type == "data":
			said.files = append(said.files, agent.Attachment{URL: "data:" + source.MimeType + ";base64," + source.Value})
		case source.Type == "url":
			said.files = append(said.files, agent.Attachment{URL: source.Value})
		default:
			return nil, agent.Errorf(agent.CodeMalformed, "a part of type %.40q is neither text nor a file", part.Type)
		}
	}
	return said, nil
}

// replies has the answers to interrupts, and the results of the page's tools that end the history.
func (in aguiInput) replies(t *thread) (replies []reply) {
	for _, resume := range in.Resume {
		id, digest, _ := strings.Cut(resume.InterruptID, "@")
		replies = append(replies, reply{id: id, digest: digest, payload: resume.payload})
	}
	own := map[string]bool{}
	var results []reply
	for _, m := range in.Messages {
		for _, made := range m.ToolCalls {
			own[made.ID] = t.isOwn(made.Function.Name)
		}
		switch {
		case m.Role == "tool" && own[m.ToolCallID]:
			results = append(results, reply{id: m.ToolCallID, inferred: true, payload: completion(m.Content, m.Error)})
		case m.Role == "assistant" && len(m.ToolCalls) == 0:
			results = nil // the model has read them
		}
	}
	return append(replies, results...)
}

// payload takes a bare boolean for an approval, and a bare string for an answer.
func (r aguiResume) payload(p agent.Pending) ([]byte, error) {
	var approved bool
	var said string
	switch cancelled := r.Status == "cancelled"; {
	case !cancelled && r.Status != "resolved":
		return nil, agent.Errorf(agent.CodeMalformed, `a resume's status is "resolved" or "cancelled"`)
	case cancelled && p.Kind == agent.PendingApproval:
		return json.Marshal(agent.Approval{})
	case cancelled && p.Kind == agent.PendingQuestion:
		return json.Marshal(agent.Answer{Text: "The user has declined to answer."})
	case cancelled:
		return nil, nil
	case len(r.Payload) == 0 || string(r.Payload) == "null":
		return nil, agent.Errorf(agent.CodeMalformed, "a resolved interrupt needs a payload; see its responseSchema")
	case p.Kind == agent.PendingApproval && json.Unmarshal(r.Payload, &approved) == nil:
		return json.Marshal(agent.Approval{Approved: approved})
	case p.Kind == agent.PendingQuestion && json.Unmarshal(r.Payload, &said) == nil:
		return json.Marshal(agent.Answer{Text: said})
	}
	return r.Payload, nil
}

type aguiAudience struct {
	stream          *exchange.Stream
	told            history
	threadID, runID string
	// lastText is the message to which the calls of its turn belong.
	lastText string
	lastTurn int
}

func (a *aguiAudience) send(event aguiEvent) { a.stream.Send("", plainjson.Must(event)) }

func (a *aguiAudience) beginText(turn int, id string) {
	a.lastText = id
	a.lastTurn = turn
	a.send(aguiEvent{Type: "TEXT_MESSAGE_START", MessageID: id, Role: "assistant"})
}

func (a *aguiAudience) addText(id, more string) {
	a.send(aguiEvent{Type: "TEXT_MESSAGE_CONTENT", MessageID: id, Delta: more})
}

func (a *aguiAudience) endText(id string) { a.send(aguiEvent{Type: "TEXT_MESSAGE_END", MessageID: id}) }

func (a *aguiAudience) announce(c call) {
	if a.told.announced[c.id] {
		return
	}
	start := aguiEvent{Type: "TOOL_CALL_START", ToolCallID: c.id, ToolCallName: c.tool}
	if c.turn == a.lastTurn {
		start.ParentMessageID = a.lastText
	}
	a.send(start)
	a.send(aguiEvent{Type: "TOOL_CALL_ARGS", ToolCallID: c.id, Delta: string(c.arguments)})
	a.send(aguiEvent{Type: "TOOL_CALL_END", ToolCallID: c.id})
}

func (a *aguiAudience) conclude(c call, result callResult) {
	a.send(aguiEvent{Type: "TOOL_CALL_RESULT", MessageID: c.id + ".result", ToolCallID: c.id, Role: "tool", Content: &result.text})
}

func (a *aguiAudience) finish(end ending, err error) {
	last := aguiEvent{Type: "RUN_FINISHED", ThreadID: a.threadID, RunID: a.runID, Outcome: &aguiOutcome{Type: "success"}}
	for _, p := range end.waits {
		if p.Kind != agent.PendingTool { // a call with no result is the page's to run
			last.Outcome.Type = "interrupt"
			last.Outcome.Interrupts = append(last.Outcome.Interrupts, interruptFor(p))
		}
	}
	switch failure := end.failure(err); {
	case failure != nil:
		last = aguiEvent{Type: "RUN_ERROR", Code: failure.Code, Message: failure.Reason}
	case end.canceled():
		last.Outcome.Type = "cancelled"
	case end.result != nil:
		last.Result = end.result.Output
	}
	a.send(last)
}

const (
	approvalSchema = `{"type":"object","required":["approved"],"properties":{"approved":{"type":"boolean"},"message":{"type":"string"},"arguments":{"type":"object"}}}`
	answerSchema   = `{"type":"object","required":["text"],"properties":{"text":{"type":"string"}}}`
	verdictSchema  = `{"type":"object","required":["verdict","evidence"],"properties":{"verdict":{"enum":["applied","not_applied","adopt","abandon"]},` +
		`"evidence":{"type":"string"},"effects_stopped":{"type":"boolean"},"result":{"type":"string"},"sandbox_id":{"type":"string"}}}`
)

func interruptFor(p agent.Pending) aguiInterrupt {
	interrupt := aguiInterrupt{ID: p.ID, Reason: p.Kind, Message: describeWait(p), ExpiresAt: p.Expires, Metadata: p}
	switch p.Kind {
	case agent.PendingApproval:
		interrupt.ToolCallID = p.Key
		interrupt.ResponseSchema = json.RawMessage(approvalSchema)
	case agent.PendingQuestion:
		interrupt.ResponseSchema = json.RawMessage(answerSchema)
	default:
		interrupt.ID += "@" + p.Digest // a call can be in doubt more than once
		interrupt.ResponseSchema = json.RawMessage(verdictSchema)
	}
	return interrupt
}
