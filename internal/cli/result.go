package cli

import (
	"fmt"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/policy"
)

// printResult returns the error that gives the result's exit status. The answer is left out if
// it has been shown already.
func (a *app) printResult(result agent.Result, shown bool) error {
	switch answer := strings.TrimRight(result.Text, "\n"); {
	case a.json:
		if err := a.printJSON(result); err != nil {
			return err
		}
	case len(result.Output) > 0:
		if err := a.printJSON(result.Output); err != nil {
			return err
		}
	case answer != "" && !shown:
		a.printf("%s\n", answer)
	}
	a.notef("%s", a.summary(result))
	if result.Error != nil && result.Error.Code == agent.CodeInvalidRequest {
		return exitUsage
	}
	return exitFor(result.Outcome)
}

// summary says how a run ended, and what is left for a person to do.
func (a *app) summary(result agent.Result) string {
	var s strings.Builder
	fmt.Fprintf(&s, "run %s %s (%s)\n", result.RunID, ended(result.Outcome), policy.DescribeUsage(result.Usage))
	if result.Error != nil && result.Error.Code != agent.CodeCanceled {
		fmt.Fprintf(&s, "%s\n", indented(result.Error.Error()))
	}
	for _, warning := range result.Warnings {
		if result.Error == nil || !strings.Contains(result.Error.Reason, warning) {
			fmt.Fprintf(&s, "%s\n", indented("warning: "+warning))
		}
	}
	if len(result.Changed) > 0 {
		fmt.Fprintf(&s, "  changed: %s\n", text.Line(strings.Join(result.Changed, ", "), 400))
	}
	if len(result.Unmerged) > 0 {
		fmt.Fprintf(&s, "  children with unmerged work: %s\n", text.Line(strings.Join(result.Unmerged, ", "), 400))
	}
	for _, check := range result.Checks {
		verdict := "failed"
		if check.Passed {
			verdict = "passed"
		}
		fmt.Fprintf(&s, "  check %s: %s\n", check.Name, verdict)
	}
	if git := result.Git; git != nil && git.Branch != "" {
		fmt.Fprintf(&s, "  pushed %s to %s\n", git.Head, git.Branch)
	}
	if result.Truncated {
		fmt.Fprintf(&s, "  the result was cut to size; for all of it: %s\n", a.suggest("transcript", result.RunID))
	}
	for _, pending := range result.Unresolved {
		s.WriteString(a.advice(result.RunID, pending))
	}
	return s.String()
}

func ended(outcome agent.Outcome) string {
	switch outcome {
	case agent.Succeeded, agent.Failed:
		return string(outcome)
	case agent.Canceled:
		return "was canceled"
	default:
		return "ended with an unknown outcome"
	}
}

// indented keeps every line of s off the margin, where it could pass for one of reckon's own.
func indented(s string) string {
	return "  " + strings.ReplaceAll(strings.TrimRight(s, "\n"), "\n", "\n    ")
}
