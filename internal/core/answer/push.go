package answer

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/policy"
)

const pushInFlight = "the branch lacks the commit so far, but a push that got no answer may still land"

// pushes reports whether a run's changes are to be pushed.
func pushes(p *plan.Plan, record store.Run) bool { return p.PushBranch() != "" && !record.Planning }

// pushChore commits the patch that the checks passed. The commit is the same on every attempt, and a
// push never forces, so a push still in flight can at most do what the next one does.
func pushChore(repositories *site.Repositories) catalog.Chore {
	return catalog.Chore{
		Kind: wire.KindPush,
		Tool: func(r *run.Run, _ wire.Call) tools.Tool {
			p := pusher{run: r, repositories: repositories}
			return tools.Tool{Spec: tools.Spec{Class: agent.ClassEffect, Timeout: 10 * time.Minute}, Prepare: p.prepare, Probe: p.probe}
		},
		Arguments: catalog.GitArguments,
		RuledAs:   func(p *plan.Plan, _ json.RawMessage) policy.Call { return p.PushCall() },
		Failure:   agent.CodePushFailed,
	}
}

type pusher struct {
	run          *run.Run
	repositories *site.Repositories
}

func (p pusher) prepare(ctx context.Context, call tools.Call) (tools.Action, error) {
	again, err := store.Get(ctx, p.run.Store, func(tx *store.Tx) bool {
		_, claimed := tx.FindEffect(call.Key)
		return claimed
	})
	if err != nil {
		return tools.Action{}, err
	}
	repo, err := p.repositories.Open(ctx, p.run.Plan)
	if err != nil {
		return tools.Action{}, err
	}
	commit, err := p.commit(ctx, repo)
	do := func(ctx context.Context) (tools.Result, error) {
		return tools.Result{Text: commit}, pushCommit(ctx, repo, commit, p.run.Plan.PushBranch(), again)
	}
	return tools.Action{Intent: plainjson.Must(commit), Do: do}, err
}

func (p pusher) commit(ctx context.Context, repo *gitrepo.Repo) (string, error) {
	r := p.run
	record, err := r.Record(ctx)
	if err != nil {
		return "", err
	}
	session, err := r.Session(ctx)
	if err != nil {
		return "", err
	}
	patch, err := r.Artifact(ctx, record.Patch)
	if err != nil {
		return "", err
	}
	parent, err := r.LastPushed(ctx, r.Plan.PushBranch())
	if err != nil {
		return "", err
	}
	message := text.Line(r.Redact(r.Plan.Request.Prompt), 72) + "\n\nReckon-Run: " + text.Line(record.ID, 200)
	return repo.Commit(ctx, gitrepo.Change{Base: session.Base, Patch: patch, Parent: parent, Message: message, When: record.Started})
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

// probe looks at the branch. One that lacks the commit proves nothing, since the remote may yet
// apply what it was sent. It only makes it worth pushing again, if the run will.
func (p pusher) probe(ctx context.Context, call tools.Call, intent json.RawMessage) (tools.Finding, error) {
	var commit string
	if err := json.Unmarshal(intent, &commit); err != nil {
		return tools.Finding{}, err
	}
	repo, err := p.repositories.Open(ctx, p.run.Plan)
	if err != nil {
		return tools.Finding{}, err
	}
	pushed, err := repo.Has(ctx, commit, p.run.Plan.PushBranch())
	if err != nil {
		return tools.Finding{}, err
	}
	if pushed {
		return tools.Finding{Applied: true, Result: tools.Result{Text: commit}}, nil
	}
	resumable, err := p.run.WillTryAgain(ctx, call.Attempt)
	return tools.Finding{Resumable: resumable, Note: pushInFlight}, err
}

func (v *review) pushID() string { return wire.Call{Step: v.step, Kind: wire.KindPush}.ID(v.run.Key) }

// recordPush puts the commit in the result.
func (v *review) recordPush(ctx context.Context) ([]wire.Call, error) {
	branch := v.run.Plan.PushBranch()
	if branch == "" {
		return nil, nil
	}
	return nil, v.run.Change(ctx, func(s *run.State) error {
		push, made := s.Tx.FindEffect(v.pushID())
		if !made {
			return nil
		}
		s.Run.Result.Git.Branch = branch
		return json.Unmarshal(push.Intent, &s.Run.Result.Git.Head)
	})
}
