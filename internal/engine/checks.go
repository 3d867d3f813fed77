package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// checkRun is one execution of a check.
type checkRun struct {
	check, pass int
	before      fingerprint
	result      tools.Result
}

// passed asks for an exit status, which a person's word that a lost check ran is not.
func (c checkRun) passed() bool {
	return !c.result.Failed && c.result.ExitStatus != nil && *c.result.ExitStatus == 0
}

// checkRuns are in the order in which they were made.
type checkRuns []checkRun

// last returns a check's latest execution. One that never ran has not passed.
func (runs checkRuns) last(check int) checkRun {
	for _, run := range slices.Backward(runs) {
		if run.check == check {
			return run
		}
	}
	return checkRun{check: check}
}

func (runs checkRuns) stale(now fingerprint) []int {
	var facts []policy.CheckRun
	for _, run := range runs {
		facts = append(facts, policy.CheckRun{Check: run.check, Before: run.before.files(), Wrote: len(run.result.Changed) > 0})
	}
	return policy.StaleChecks(facts, now.files())
}

// reports returns the files that the checks rewrite, if they wrote just the same ones in each of
// their last three rounds. Such checks can never begin on the final files. They have passed on
// one version of those after another, which is all that can be had. That holds only where each file
// has one writer: with two, the checks between them may never see what the second leaves.
func (runs checkRuns) reports() []string {
	last := runs[len(runs)-1].pass
	written := runs.writtenIn(last)
	contested := len(slices.Compact(slices.Clone(written))) < len(written)
	if contested || !slices.Equal(written, runs.writtenIn(last-1)) || !slices.Equal(written, runs.writtenIn(last-2)) {
		return nil
	}
	return written
}

// writtenIn lists a path once for each check that wrote it.
func (runs checkRuns) writtenIn(pass int) (paths []string) {
	for _, run := range runs {
		if run.pass == pass {
			paths = append(paths, run.result.Changed...)
		}
	}
	slices.Sort(paths)
	return paths
}

func (v *review) warnOfReports(ctx context.Context, reports []string) error {
	return v.change(ctx, func(s *state) error {
		s.warn(fmt.Sprintf("the checks passed %d times, but rewrite these files each time, and so have not seen their final text; put them in .gitignore: %s",
			policy.MaxCheckPasses, listed(reports, 20)))
		return nil
	})
}

func (v *review) checkCall(pass, check int) wire.Call {
	checks := v.plan.Request.Checks
	return v.choreCall(v.step, wire.KindCheck, pass*len(checks)+check, checks[check].Command)
}

func (v *review) runChecks(context.Context) (calls []wire.Call, _ error) {
	for check := range v.plan.Request.Checks {
		calls = append(calls, v.checkCall(0, check))
	}
	return calls, nil
}

func (v *review) checkRuns(ctx context.Context) (checkRuns, error) {
	return store.Get(ctx, v.Store, func(tx *store.Tx) (runs checkRuns) {
		for pass := range policy.MaxCheckPasses {
			for check := range v.plan.Request.Checks {
				id := v.checkCall(pass, check).ID(v.key)
				if result := tx.Call(id).Result; result != nil {
					claimed, _ := tx.Effect(id)
					runs = append(runs, checkRun{check, pass, readCheckIntent(claimed.Intent).Before, *result})
				}
			}
		}
		return runs
	})
}

// judgeChecks asks for the checks that passed on other files to be run again. Once none is left
// it records a receipt for each check, and sends the failures back to the model.
func (v *review) judgeChecks(ctx context.Context) ([]wire.Call, error) {
	if len(v.plan.Request.Checks) == 0 || v.published {
		return nil, nil
	}
	runs, err := v.checkRuns(ctx)
	if err != nil {
		return nil, err
	}
	if failures := v.checkFailures(runs); failures != "" {
		return nil, v.recordChecks(ctx, runs, nil, failures+"Your background jobs, if any, were stopped first.")
	}
	now, err := v.fingerprint(ctx, v.site.files)
	if err != nil {
		return nil, err
	}
	stale := runs.stale(now)
	if len(stale) == 0 {
		v.checked = &now
		return nil, v.recordChecks(ctx, runs, nil, "")
	}
	pass := runs[len(runs)-1].pass + 1
	if reports := runs.reports(); pass == policy.MaxCheckPasses && len(reports) > 0 {
		v.checked = &now
		return nil, errors.Join(v.warnOfReports(ctx, reports), v.recordChecks(ctx, runs, nil, ""))
	}
	if pass == policy.MaxCheckPasses {
		return nil, v.recordChecks(ctx, runs, stale, v.unsettled(runs, stale))
	}
	var calls []wire.Call
	for _, check := range stale {
		calls = append(calls, v.checkCall(pass, check))
	}
	return calls, nil
}

func (v *review) checkFailures(runs checkRuns) (failures string) {
	for i, check := range v.plan.Request.Checks {
		if run := runs.last(i); !run.passed() {
			failures += fmt.Sprintf("The check %q (%s) did not pass:\n%s\n", check.Name, check.Command, text.Ends(run.result.Text, 8<<10))
		}
	}
	return failures
}

// unsettled says why checks that keep exiting with 0 do not count.
func (v *review) unsettled(runs checkRuns, stale []int) string {
	var names, changed []string
	for _, check := range stale {
		names = append(names, fmt.Sprintf("%q", v.plan.Request.Checks[check].Name))
	}
	for check := range v.plan.Request.Checks {
		changed = append(changed, runs.last(check).result.Changed...)
	}
	slices.Sort(changed)
	return fmt.Sprintf("The files keep changing, so after %d rounds these checks have not passed on them as they are now: %s. "+
		"The checks last wrote: %s. If those files are only by-products, add them to .gitignore.",
		policy.MaxCheckPasses, strings.Join(names, ", "), cmp.Or(listed(slices.Compact(changed), 20), "nothing that is known"))
}

// recordChecks stores the receipts, and returns the complaint, if there is one, as an objection.
func (v *review) recordChecks(ctx context.Context, runs checkRuns, stale []int, complaint string) error {
	err := v.change(ctx, func(s *state) error {
		s.run.Result.Checks = nil
		for i, check := range v.plan.Request.Checks {
			run := runs.last(i)
			s.run.Result.Checks = append(s.run.Result.Checks, agent.CheckReceipt{
				Name: check.Name, Command: check.Command, WorkspaceDigest: run.before.Digest,
				Passed: run.passed() && !slices.Contains(stale, i), ExitStatus: *cmp.Or(run.result.ExitStatus, new(-1)),
				Artifact: s.PutArtifact(s.session.ID, []byte(run.result.Text)),
			})
		}
		return nil
	})
	if err == nil && complaint != "" {
		return &objection{objectionChecks, complaint, agent.CodeChecksFailed}
	}
	return err
}

// confirmChecked objects unless the targets and the patch that have been recorded, which are what
// the run hands over, are those on which the checks passed.
func (v *review) confirmChecked(ctx context.Context) error {
	if v.checked == nil {
		return nil
	}
	record, _, err := v.run.record(ctx)
	if err != nil {
		return err
	}
	same := digestOfTargets(record.Result.Files) == v.checked.Targets
	if v.plan.pushes(record) {
		patch, err := v.loadArtifact(ctx, v.plan.Session, record.Patch)
		if err != nil {
			return err
		}
		same = same && text.Digest(patch) == v.checked.Patch
	}
	if same {
		return nil
	}
	return &objection{objectionChecks, "Something changed the files right after the checks had passed. Look at them, and answer again.", agent.CodeChecksFailed}
}
