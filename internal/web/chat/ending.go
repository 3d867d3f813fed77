package chat

import (
	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/web/exchange"
)

// ending is why a request stops following a run. One of the two is set.
type ending struct {
	waits  []agent.Pending
	result *agent.Result
}

// canceled is false for a run that has left something in doubt, which no protocol has a word for but failure.
func (e ending) canceled() bool {
	return e.result != nil && e.result.Outcome == agent.Canceled && len(e.result.Unresolved) == 0
}

// failure returns what went wrong with the run, or with following it, or nil.
func (e ending) failure(err error) *agent.Error {
	switch {
	case err != nil:
		return exchange.Refusal(err)
	case e.result == nil || e.result.Error == nil || e.canceled():
		return nil
	case e.result.Outcome == agent.Failed:
		return e.result.Error
	}
	return agent.Errorf(agent.CodeEffectUnknown, "the outcome is unknown, and something may have taken effect: %s", e.result.Error.Reason)
}

// describeWait says in a sentence what the caller is asked.
func describeWait(p agent.Pending) string {
	switch p.Kind {
	case agent.PendingQuestion:
		return p.Reason
	case agent.PendingApproval:
		return "Allow " + p.Tool + "? " + p.Reason
	case agent.PendingTool:
		return "The result of " + p.Tool + " is awaited."
	}
	return "It is not known whether " + p.Tool + " took effect: " + p.Reason
}
