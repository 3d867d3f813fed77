package store

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/policy"
)

// ErrEnded means that the run has ended or is stopping, so that nothing more may start for it.
var ErrEnded = errors.New("the run has ended")

// Reasons why an execution cannot have a run.
var (
	ErrDeleted  = agent.Errorf(agent.CodeSessionMoved, "the run's records have been deleted from the store")
	ErrReported = agent.Errorf(agent.CodeSessionMoved, "the child's parent has its result already, and would not hear of anything more that it did")
)

// Run is what changes about a run. What is fixed at its start is in its plan.
type Run struct {
	Key     string      `json:"key"`
	ID      string      `json:"id"`
	Session string      `json:"session"`
	Scope   agent.Scope `json:"scope"`
	// Parent and Root are the keys of a child's ancestors.
	Parent string `json:"parent,omitempty"`
	Root   string `json:"root,omitempty"`
	// Host has the run's local workspace. Lease is that directory, if the run may change it.
	Host    string    `json:"host,omitempty"`
	Lease   string    `json:"lease,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`

	// Executions lists the Temporal executions that have worked on the run. Only the last may go
	// on, and not even that one if it comes before Epoch.
	Executions []string `json:"executions"`
	Epoch      int      `json:"epoch,omitempty"`
	// Restarted is the first execution of the workflow that was started under the run's id after
	// Temporal had forgotten the run.
	Restarted string `json:"restarted,omitempty"`
	// Mark is that of the last commit by which an activity changed this record.
	Mark string `json:"mark,omitempty"`
	// Gap is set once records of the run are known to be lost. All that it can still do is end.
	Gap bool `json:"gap,omitempty"`
	// Stopping refuses new claims, and tells actions under way to stop.
	Stopping bool `json:"stopping,omitempty"`

	// Step is the last one with a reply, and Closed the last whose results are in the transcript.
	Step   int `json:"step"`
	Closed int `json:"closed"`
	// Began is the session's head as the run found it, and Head as the run left it.
	Began string `json:"began,omitempty"`
	Head  string `json:"head,omitempty"`

	Usage agent.Usage `json:"usage"`
	// Turns counts the children's too. Reserved is what each live child may yet spend.
	Turns    int                       `json:"turns"`
	Reserved map[string]policy.Amounts `json:"reserved,omitempty"`
	Charges  int                       `json:"charges,omitempty"`
	// InFlight is the estimated cost of a model call that has been sent and not answered.
	InFlight *agent.Usage `json:"in_flight,omitempty"`
	// Sent counts the model calls sent, and Outage has those that failed since the last reply.
	Sent   int           `json:"sent,omitempty"`
	Outage policy.Outage `json:"outage,omitzero"`
	// Crowded is the profile for which the context was last found too large.
	Crowded string `json:"crowded,omitempty"`
	// Blame is set once the run's own model has refused the conversation. Trial is set while a
	// recap is sent in its place.
	Blame Blame `json:"blame,omitempty"`
	Trial bool  `json:"trial,omitempty"`
	// Counted is the provider's last count of the context, and CountedMessages its length then.
	Counted         int `json:"counted,omitempty"`
	CountedMessages int `json:"counted_messages,omitempty"`
	// Compacted is the step and try of the last compaction.
	Compacted [2]int          `json:"compacted,omitzero"`
	Patience  policy.Patience `json:"patience,omitzero"`

	Planning bool     `json:"planning,omitempty"`
	Granted  []string `json:"granted,omitempty"`
	// Revealed lists the deferred tools that tool_search has found.
	Revealed []string `json:"revealed,omitempty"`
	// Touched is set once a child may have changed the world.
	Touched bool `json:"touched,omitempty"`
	// First and Last are checkpoints of the workspace: before the run changed it, and at its end.
	First string `json:"first,omitempty"`
	Last  string `json:"last,omitempty"`

	// Patch is the artifact with the run's changes to a cloned or remote workspace, and Kept
	// maps a remote workspace's targets to theirs.
	Patch string            `json:"patch,omitempty"`
	Kept  map[string]string `json:"kept,omitempty"`

	// Result fills up as the run goes, and is complete once it has ended.
	Result agent.Result `json:"result"`
}

// Blame says whether a conversation is why a model refused it.
type Blame string

// BlameUnknown is for a refusal that may as well be about the profile or the tools.
const (
	BlameConversation Blame = "conversation"
	BlameUnknown      Blame = "unknown"
)

// Live reports whether the run has not ended.
func (r Run) Live() bool { return r.Ended.IsZero() }

// Left returns what the run may yet spend of its limits.
func (r Run) Left(limits policy.Amounts) policy.Amounts {
	left := limits.Less(policy.Spent(r.Usage, r.Turns))
	for _, reserved := range r.Reserved {
		left = left.Less(reserved)
	}
	return left
}

