package commands

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reckon/reckon/internal/job"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

const (
	lostNote = "the command's supervisor died, so its outcome is unknown and its processes may still be running"
	// shownPaths is how many changed paths the model is told by name.
	shownPaths = 30
)

// Report tells a model what is known of a job.
func Report(status job.Status) tools.Result {
	lines := []string{cmp.Or(strings.TrimSuffix(status.Output, "\n"), "(no output)")}
	result := tools.Result{Failed: true}
	switch status.State {
	case job.Exited:
		result = tools.Result{Failed: status.ExitStatus != 0, ExitStatus: &status.ExitStatus, Changed: status.Changed}
		lines = append(lines, ending(status), "changed: "+changes(status.Changed))
		for _, hint := range status.Hints {
			lines = append(lines, "hint: "+hint)
		}
	case job.Running:
		result.Failed = false
		lines = append(lines, "still running")
	case job.NeverStarted:
		lines = []string{"the command never started"}
	default:
		lines = append(lines, lostNote)
	}
	result.Text = strings.Join(lines, "\n")
	return result
}

func ending(status job.Status) string {
	line := fmt.Sprintf("exit status %d", status.ExitStatus)
	switch {
	case status.TimedOut:
		return line + " (timed out, and was killed with all that it started)"
	case status.Stopped:
		return line + " (stopped before it finished)"
	}
	return line
}

func changes(paths []string) string {
	switch {
	case paths == nil:
		return "unavailable"
	case len(paths) == 0:
		return "nothing"
	}
	var shown []string
	for _, path := range paths[:min(len(paths), shownPaths)] {
		shown = append(shown, text.Line(path, 200))
	}
	if more := len(paths) - len(shown); more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(shown, ", ")
}

func started(id string) tools.Result {
	return tools.Result{
		Text:       "job_id: " + id + "\nIt is running in the background. Use job_output to look at it and job_kill to stop it.",
		JobStarted: id,
	}
}
