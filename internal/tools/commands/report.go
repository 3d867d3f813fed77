package commands

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace/job"
)

// shownPaths is how many changed paths the model is told by name.
const shownPaths = 30

// Note says why a job that has not exited has no result.
func Note(status job.Status) string {
	switch {
	case status.State == job.NeverStarted:
		return "the command never started"
	case status.State == job.Running && status.Trouble == job.ResultUnwritten:
		return "the command has ended, but the disk that holds " + status.Where + " is full or failing; its result will arrive once that takes writes"
	case status.State == job.Running:
		return "the command is still running"
	case status.Trouble == job.ResultUnwritten:
		return "the command ran and has ended, but its result is lost, since the disk that holds " + status.Where + " was full or failing"
	case status.Trouble == job.RecordCopied:
		return "the command's record in " + status.Where + " is a restored copy, or older than the last reboot, so it may have run and its outcome is unknown"
	case status.Trouble == job.RecordMissing:
		return "the command's record in " + status.Where + " is missing or incomplete, so it may have run and its outcome is unknown"
	}
	return "the command's supervisor died, so its outcome is unknown and its processes may still be running"
}

// Report tells a model what is known of a job.
func Report(status job.Status) tools.Result {
	lines := []string{cmp.Or(strings.TrimSuffix(status.Output, "\n"), "(no output)")}
	result := tools.Result{Failed: true}
	switch status.State {
	case job.Exited:
		result = tools.Result{Failed: status.ExitStatus != 0, ExitStatus: &status.ExitStatus, Changed: status.Changed}
		if status.Trouble == job.OutputDropped {
			lines = append(lines, "[some of the output was dropped, since the disk that holds "+status.Where+" was full or failing]")
		}
		lines = append(lines, ending(status), "changed: "+changes(status.Changed))
		for _, hint := range status.Hints {
			lines = append(lines, "hint: "+hint)
		}
	case job.Running:
		result.Failed = false
		lines = append(lines, Note(status))
	default:
		lines = append(lines, Note(status))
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
