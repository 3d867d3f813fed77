package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// maxShownBytes is the most that a person is asked to read. An approval covers only what was
// shown, so a call with longer arguments cannot be approved.
const maxShownBytes = 64 << 10

// seekApproval returns the approval of exactly this call with exactly these arguments, or zero if
// it needs none. The error is a denial, or a [*waiting].
//
// A call that has been put to a person is theirs to decide, even if a rule or a hook has since
// stopped asking. Only another person's grant can take it off their hands.
func (a *attempt) seekApproval(ctx context.Context, judged policy.Judgement) (store.Question, error) {
	pending := a.approvalFor(judged)
	q, asked, err := a.findQuestion(ctx, pending.ID)
	allowed := judged.Permit == policy.Allow
	switch {
	case err != nil, !asked && allowed:
		return q, err
	case asked && q.Pending.Digest != pending.Digest:
		return q, errors.New("denied: the call's arguments have changed since a person was asked about them")
	case len(a.arguments) > maxShownBytes:
		return q, errors.New("the call needs approval, and its arguments are over the 64 KiB that can be shown to a person; make it smaller")
	case !asked && a.call.Kind == wire.KindTool:
		if err := a.screenRequest(ctx); err != nil {
			return q, err
		}
	}
	granted := allowed && len(a.record.Granted) > 0
	fresh := store.Question{Pending: pending}
	if a.call.Kind == wire.KindTool {
		fresh.Call = &a.call
		fresh.Redacted = a.run.Redact(pending.Arguments) != pending.Arguments
	}
	q, err = a.put(ctx, fresh, granted)
	a.verdict = q.Approval
	switch {
	case err != nil:
		return q, err
	case q.Approval.Approved:
		return q, nil
	case q.Approval.Message != "":
		return q, fmt.Errorf("the call was denied, and did not run: %s", q.Approval.Message)
	}
	return q, errors.New("a person denied the call, and it did not run")
}

func (a *attempt) approvalFor(judged policy.Judgement) agent.Pending {
	digest := text.Digest(a.id + string(a.arguments))[:16]
	pending := agent.Pending{
		ID:        a.id + ".approval-" + digest[:6],
		Kind:      agent.PendingApproval,
		Arguments: string(a.arguments),
		Reason:    judged.Reason,
		Pattern:   judged.Pattern,
		Digest:    digest,
		Key:       a.id,
	}
	if timeout := time.Duration(a.dispatcher.Config.ApprovalTimeout); timeout > 0 {
		pending.Expires = a.run.Store.Now().Add(timeout)
	}
	return pending
}

func questionID(key string) string { return key + ".question" }

// askPerson returns the answer to a tool's question, or a [*waiting].
func (a *attempt) askPerson(ctx context.Context, key string, question tools.Question) (*tools.Reply, error) {
	pending := agent.Pending{
		ID:        questionID(key),
		Kind:      agent.PendingQuestion,
		Arguments: text.Ends(a.run.Redact(string(a.arguments)), 8<<10),
		Reason:    question.Text,
		Digest:    text.Digest(key)[:16],
	}
	q, err := a.put(ctx, store.Question{Asked: &question, Pending: pending}, false)
	if err != nil {
		return nil, err
	}
	return &tools.Reply{Question: *q.Asked, Answer: q.Answer.Text}, nil
}

func (a *attempt) findQuestion(ctx context.Context, id string) (q store.Question, asked bool, err error) {
	err = a.run.Store.Peek(ctx, func(tx *store.Tx) { q, asked = tx.FindQuestion(id) })
	return q, asked, err
}

// put records a question the first time, and returns it once it has been decided. With
// granted, an approval that still waits counts as given.
func (a *attempt) put(ctx context.Context, fresh store.Question, granted bool) (q store.Question, err error) {
	err = a.run.Update(ctx, func(s *run.State) {
		var asked bool
		q, asked = s.Tx.FindQuestion(fresh.Pending.ID)
		switch {
		case !asked:
			q = a.announce(s, fresh)
		case !q.Decided.IsZero():
		case q.Expired(s.Tx.Now()):
			decideUnasked(s, &q, false, "nobody approved it in time")
		case granted:
			decideUnasked(s, &q, true, "a grant covers it")
		}
		s.Tx.PutQuestion(q)
	})
	if err == nil && q.Decided.IsZero() {
		return q, &waiting{q.Pending}
	}
	return q, err
}

func (a *attempt) announce(s *run.State, q store.Question) store.Question {
	q.RunKey = s.Run.Key
	q.Pending.RunID = s.Run.ID
	q.Pending.Tool = a.call.Tool
	q.Pending.Since = s.Tx.Now()
	q.Pending.Arguments = a.run.Redact(q.Pending.Arguments)
	q.Pending.Reason = text.Ends(a.run.Redact(q.Pending.Reason), 8<<10)
	s.Tx.Emit(s.Run, agent.EventPending, a.withArguments(agent.EventData{Pending: &q.Pending}))
	return q
}

// decideUnasked settles an approval that no person has.
func decideUnasked(s *run.State, q *store.Question, approved bool, why string) {
	q.Decided = s.Tx.Now()
	q.Approval = &agent.Approval{ID: q.Pending.ID, Approved: approved, Message: why}
	word := "denied"
	if approved {
		word = "approved"
	}
	s.Tx.Emit(s.Run, agent.EventDecided, agent.EventData{ID: q.Pending.ID, Text: word + ": " + why})
}