// End fences every execution that has worked on the run.
func (r *Run) End() { r.Ended, r.Epoch = time.Now(), len(r.Executions) }

// Run loads a run by its key.
func (tx *Tx) Run(key string) (Run, bool) {
	return body[Run](tx, `SELECT body FROM runs WHERE run_key = $1`, key)
}

// LockRun loads a run with its session locked.
func (tx *Tx) LockRun(key string) (Run, bool) {
	if tx.store.postgres {
		session, found := value[string](tx, `SELECT session_id FROM runs WHERE run_key = $1`, key)
		if !found {
			return Run{}, false
		}
		tx.Lock(session)
	}
	return tx.Run(key)
}

// LatestRun loads the last run to have had this id.
func (tx *Tx) LatestRun(id string) (Run, bool) {
	return body[Run](tx, `SELECT body FROM runs WHERE run_id = $1 ORDER BY started DESC LIMIT 1`, id)
}

// LiveRuns returns the runs that have not recorded an end.
func (tx *Tx) LiveRuns() []Run { return bodies[Run](tx, `SELECT body FROM runs WHERE live = 1`) }

// PutRun stores a run.
func (tx *Tx) PutRun(r Run) {
	tx.exec(`INSERT INTO runs VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (run_key) DO UPDATE SET live = excluded.live, body = excluded.body`,
		r.Key, r.ID, r.Session, flag(r.Live()), r.Started.UnixMilli(), encode(tx, r))
}

// Owner is one Temporal execution of a run, and the position of its activity.
type Owner struct {
	Key, Execution string
	// Position is nil only for ending a run that has a gap.
	Position *Position
}

// LastExecution returns the execution that had the run last. A console's hold has none.
func (r Run) LastExecution() string {
	if len(r.Executions) == 0 {
		return ""
	}
	return r.Executions[len(r.Executions)-1]
}

// Admits reports whether an execution may work on the run.
func (r Run) Admits(execution string) bool {
	return len(r.Executions) > r.Epoch && r.LastExecution() == execution
}

// Own locks a run and its session for the execution that may work on them, and advances its
// position. It returns [ErrEnded] to any other execution.
func (tx *Tx) Own(o Owner) (Run, Session, error) {
	run, found := tx.LockRun(o.Key)
	session, kept := tx.Session(run.Session)
	if err := tx.Advance(o.Key, o.Position); err != nil {
		return run, session, err
	}
	switch {
	case !found || !kept:
		return run, session, ErrDeleted
	case run.Gap && o.Position != nil:
		return run, session, ErrBehind
	case !run.Admits(o.Execution):
		return run, session, ErrEnded
	}
	return run, session, nil
}

// TakeOver gives a locked run to an execution, and fences all the others. An ended run takes its
// session again, unless something has built on its end.
func (tx *Tx) TakeOver(run Run, execution string) error {
	session, kept := tx.Session(run.Session)
	if !kept || !tx.Kept(run.Key) {
		return ErrDeleted
	}
	if session.Owner != run.Key || !run.Live() && session.Head != run.Head {
		return agent.Errorf(agent.CodeSessionMoved, "the session has moved on since this run last had it; start a new run")
	}
	if link, _ := tx.Child(run.Key); link.Result != nil {
		return ErrReported
	}
	if !run.Live() {
		if holder, held := tx.LeaseHolder(run); held {
			return agent.Errorf(agent.CodeSessionMoved, "run %s has taken the workspace %s since this run last had it", holder.ID, holder.Lease)
		}
	}
	run.Executions = slices.DeleteFunc(run.Executions, func(other string) bool { return other == execution })
	run.Epoch = len(run.Executions)
	run.Executions = append(run.Executions, execution)
	run.Ended = time.Time{}
	run.Stopping = false
	tx.PutRun(run)
	return nil
}

// LeaseHolder finds another live run that may change the run's workspace, or a directory
// above or below it. No other transaction can take a lease on that host until this one ends.
func (tx *Tx) LeaseHolder(run Run) (Run, bool) {
	if run.Lease == "" {
		return Run{}, false
	}
	tx.Lock("leases on " + run.Host)
	for _, other := range tx.LiveRuns() {
		if other.Key != run.Key && other.Host == run.Host && other.Lease != "" && (within(run.Lease, other.Lease) || within(other.Lease, run.Lease)) {
			return other, true
		}
	}
	return Run{}, false
}

func within(dir, top string) bool { return strings.HasPrefix(dir+"/", top+"/") }

// Plan loads what a run pinned at its start.
func (tx *Tx) Plan(key string) (json.RawMessage, bool) {
	return body[json.RawMessage](tx, `SELECT body FROM plans WHERE run_key = $1`, key)
}

// PutPlan stores a run's plan. The first one stays.
func (tx *Tx) PutPlan(key string, plan json.RawMessage) {
	tx.exec(`INSERT INTO plans VALUES ($1, $2) ON CONFLICT DO NOTHING`, key, string(plan))
}
