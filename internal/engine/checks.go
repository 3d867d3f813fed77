package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// checkCalls returns the calls of one pass over the checks.
func (v *review) checkCalls(pass int) (calls []wire.Call) {
	checks := v.plan.Request.Checks
	for i, check := range checks {
		calls = append(calls, v.choreCall(v.step, wire.KindCheck, pass*len(checks)+i, check.Command))
	}
	return calls
}

func (v *review) runChecks(context.Context) ([]wire.Call, error) { return v.checkCalls(0), nil }

// rerunStaleChecks runs again, once, the checks that passed before a later one changed files.
func (v *review) rerunStaleChecks(ctx context.Context) ([]wire.Call, error) {
	if len(v.plan.Request.Checks) < 2 {
		return nil, nil
	}
	results, err := v.results(ctx, v.checkCalls(0))
	stale := 0
	for i, result := range results {
		if result.Failed {
			return nil, err
		} else if len(result.Changed) > 0 {
			stale = i
		}
	}
	return v.checkCalls(1)[:stale], err
}

// judgeChecks records a receipt for each check, and sends the failures back to the model.
func (v *review) judgeChecks(ctx context.Context) ([]wire.Call, error) {
	checks := v.plan.Request.Checks
	if len(checks) == 0 {
		return nil, nil
	}
	results, err := v.results(ctx, slices.Concat(v.checkCalls(0), v.checkCalls(1)))
	if err != nil {
		return nil, err
	}
	// A workspace that is too large to digest leaves the receipts without one.
	digest, _ := v.checkpoint(ctx)
	if v.site.remote != nil {
		digest, _ = v.site.remote.Digest(ctx)
	}
	var failures string
	err = v.change(ctx, func(s *state) error {
		s.run.Result.Checks = nil
		for i, check := range checks {
			result := *cmp.Or(results[len(checks)+i], results[i], &tools.Result{Failed: true})
			receipt := agent.CheckReceipt{
				Name: check.Name, Command: check.Command, Passed: !result.Failed, ExitStatus: *cmp.Or(result.ExitStatus, new(-1)),
				Artifact: s.PutArtifact(s.session.ID, []byte(result.Text)), WorkspaceDigest: digest,
			}
			// A person's word that a lost check ran is not an exit status.
			if receipt.Passed = receipt.Passed && receipt.ExitStatus == 0; !receipt.Passed {
				failures += fmt.Sprintf("The check %q (%s) did not pass:\n%s\n", check.Name, check.Command, text.Ends(result.Text, 8<<10))
			}
			s.run.Result.Checks = append(s.run.Result.Checks, receipt)
		}
		return nil
	})
	if err == nil && failures != "" {
		err = &objection{objectionChecks, failures + "Your background jobs, if any, were stopped first.", agent.CodeChecksFailed}
	}
	return nil, err
}
