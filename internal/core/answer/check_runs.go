package answer

import (
	"slices"

	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/policy"
)

// checkRun is one execution of a check.
type checkRun struct {
	// check is its place in the request, and pass counts the rounds of checks for this answer.
	check  int
	pass   int
	before fingerprint
	result tools.Result
}

// passed asks for an exit status, which a person's word that a lost check ran is not.
func (c checkRun) passed() bool {
	return !c.result.Failed && c.result.ExitStatus != nil && *c.result.ExitStatus == 0
}

// checkRuns are in the order in which they were made.
type checkRuns []checkRun

// last returns a check's latest execution. One that never ran has not passed.
func (runs checkRuns) last(check int) checkRun {
	for _, one := range slices.Backward(runs) {
		if one.check == check {
			return one
		}
	}
	return checkRun{check: check}
}

func (runs checkRuns) stale(now fingerprint) []int {
	var facts []policy.CheckRun
	for _, one := range runs {
		facts = append(facts, policy.CheckRun{Check: one.check, Before: one.before.files(), Wrote: len(one.result.Changed) > 0})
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
	for _, one := range runs {
		if one.pass == pass {
			paths = append(paths, one.result.Changed...)
		}
	}
	slices.Sort(paths)
	return paths
}
