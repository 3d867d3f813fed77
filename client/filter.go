package client

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Filter narrows a list. An empty field matches everything.
type Filter struct {
	// State, if it is [agent.StateNeedsReconciliation], also matches the runs that have ended with
	// an outcome that is still unknown.
	State agent.State
	// Outcome matches only runs that have ended.
	Outcome agent.Outcome
	Tenant  string
	Project string
	// Session is the scope's third field.
	Session string
	// Metadata has pairs that a run must all have, written as [url.Values] encodes them: "order=A7&team=billing".
	Metadata string
	// From and To bound the run's start. From is included and To is not.
	From, To time.Time
}

var (
	states = []agent.State{
		agent.StateRunning, agent.StateNeedsApproval, agent.StateNeedsReconciliation,
		agent.StateWaitingForHost, agent.StateWaitingForModel, agent.StateWaitingForTool, agent.StateDone,
	}
	outcomes = []agent.Outcome{agent.Succeeded, agent.Failed, agent.Canceled, agent.Unknown}
)

// check refuses a filter that could match nothing.
func (f Filter) check() error {
	_, unreadable := url.ParseQuery(f.Metadata)
	switch {
	case f.State != "" && !slices.Contains(states, f.State):
		return agent.Errorf(agent.CodeInvalidRequest, "state %.100q is not one of %v", f.State, states)
	case f.Outcome != "" && !slices.Contains(outcomes, f.Outcome):
		return agent.Errorf(agent.CodeInvalidRequest, "outcome %.100q is not one of %v", f.Outcome, outcomes)
	case unreadable != nil:
		return agent.Errorf(agent.CodeInvalidRequest, "the filter's metadata: %v", unreadable)
	case !f.To.IsZero() && f.To.Before(f.From):
		return agent.Errorf(agent.CodeInvalidRequest, "the period ends before it begins")
	}
	return nil
}

// quotable matches the values that can go in a query as they are. Others are left to
// [Filter.matches], which has the last word in any case.
var quotable = regexp.MustCompile(`^[\w.@:/ -]{1,200}$`)

// queries returns a narrow query, and a wide one for a namespace without the search attributes.
func (f Filter) queries() (narrow, wide string) {
	wide = fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus != 'ContinuedAsNew'", agent.WorkflowType)
	state := string(f.State)
	if f.State == agent.StateDone || f.State == "" && f.Outcome != "" {
		wide += " AND ExecutionStatus != 'Running'"
		state = ""
	} else if f.State != "" {
		wide += " AND ExecutionStatus = 'Running'"
	}
	// A run's latest execution begins no earlier than the run, but may begin much later.
	if year := f.From.Year(); year >= 2000 && year < 2200 {
		wide += fmt.Sprintf(" AND StartTime >= '%s'", f.From.Add(-startLag).UTC().Format(time.RFC3339))
	}
	narrow = wide
	for _, attribute := range [][2]string{{wire.AttributeState, state}, {wire.AttributeTenant, f.Tenant}, {wire.AttributeSession, f.Session}} {
		if quotable.MatchString(attribute[1]) {
			// A run has no attributes until preflight has answered.
			narrow += fmt.Sprintf(" AND (%s = '%s' OR %s IS NULL)", attribute[0], attribute[1], wire.AttributeState)
		}
	}
	return narrow, wide
}

// startLag is how long a workflow may have waited for its first worker, from whom a run has its start.
const startLag = 24 * time.Hour

func (f Filter) matches(s agent.Status) bool {
	var outcome agent.Outcome
	if s.Result != nil {
		outcome = s.Result.Outcome
	}
	inScope := fits(f.Tenant, s.Scope.Tenant) && fits(f.Project, s.Scope.Project) && fits(f.Session, s.Scope.Session)
	inTime := !s.Started.Before(f.From) && (f.To.IsZero() || s.Started.Before(f.To))
	return inScope && inTime && fits(f.State, s.State) && fits(f.Outcome, outcome) && f.hasMetadata(s.Metadata)
}

func fits[T ~string](wanted, got T) bool { return wanted == "" || wanted == got }

func (f Filter) hasMetadata(metadata map[string]string) bool {
	pairs, _ := url.ParseQuery(f.Metadata) // check has read it
	for key, values := range pairs {
		got, has := metadata[key]
		if !has || slices.ContainsFunc(values, func(wanted string) bool { return wanted != got }) {
			return false
		}
	}
	return true
}
