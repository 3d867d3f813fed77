package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// deliver takes a message to its context. One that names a task which needs input is a reply to that.
func (h tasks) deliver(ctx context.Context, m *a2a.Message) (*thread, place, error) {
	if m == nil || m.ID == "" {
		return nil, place{}, agent.Errorf(agent.CodeMalformed, "the request needs a message with a messageId")
	}
	said, data := readParts(m)
	if m.TaskID == "" {
		// A repeat of a context's first message must find the same one.
		t, err := newThread(h.x, cmp.Or(m.ContextID, text.Digest(m.ID)[:32]), nil)
		if err != nil {
			return nil, place{}, err
		}
		at, err := t.begin(ctx, nil, said.with(data))
		return t, at, err
	}
	t, status, err := h.find(ctx, m.TaskID)
	if err != nil {
		return nil, place{}, err
	}
	given, err := t.replyIn(ctx, status.RunID, m.ID, said.text, data)
	if err != nil {
		return nil, place{}, err
	}
	if given != nil {
		at, err := t.begin(ctx, []reply{*given}, nil)
		return t, at, err
	}
	if status.Result != nil {
		return nil, place{}, a2a.NewError(a2a.ErrUnsupportedOperation, "the task has ended; send the message with only its contextId")
	}
	at, err := t.begin(ctx, nil, said.with(data))
	return t, at, err
}

// readParts returns a message's text and files, and the last of its data.
func readParts(m *a2a.Message) (said *message, data json.RawMessage) {
	said = &message{id: m.ID}
	for _, part := range m.Parts {
		if part == nil {
			continue
		}
		switch content := part.Content.(type) {
		case a2a.Text:
			said.addText(string(content))
		case a2a.Raw:
			said.files = append(said.files, agent.Attachment{Name: part.Filename, URL: media.DataURL(part.MediaType, content)})
		case a2a.URL:
			said.files = append(said.files, agent.Attachment{Name: part.Filename, URL: string(content)})
		default:
			said = said.with(data)
			data = plainjson.Must(part.Data())
		}
	}
	return said, data
}

func (m *message) with(data json.RawMessage) *message {
	if data != nil {
		m.addText(string(data))
	}
	return m
}

// replyIn reads a message as a reply to what a run waits for. It returns nil if that is nothing.
func (t *thread) replyIn(ctx context.Context, runID, messageID, said string, data json.RawMessage) (*reply, error) {
	view, refused, err := t.x.View(ctx, wire.RunName{ID: runID})
	if err != nil || refused != nil {
		return nil, err
	}
	var named struct{ ID, Digest string }
	_ = json.Unmarshal(data, &named) // other data names nothing
	given := &reply{id: named.ID, digest: named.Digest, payload: func(p agent.Pending) ([]byte, error) { return payloadFrom(p, said, data) }}
	if given.id != "" {
		return given, nil
	}
	waits, err := view.Waiting(ctx)
	if err != nil {
		return nil, err
	}
	const several = "several"
	waits = t.forCaller(waits)
	if len(waits) == 1 {
		given.id = waits[0].ID
	} else if len(waits) > 1 {
		given.id = several
	}
	given.id, err = view.BindReply(ctx, messageID, given.id)
	switch {
	case err != nil || given.id == "":
		return nil, err
	case given.id == several:
		return nil, agent.Errorf(agent.CodeMalformed, "several things are pending; reply to each in a new message, with a data part that has its id")
	}
	return given, nil
}

// payloadFrom takes data as the signal's payload. Text can answer, give a result, or say yes or no.
func payloadFrom(p agent.Pending, said string, data json.RawMessage) ([]byte, error) {
	word := strings.ToLower(strings.Trim(said, " .!\r\n\t"))
	switch {
	case data != nil:
		return data, nil
	case p.Kind == agent.PendingQuestion:
		return json.Marshal(agent.Answer{Text: said})
	case p.Kind == agent.PendingTool:
		return completion(plainjson.Must(said), "")(p)
	case p.Kind != agent.PendingApproval:
		return nil, agent.Errorf(agent.CodeMalformed, "reply with a data part that has digest, verdict, evidence and effects_stopped")
	case slices.Contains([]string{"yes", "approve", "approved"}, word):
		return json.Marshal(agent.Approval{Approved: true})
	case slices.Contains([]string{"no", "deny", "denied"}, word):
		return json.Marshal(agent.Approval{})
	}
	return nil, agent.Errorf(agent.CodeMalformed, `reply "yes" or "no", or with the data part {"approved": true}`)
}
