package answer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
)

// checkChore runs one of the request's checks.
func checkChore() catalog.Chore {
	return catalog.Chore{
		Kind:   wire.KindCheck,
		Traits: tools.Traits{Command: true},
		Tool:   checkTool,
		Arguments: func(p *plan.Plan, call wire.Call, _ store.Run) json.RawMessage {
			checks := p.Request.Checks
			return catalog.CommandArguments(checks[call.Index%len(checks)].Command)
		},
		RuledAs: catalog.RuledLike("run_command"),
	}
}

func (v *review) checkCall(pass, check int) wire.Call {
	checks := v.run.Plan.Request.Checks
	return v.choreCall(wire.KindCheck, pass*len(checks)+check, checks[check].Command)
}

func (v *review) runChecks(context.Context) ([]wire.Call, error) {
	var calls []wire.Call
	for check := range v.run.Plan.Request.Checks {
		calls = append(calls, v.checkCall(0, check))
	}
	return calls, nil
}

func (v *review) loadCheckRuns(ctx context.Context) (checkRuns, error) {
	return store.Get(ctx, v.run.Store, func(tx *store.Tx) (runs checkRuns) {
		for pass := range policy.MaxCheckPasses {
			for check := range v.run.Plan.Request.Checks {
				id := v.checkCall(pass, check).ID(v.run.Key)
				result := tx.Call(id).Result
				if result == nil {
					continue
				}
				one := checkRun{check: check, pass: pass, result: *result}
				if e, claimed := tx.FindEffect(id); claimed {
					one.before = readCheckIntent(e.Intent).Before
				}
				runs = append(runs, one)
			}
		}
		return runs
	})
}

// judgeChecks asks for the checks that passed on other files to be run again. Once none is left
// it records a receipt for each check, and sends the failures back to the model.
func (v *review) judgeChecks(ctx context.Context) ([]wire.Call, error) {
	if len(v.run.Plan.Request.Checks) == 0 || v.published {
		return nil, nil
	}
	runs, err := v.loadCheckRuns(ctx)
	if err != nil {
		return nil, err
	}
	failures, err := v.checkFailures(ctx, runs)
	if err != nil {
		return nil, err
	}
	if failures != "" {
		return nil, v.recordChecks(ctx, runs, nil, failures+"Your background jobs, if any, were stopped first.")
	}
	now, err := takeFingerprint(ctx, v.run, v.site)
	if err != nil {
		return nil, err
	}
	stale := runs.stale(now)
	if len(stale) == 0 {
		v.checked = &now
		return nil, v.recordChecks(ctx, runs, nil, "")
	}
	if pass := runs[len(runs)-1].pass + 1; pass < policy.MaxCheckPasses {
		var calls []wire.Call
		for _, check := range stale {
			calls = append(calls, v.checkCall(pass, check))
		}
		return calls, nil
	}
	if reports := runs.reports(); len(reports) > 0 {
		v.checked = &now
		return nil, errors.Join(v.warnOfReports(ctx, reports), v.recordChecks(ctx, runs, nil, ""))
	}
	return nil, v.recordChecks(ctx, runs, stale, v.unsettled(runs, stale))
}

func (v *review) warnOfReports(ctx context.Context, reports []string) error {
	warning := fmt.Sprintf("the checks passed %d times, but rewrite these files each time, and so have not seen their final text; put them in .gitignore: %s",
		policy.MaxCheckPasses, text.Listed(reports, 20))
	return v.run.Update(ctx, func(s *run.State) { s.Warn(warning) })
}

func (v *review) checkFailures(ctx context.Context, runs checkRuns) (string, error) {
	var failures strings.Builder
	for i, check := range v.run.Plan.Request.Checks {
		one := runs.last(i)
		if one.passed() {
			continue
		}
		output, err := v.showOutput(ctx, one.result)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&failures, "The check %q (%s) did not pass:\n%s\n", check.Name, check.Command, output)
	}
	return failures.String(), nil
}

// showOutput shows less of a check's output to a model that can read the rest.
func (v *review) showOutput(ctx context.Context, result tools.Result) (string, error) {
	const most = 8 << 10
	output, err := v.run.UncutText(ctx, result)
	if err != nil {
		return "", err
	}
	if len(output) <= most || !v.run.Plan.Offers(plan.ReadArtifact) {
		return text.Ends(output, job.MaxOutput), nil
	}
	id, err := v.run.PutArtifact(ctx, []byte(output))
	return fmt.Sprintf("%s\n[Read the middle with read_artifact, id %s.]", text.Ends(output, most), id), err
}

// unsettled says why checks that keep exiting with 0 do not count.
func (v *review) unsettled(runs checkRuns, stale []int) string {
	var names, changed []string
	for _, check := range stale {
		names = append(names, fmt.Sprintf("%q", v.run.Plan.Request.Checks[check].Name))
	}
	for check := range v.run.Plan.Request.Checks {
		changed = append(changed, runs.last(check).result.Changed...)
	}
	slices.Sort(changed)
	return fmt.Sprintf("The files keep changing, so after %d rounds these checks have not passed on them as they are now: %s. "+
		"The checks last wrote: %s. If those files are only by-products, add them to .gitignore.",
		policy.MaxCheckPasses, strings.Join(names, ", "), cmp.Or(text.Listed(slices.Compact(changed), 20), "nothing that is known"))
}

// recordChecks stores the receipts, and returns the complaint, if there is one, as an objection.
func (v *review) recordChecks(ctx context.Context, runs checkRuns, stale []int, complaint string) error {
	err := v.run.Update(ctx, func(s *run.State) {
		s.Run.Result.Checks = nil
		for i, check := range v.run.Plan.Request.Checks {
			last := runs.last(i)
			artifact := last.result.Uncut
			if artifact == "" {
				artifact = s.Tx.PutArtifact(s.Session.ID, []byte(last.result.Text))
			}
			s.Run.Result.Checks = append(s.Run.Result.Checks, agent.CheckReceipt{
				Name:            check.Name,
				Command:         check.Command,
				WorkspaceDigest: last.before.Digest,
				Passed:          last.passed() && !slices.Contains(stale, i),
				ExitStatus:      *cmp.Or(last.result.ExitStatus, new(-1)),
				Artifact:        artifact,
			})
		}
	})
	if err == nil && complaint != "" {
		return &objection{kind: checksObjection, message: complaint, code: agent.CodeChecksFailed}
	}
	return err
}

// confirmChecked objects unless the targets and the patch that have been recorded, which are what
// the run hands over, are those on which the checks passed.
func (v *review) confirmChecked(ctx context.Context) error {
	if v.checked == nil {
		return nil
	}
	record, err := v.run.Record(ctx)
	if err != nil {
		return err
	}
	same := digestOfTargets(record.Result.Files) == v.checked.Targets
	if pushes(v.run.Plan, record) {
		patch, err := v.run.Artifact(ctx, record.Patch)
		if err != nil {
			return err
		}
		same = same && text.Digest(patch) == v.checked.Patch
	}
	if same {
		return nil
	}
	const message = "Something changed the files right after the checks had passed. Look at them, and answer again."
	return &objection{kind: checksObjection, message: message, code: agent.CodeChecksFailed}
}
