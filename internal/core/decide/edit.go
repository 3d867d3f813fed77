package decide

import (
	"context"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text/redact"
)

// readEdit checks the form of an approval's arguments, and makes them canonical: a repeated key or
// an odd escape could otherwise read one way to a rule and another to the tool.
func (d *decision) readEdit(a *agent.Approval) error {
	if a.Arguments == "" {
		return nil
	}
	edited := string(plainjson.Canonical([]byte(a.Arguments)))
	stored := string(plainjson.Must(agent.Arguments(edited))) // with the escapes that the store would write
	switch {
	case !strings.HasPrefix(edited, "{"):
		return agent.Errorf(agent.CodeMalformed, "arguments must be a JSON object")
	case !a.Approved:
		return agent.Errorf(agent.CodeMalformed, "a denial takes no arguments")
	case d.redact(edited) != edited || d.redact(stored) != stored:
		// As they are they cannot be stored, and redacted they are not what the person means to run.
		return agent.Errorf(agent.CodeMalformed, "the arguments hold one of the worker's secrets, which is never stored; leave it out")
	}
	a.Arguments = agent.Arguments(edited)
	return nil
}

// vetEdit refuses arguments that must not replace those of a pending call, and drops any that change nothing.
func (d *decision) vetEdit(ctx context.Context, q store.Question, a *agent.Approval) (err error) {
	switch {
	case a.Arguments == "":
		return nil
	case q.Call == nil:
		return agent.Errorf(agent.CodeMalformed, "the arguments of this call to %s cannot be edited; approve or deny it as it is", q.Pending.Tool)
	case plainjson.Equal([]byte(a.Arguments), []byte(q.Pending.Arguments)):
		a.Arguments = ""
		return nil
	case q.Redacted && strings.Contains(string(a.Arguments), redact.Mark):
		return agent.Errorf(agent.CodeMalformed, "%s stands for a secret in the call's arguments, and would be run as it is written; "+
			"leave it out, or approve the call as it is", redact.Mark)
	}
	d.out.Elsewhere, err = d.desk.Dispatcher.VetEdit(ctx, q, a.Arguments, d.in.HostAway)
	return err
}

// describeEdit is what the decided event says of an approval's arguments.
func describeEdit(a agent.Approval) string {
	if a.Arguments == "" {
		return ""
	}
	return ", with the arguments changed to " + string(a.Arguments)
}
