package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
)

// record shows all that a decision on p would be about.
func record(id string, p agent.Pending) string {
	var s strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&s, "%s\n", indented(name+": "+value))
		}
	}
	deadline := "denied at"
	switch p.Kind {
	case agent.PendingQuestion:
		fmt.Fprintf(&s, "run %s has a question\n%s\n", id, indented(p.Reason))
	case agent.PendingApproval:
		fmt.Fprintf(&s, "run %s is waiting for approval of %s\n", id, p.Tool)
		s.WriteString(arguments(p))
		field("why", p.Reason)
	case agent.PendingTool:
		fmt.Fprintf(&s, "run %s is waiting for the result of %s\n", id, p.Tool)
		s.WriteString(arguments(p))
		field("key", p.Key)
		deadline = "until"
	case agent.PendingEffect, agent.PendingSandbox:
		fmt.Fprintf(&s, "run %s cannot tell whether %s took effect\n", id, p.Tool)
		s.WriteString(arguments(p))
		field("why", p.Reason)
		field("started", p.Since.Local().Format(time.DateTime))
		field("host", p.Host)
		field("key", p.Key)
		field("last output", p.LastOutput)
		field("candidates", strings.Join(p.Candidates, ", "))
	}
	if p.RunID != id {
		field("on behalf of", p.RunID)
	}
	if !p.Expires.IsZero() {
		field(deadline, p.Expires.Local().Format(time.DateTime))
	}
	return s.String()
}

// arguments shows a call's arguments as a shell or a file would get them, and leaves what is not a
// JSON object as it is.
func arguments(p agent.Pending) string {
	fields, ok := plainjson.Fields([]byte(p.Arguments))
	if !ok {
		return indented("arguments: "+p.Arguments) + "\n"
	}
	var s strings.Builder
	for _, field := range fields {
		fmt.Fprintf(&s, "  │ %s\n", strings.ReplaceAll(field.Name+": "+field.Text, "\n", "\n  │   "))
	}
	return s.String()
}

// advice is p's record, with the commands that decide it.
func (a *app) advice(id string, p agent.Pending) string { return record(id, p) + a.howToDecide(id, p) }

func (a *app) howToDecide(id string, p agent.Pending) string {
	var how string
	switch p.Kind {
	case agent.PendingQuestion:
		how = "  to answer: " + a.suggest("answer", id, p.ID, "TEXT")
	case agent.PendingApproval:
		how = "  to allow it: " + a.suggest("approve", id, p.ID) + "\n  to refuse it: " + a.suggest("deny", id, p.ID)
	case agent.PendingTool:
		if p.Expires.IsZero() {
			return "" // the run looks at the work itself
		}
		how = "  to give it: " + a.suggest("complete", id, p.ID, "--result", "TEXT")
	case agent.PendingEffect:
		how = "  check, then give the verdict applied, not_applied or abandon:\n    " +
			a.suggest("reconcile", id, p.ID, "--digest", p.Digest, "--verdict", "VERDICT", "--effects-stopped", "--evidence", "TEXT")
	case agent.PendingSandbox:
		how = "  check, then give the verdict adopt, with --sandbox-id, or abandon:\n    " +
			a.suggest("reconcile", id, p.ID, "--digest", p.Digest, "--verdict", "VERDICT", "--evidence", "TEXT")
	}
	return how + "\n"
}

// pick finds the pending thing that a command means: the one named, or else the only one.
func pick(status agent.Status, id, what string, kinds ...agent.PendingKind) (agent.Pending, error) {
	all := status.Pending
	if status.Result != nil {
		all = status.Result.Unresolved
	}
	found := slices.DeleteFunc(slices.Clone(all), func(p agent.Pending) bool {
		return !slices.Contains(kinds, p.Kind) || id != "" && p.ID != id
	})
	switch {
	case len(found) == 1:
		return found[0], nil
	case id != "":
		return agent.Pending{ID: id}, nil // the run has the last word, and records its refusal
	case len(found) == 0:
		return agent.Pending{}, agent.Errorf(agent.CodeNotPending, "run %s is not waiting for %s", status.RunID, what)
	}
	var ids string
	for _, p := range found {
		ids += "\n  " + p.ID + "  " + p.Tool
	}
	return agent.Pending{}, usagef("run %s waits for several decisions; name one:%s", status.RunID, ids)
}
