package remote

import (
	"fmt"
	"strings"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace/job"
)

// endLimit is how much of each end of its output a status usually holds. job.sh has the same number.
const endLimit = job.MaxOutput / 2

// headLimit is how much of the beginning it holds once the job has exited.
func headLimit(spec job.Spec) int {
	if spec.LongOutput {
		return job.LongHead
	}
	return endLimit
}

// parseStatus reads the report of job.sh: a line of facts, the output or its two ends, and the
// changed paths.
func parseStatus(report string) (job.Status, error) {
	var (
		status     job.Status
		ending     string
		hasChanges bool
		total      int64
		kept       int
		trouble    job.Trouble
	)
	facts, rest, _ := strings.Cut(report, "\n")
	_, err := fmt.Sscan(facts, &status.State, &status.ExitStatus, &ending, &hasChanges, &total, &trouble, &kept)
	if err != nil || int64(kept) < min(total, job.MaxOutput) || kept < 0 || kept > min(len(rest), job.LongHead+endLimit) {
		return job.Status{}, fmt.Errorf("the job's directory in the sandbox is damaged: it reports %q", text.Line(facts, 100))
	}
	status.TimedOut = ending == "timeout"
	status.Stopped = ending == "stopped"
	gap := max(kept-endLimit, 0)
	status.Output = job.Ends([]byte(rest[:gap]), []byte(rest[gap:kept]), max(total, int64(kept)))
	if trouble != "none" {
		status.Trouble = trouble
		status.Where = "the sandbox's ~/.reckon/jobs"
	}
	if hasChanges {
		status.Changed = records(rest[kept:])
	}
	return status, nil
}
