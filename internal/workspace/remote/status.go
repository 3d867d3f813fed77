package remote

import (
	"fmt"
	"strings"
	"unicode/utf8"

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
	status.Output = joinEnds(rest[:kept], total)
	if trouble != "none" {
		status.Trouble = trouble
		status.Where = "the sandbox's ~/.reckon/jobs"
	}
	if hasChanges {
		status.Changed = records(rest[kept:])
	}
	return status, nil
}

// joinEnds marks the gap in the middle of kept, if the output was longer than that.
func joinEnds(kept string, total int64) string {
	if missing := total - int64(len(kept)); missing > 0 {
		gap := len(kept) - endLimit
		// Cutting a rune's length short moves each cut to a rune boundary.
		head := text.Head(kept[:gap], gap-utf8.UTFMax)
		tail := text.Tail(kept[gap:], endLimit-utf8.UTFMax)
		kept = fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", head, total-int64(len(head)+len(tail)), tail)
	}
	return strings.ToValidUTF8(kept, string(utf8.RuneError))
}
