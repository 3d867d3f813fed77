package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/policy"
)

const pushInFlight = "the branch lacks the commit so far, but a push that got no answer may still land"

// pushCall is the push as permission rules see it.
func (p *plan) pushCall() policy.Call {
	type arguments struct {
		Branch string `json:"branch"`
	}
	return policy.Call{Tool: policy.PushTool, Class: agent.ClassEffect, Arguments: mustJSON(arguments{p.git().Push})}
}

// planPush refuses a run whose push is denied, before it pays for work that it could not deliver.
func (r *run) planPush() error {
	p := r.plan
	if p.git() == nil || p.git().Push == "" {
		return nil
	}
	rules := r.rules()
	judged := policy.Authorize(policy.Authority{Tools: []string{policy.PushTool}, Rules: rules}, p.pushCall())
	if judged.Permit == policy.Deny {
		return invalid("workspace.git.push: %s", judged.Reason)
	}
	guards := slices.Concat(rules.Ask, rules.Deny)
	i := slices.IndexFunc(guards, func(rule string) bool { return strings.Contains(rule, "(git push") })
	if judged.Permit == policy.Allow && i >= 0 {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the rule %.200q binds commands, and not the push of workspace.git; rules call that git_push", guards[i]))
	}
	return nil
}

// push commits the patch that the checks passed. The commit is the same on every attempt, and a
// push never forces, so a push still in flight can at most do what the next one does.
func (r *run) push() tools.Tool {
	return tools.Tool{
		Spec:    tools.Spec{Class: agent.ClassEffect, Timeout: 10 * time.Minute},
		Prepare: r.preparePush,
		Probe:   r.findPush,
	}
}

func (r *run) preparePush(ctx context.Context, call tools.Call) (tools.Action, error) {
	again, err := store.Get(ctx, r.Store, func(tx *store.Tx) bool {
		_, claimed := tx.Effect(call.Key)
		return claimed
	})
	if err != nil {
		return tools.Action{}, err
	}
	repo, commit, err := r.commit(ctx)
	do := func(ctx context.Context) (tools.Result, error) {
		return tools.Result{Text: commit}, pushCommit(ctx, repo, commit, r.plan.git().Push, again)
	}
	return tools.Action{Intent: mustJSON(commit), Do: do}, err
}

// pushCommit pushes once. again means that an earlier push of the commit got no answer.
func pushCommit(ctx context.Context, repo *gitrepo.Repo, commit, branch string, again bool) error {
	failure := repo.Push(ctx, commit, branch)
	crashpoint.At("mid-act")
	if failure == nil {
		return nil
	}
	// The reply may have been lost, or a dead worker's push have won the race.
	pushed, err := repo.Has(ctx, commit, branch)
	if pushed {
		return nil
	}
	ruledOut := err == nil && errors.Is(failure, gitrepo.ErrDiverged)
	if again && !ruledOut {
		// That this push was refused says nothing of the earlier one, so the refusal is not wrapped.
		return errors.New(failure.Error() + "; " + pushInFlight)
	}
	return failure
}

// findPush is the push's probe. A branch that lacks the commit proves nothing, since the remote
// may yet apply what it was sent. It only makes it worth pushing again, if the run will.
func (r *run) findPush(ctx context.Context, call tools.Call, intent json.RawMessage) (tools.Finding, error) {
	var commit string
	if err := json.Unmarshal(intent, &commit); err != nil {
		return tools.Finding{}, err
	}
	repo, err := r.repository(ctx)
	if err != nil {
		return tools.Finding{}, err
	}
	pushed, err := repo.Has(ctx, commit, r.plan.git().Push)
	if err != nil {
		return tools.Finding{}, err
	}
	if pushed {
		return tools.Finding{Applied: true, Result: tools.Result{Text: commit}}, nil
	}
	record, _, err := r.record(ctx)
	if err != nil {
		return tools.Finding{}, err
	}
	if record.Live() && !record.Stopping && call.Attempt < policy.MaxAttempts {
		return tools.Finding{Resumable: true, Note: pushInFlight}, nil
	}
	return tools.Finding{Note: pushInFlight}, nil
}

func (r *run) commit(ctx context.Context) (*gitrepo.Repo, string, error) {
	record, session, err := r.record(ctx)
	if err != nil {
		return nil, "", err
	}
	patch, err := r.loadArtifact(ctx, session.ID, record.Patch)
	if err != nil {
		return nil, "", err
	}
	repo, err := r.repository(ctx)
	if err != nil {
		return nil, "", err
	}
	parent, err := r.lastPushed(ctx, r.plan.git().Push)
	if err != nil {
		return nil, "", err
	}
	message := text.Line(r.Redact(r.plan.Request.Prompt), 72) + "\n\nReckon-Run: " + text.Line(record.ID, 200)
	commit, err := repo.Commit(ctx, gitrepo.Change{Base: session.Base, Patch: patch, Parent: parent, Message: message, When: record.Started})
	return repo, commit, err
}
