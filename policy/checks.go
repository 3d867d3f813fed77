package policy

import "slices"

// MaxCheckPasses is how often one check may run for one answer.
const MaxCheckPasses = 4

// Files identifies the state of a workspace. A field is empty where it could not be found out.
type Files struct {
	// Content covers the content of the files that count as the run's work.
	Content string
	// Partial is set if Content covers only some of them.
	Partial bool
	// Stamps covers the names, sizes and times of all files, ignored ones too.
	Stamps string
}

// CheckRun is one execution of a check, which passed.
type CheckRun struct {
	// Check is the check's place in the request.
	Check int
	// Before is the state in which it found the files.
	Before Files
	// Wrote is set if it is known to have written some file.
	Wrote bool
}

// StaleChecks returns, in order, the checks whose last execution does not vouch for the files as
// they are now. runs are in the order in which they were made.
//
// A check must have begun on the present content, even if it was the check that changed it. The
// same cannot be asked of ignored files, since caches and logs differ after every execution. So a
// check that writes nothing must have seen those as they are, and one that writes is run a second
// time if anything was written after it.
func StaleChecks(runs []CheckRun, now Files) []int {
	var stale []int
	judged := map[int]bool{}
	after := now
	var writtenLater bool
	for i, run := range slices.Backward(runs) {
		wrote := run.Wrote || run.Before.Stamps == "" || run.Before.Stamps != after.Stamps
		repeated := slices.ContainsFunc(runs[:i], func(earlier CheckRun) bool { return earlier.Check == run.Check })
		switch {
		case judged[run.Check]:
		case run.Before.Content != now.Content,
			!wrote && writtenLater,
			wrote && !repeated && (writtenLater || now.Partial):
			stale = append(stale, run.Check)
		}
		judged[run.Check] = true
		writtenLater = writtenLater || wrote
		after = run.Before
	}
	slices.Sort(stale)
	return stale
}
