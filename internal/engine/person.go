package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// maxShownBytes is the most that a person is asked to read. An approval covers only what was
// shown, so a call with longer arguments cannot be approved.
const maxShownBytes = 64 << 10

// seekApproval returns who approved exactly this call with exactly these arguments, or nobody if
// it needs no approval. The error is a denial, or a [*waiting].
//
// A call that has been put to a person is theirs to decide, even if a rule or a hook has since
// stopped asking. Only another person's grant can take it off their hands.
func (c *call) seekApproval(ctx context.Context, judged policy.Judgement) (approver string, err error) {
	digest := text.Digest(c.id + string(c.arguments))[:16]
	pending := agent.Pending{
		ID: c.id + ".approval-" + digest[:6], Kind: agent.PendingApproval, Arguments: string(c.arguments),
		Reason: judged.Reason, Pattern: judged.Pattern, Digest: digest,
	}
	if timeout := time.Duration(c.Config.ApprovalTimeout); timeout > 0 {
		pending.Expires = time.Now().Add(timeout)
	}
	q, err := c.question(ctx, pending.ID)
	allowed := judged.Permit == policy.Allow
	switch asked := q.RunKey != ""; {
	case err != nil, !asked && allowed:
		return "", err
	case asked && q.Pending.Digest != digest:
		return "", errors.New("denied: the call's arguments have changed since a person was asked about them")
	case len(c.arguments) > maxShownBytes:
		return "", errors.New("the call needs approval, and its arguments are over the 64 KiB that can be shown to a person; make it smaller")
	case !asked && c.Call.Kind == wire.KindTool:
		if err := c.screenRequest(ctx); err != nil {
			return "", err
		}
	}
	switch q, err = c.put(ctx, store.Question{Pending: pending}, allowed && len(c.record.Granted) > 0); {
	case err != nil:
		return "", err
	case q.Approval.Approved:
		return q.Approval.By, nil
	case q.Approval.Message != "":
		return "", fmt.Errorf("the call was denied, and did not run: %s", q.Approval.Message)
	}
	return "", errors.New("a person denied the call, and it did not run")
}

// askPerson returns the answer to a tool's question, or a [*waiting].
func (c *call) askPerson(ctx context.Context, key string, question tools.Question) (*tools.Reply, error) {
	q, err := c.put(ctx, store.Question{Asked: &question, Pending: agent.Pending{
		ID: key + ".question", Kind: agent.PendingQuestion, Arguments: text.Ends(c.Redact(string(c.arguments)), 8<<10),
		Reason: question.Text, Digest: text.Digest(key)[:16],
	}}, false)
	if err != nil {
		return nil, err
	}
	return &tools.Reply{Question: *q.Asked, Answer: q.Answer.Text}, nil
}

// put records a question the first time, and returns it once it has been decided. With
// granted, an approval that still waits counts as given.
func (c *call) put(ctx context.Context, fresh store.Question, granted bool) (q store.Question, err error) {
	err = c.change(ctx, func(s *state) error {
		decide := func(approved bool, word, why string) {
			q.Decided, q.Approval = time.Now(), &agent.Approval{ID: q.Pending.ID, Approved: approved, Message: why}
			s.Emit(s.run, agent.EventDecided, agent.EventData{ID: q.Pending.ID, Text: word + ": " + why})
		}
		var asked bool
		switch q, asked = s.Question(fresh.Pending.ID); {
		case !asked:
			q = fresh
			p := &q.Pending
			p.RunID, p.Tool, p.Since = s.run.ID, c.Call.Tool, time.Now()
			p.Arguments, p.Reason = c.Redact(p.Arguments), text.Ends(c.Redact(p.Reason), 8<<10)
			q.RunKey = c.key
			s.Emit(s.run, agent.EventPending, agent.EventData{Pending: p})
		case !q.Decided.IsZero():
		case expired(q.Pending):
			decide(false, "denied", "nobody approved it in time")
		case granted:
			decide(true, "approved", "a grant covers it")
		}
		s.PutQuestion(q)
		return nil
	})
	if err == nil && q.Decided.IsZero() {
		err = &waiting{q.Pending}
	}
	return q, err
}

func expired(p agent.Pending) bool { return !p.Expires.IsZero() && time.Now().After(p.Expires) }
