package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
)

func (d *decision) approve(ctx context.Context) error {
	var a agent.Approval
	if err := read(d, &a, &a.ID); err != nil {
		return err
	}
	var stated struct{ Approved *bool }
	if _ = json.Unmarshal(d.Payload, &stated); stated.Approved == nil {
		return agent.Errorf(agent.CodeMalformed, "approved must be true or false")
	}
	if !slices.Contains([]agent.Grant{"", agent.GrantPattern, agent.GrantAll}, a.Grant) {
		return agent.Errorf(agent.CodeMalformed, "grant is %q or %q, and not %q", agent.GrantPattern, agent.GrantAll, a.Grant)
	}
	a.Message = d.Redact(a.Message)
	return d.settleQuestion(ctx, agent.PendingApproval, a.Digest, agent.Decision{Approval: &a}, func(q *store.Question, run *store.Run) (by, what string) {
		q.Approval, what = &a, "denied"
		if a.Approved {
			what = "approved"
			if rule := map[agent.Grant]string{agent.GrantPattern: q.Pending.Pattern, agent.GrantAll: "*"}[a.Grant]; rule != "" {
				run.Granted, what = append(run.Granted, rule), "approved, with "+rule+" for the rest of the run"
			}
		}
		return a.By, strings.TrimSuffix(what+": "+a.Message, ": ")
	})
}

func (d *decision) answer(ctx context.Context) error {
	var a agent.Answer
	if err := read(d, &a, &a.ID); err != nil {
		return err
	}
	if a.Text = d.Redact(a.Text); strings.TrimSpace(a.Text) == "" {
		return agent.Errorf(agent.CodeMalformed, "the answer has no text")
	}
	return d.settleQuestion(ctx, agent.PendingQuestion, "", agent.Decision{Answer: &a}, func(q *store.Question, _ *store.Run) (by, what string) {
		q.Answer = &a
		return a.By, "answered: " + a.Text
	})
}

// settleQuestion commits a decision on an approval or a question. settle applies it, and says
// who decided what.
func (d *decision) settleQuestion(ctx context.Context, kind agent.PendingKind, digest string, about agent.Decision, settle func(*store.Question, *store.Run) (by, what string)) error {
	var q store.Question
	check := func(tx *store.Tx) error {
		var known bool
		q, known = tx.Question(d.out.ID)
		switch run, _ := tx.Run(q.RunKey); {
		case !known || q.Pending.Kind != kind || !d.reaches(tx, q.RunKey):
			return notPending(d.out.ID, map[agent.PendingKind]string{agent.PendingApproval: "an approval", agent.PendingQuestion: "a question"}[kind])
		case q.Token == d.task.Token:
			return nil
		case !q.Decided.IsZero():
			d.out.Wake = []string{run.ID} // if it was reset, it may wait for what has been decided
			return agent.Errorf(agent.CodeNotPending, "%s has been decided already", d.out.ID)
		case expired(q.Pending):
			return agent.Errorf(agent.CodeNotPending, "the time to approve %s is over", d.out.ID)
		case !run.Live() || run.Stopping:
			return agent.Errorf(agent.CodeRunClosed, "the run has ended")
		case cmp.Or(digest, q.Pending.Digest) != q.Pending.Digest:
			return agent.Errorf(agent.CodeStaleDigest, "the digest is not that of the pending %s; read the status again", kind)
		}
		return nil
	}
	if err := d.Store.Read(ctx, check); err != nil {
		return err
	}
	about.Pending = q.Pending
	if err := d.authorize(ctx, about); err != nil {
		return err
	}
	return d.Store.Write(ctx, func(tx *store.Tx) error {
		run, _ := tx.LockRun(q.RunKey)
		d.out.Wake = []string{run.ID}
		if err := check(tx); err != nil || !q.Decided.IsZero() {
			return err
		}
		by, what := settle(&q, &run)
		q.Decided, q.Token = time.Now(), d.task.Token
		tx.PutQuestion(q)
		tx.PutRun(run)
		tx.Emit(run, agent.EventDecided, agent.EventData{ID: q.Pending.ID, By: by, Text: text.Ends(what, maxEventText)})
		return nil
	})
}
