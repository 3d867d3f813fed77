package decide

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
)

// reply is a person's word on an approval or a question.
type reply struct {
	kind agent.PendingKind
	// what names the kind in a refusal.
	what string
	// digest is that of what they saw, if they have said.
	digest string
	about  agent.Decision
	by     string
	// vet, if set, can refuse it once the authorizer has agreed, or send it to another host.
	vet func(store.Question) error
	// apply puts it in the records, and returns it in words.
	apply func(*store.Question, *store.Run) string
}

func (d *decision) approve(ctx context.Context) error {
	var a agent.Approval
	if err := read(d, &a, &a.ID, &a.By); err != nil {
		return err
	}
	var stated struct{ Approved *bool }
	if json.Unmarshal(d.in.Payload, &stated) != nil || stated.Approved == nil {
		return agent.Errorf(agent.CodeMalformed, "approved must be true or false")
	}
	if !slices.Contains([]agent.Grant{"", agent.GrantPattern, agent.GrantAll}, a.Grant) {
		return agent.Errorf(agent.CodeMalformed, "grant is %q or %q, and not %q", agent.GrantPattern, agent.GrantAll, a.Grant)
	}
	if err := d.readEdit(&a); err != nil {
		return err
	}
	a.Message = d.redact(a.Message)
	return d.settle(ctx, reply{
		kind:   agent.PendingApproval,
		what:   "an approval",
		digest: a.Digest,
		about:  agent.Decision{Approval: &a},
		by:     a.By,
		vet:    func(q store.Question) error { return d.vetEdit(ctx, q, &a) },
		apply: func(q *store.Question, owner *store.Run) string {
			q.Approval = &a
			return strings.TrimSuffix(applyGrant(a, q.Pending, owner)+describeEdit(a)+": "+a.Message, ": ")
		},
	})
}

// applyGrant adds to a run's granted rules what an approval asks for, and says what was decided.
func applyGrant(a agent.Approval, pending agent.Pending, owner *store.Run) string {
	var rule string
	switch {
	case !a.Approved:
		return "denied"
	case a.Grant == agent.GrantAll:
		rule = "*"
	case a.Grant == agent.GrantPattern:
		rule = pending.Pattern
	}
	if rule == "" {
		return "approved"
	}
	if owner.Granters == nil {
		owner.Granters = map[string]string{}
	}
	if !slices.Contains(owner.Granted, rule) {
		owner.Granted = append(owner.Granted, rule)
		owner.Granters[rule] = a.By
	}
	return "approved, with " + rule + " for the rest of the run"
}

func (d *decision) answer(ctx context.Context) error {
	var a agent.Answer
	if err := read(d, &a, &a.ID, &a.By); err != nil {
		return err
	}
	a.Text = d.redact(a.Text)
	if strings.TrimSpace(a.Text) == "" {
		return agent.Errorf(agent.CodeMalformed, "the answer has no text")
	}
	return d.settle(ctx, reply{
		kind:  agent.PendingQuestion,
		what:  "a question",
		about: agent.Decision{Answer: &a},
		by:    a.By,
		apply: func(q *store.Question, _ *store.Run) string {
			q.Answer = &a
			return "answered: " + a.Text
		},
	})
}

// settle commits a reply. The question is checked twice: before the authorizer is asked, and again
// with the commit.
func (d *decision) settle(ctx context.Context, given reply) error {
	var seen store.Question
	err := d.desk.Store.Read(ctx, func(tx *store.Tx) (err error) {
		seen, err = d.checkQuestion(tx, given)
		return err
	})
	if err != nil {
		return err
	}
	given.about.Pending = seen.Pending
	if err := d.authorize(ctx, given.about); err != nil {
		return err
	}
	if given.vet != nil && seen.Decided.IsZero() {
		if err := given.vet(seen); err != nil || d.out.Elsewhere != "" {
			return err
		}
	}
	return d.desk.Store.Write(ctx, func(tx *store.Tx) error {
		d.out.Wake = []string{seen.Pending.RunID}
		tx.LockSessionOf(seen.RunKey)
		q, err := d.checkQuestion(tx, given)
		if err != nil || !q.Decided.IsZero() {
			return err
		}
		owner := tx.Run(q.RunKey)
		said := given.apply(&q, &owner)
		q.Decided = tx.Now()
		q.Token = d.token
		tx.PutQuestion(q)
		tx.PutRun(owner)
		tx.Emit(owner, agent.EventDecided, agent.EventData{ID: q.Pending.ID, By: given.by, Text: text.Ends(said, run.MaxEventText)})
		return nil
	})
}

// checkQuestion returns the question if the reply can settle it, or has in an earlier try of this activity.
func (d *decision) checkQuestion(tx *store.Tx, given reply) (store.Question, error) {
	id := d.out.ID
	q, known := tx.FindQuestion(id)
	if !known || q.Pending.Kind != given.kind || !d.reaches(tx, q.RunKey) {
		return q, notPending(id, given.what)
	}
	owner := tx.Run(q.RunKey)
	switch {
	case q.Token == d.token:
		return q, nil
	case !q.Decided.IsZero():
		d.out.Wake = []string{owner.ID} // if it was reset, it may wait for what has been decided
		return q, agent.Errorf(agent.CodeNotPending, "%s has been decided already", id)
	case q.Expired(tx.Now()):
		return q, agent.Errorf(agent.CodeNotPending, "the time to approve %s is over", id)
	case !owner.Live() || owner.Stopping:
		return q, agent.Errorf(agent.CodeRunClosed, "the run has ended")
	case given.digest != "" && given.digest != q.Pending.Digest:
		return q, agent.Errorf(agent.CodeStaleDigest, "the digest is not that of the pending %s; read the status again", given.kind)
	}
	return q, nil
}
