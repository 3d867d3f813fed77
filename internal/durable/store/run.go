package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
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
	// Postponed are the calls of which the transcript says only that they are pending.
	Postponed []wire.Call `json:"postponed,omitempty"`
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
	// Buyer is who made that call.
	Buyer Buyer `json:"buyer,omitzero"`
	// Sent counts the model calls sent, and Outage has those that failed since the last reply.
	Sent   int           `json:"sent,omitempty"`
	Outage policy.Outage `json:"outage,omitzero"`
	// Unanswered is the last request that failed, until a reply comes.
	Unanswered *TurnStart `json:"unanswered,omitempty"`
	// Replay is nil unless the run is a replay.
	Replay *ReplayPlace `json:"replay,omitempty"`
	// Crowded is the profile for which the context was last found too large.
	Crowded string `json:"crowded,omitempty"`
	// Blame is set once the run's own model has refused the conversation. Trial is set while a
	// recap is sent in its place.
	Blame Blame `json:"blame,omitempty"`
	Trial bool  `json:"trial,omitempty"`
	// Counted is the provider's last count of the context, and CountedMessages its length then.
	Counted         int `json:"counted,omitempty"`
	CountedMessages int `json:"counted_messages,omitempty"`
	// CompactionBlocked is the step whose last compaction a hook has blocked.
	CompactionBlocked int `json:"compaction_blocked,omitempty"`
	// Compacted is the step and try of the last compaction.
	Compacted [2]int          `json:"compacted,omitzero"`
	Patience  policy.Patience `json:"patience,omitzero"`

	// PlanWithSkills is the digest of the plan that has taken the place of one that awaited its skills.
	PlanWithSkills string `json:"completed,omitempty"`
	// Agent is the one that the run began with, if an earlier run had handed the session to it.
	Agent    string    `json:"agent,omitempty"`
	Handoffs []Handoff `json:"handoffs,omitempty"`

	Planning bool     `json:"planning,omitempty"`
	Granted  []string `json:"granted,omitempty"`
	// Granters has who gave each grant.
	Granters map[string]string `json:"granters,omitempty"`
	// Revealed lists the deferred tools that tool_search has found.
	Revealed []string `json:"revealed,omitempty"`
	// Touched is set once a child may have changed the world.
	Touched bool `json:"touched,omitempty"`
	// First and Last are checkpoints of the workspace: before the run changed it, and at its end.
	First string `json:"first,omitempty"`
	Last  string `json:"last,omitempty"`
	// UnchangedAt is the step at whose end a child's copy was last found to be as it was made.
	UnchangedAt *int `json:"unchanged_at,omitempty"`

	// Patch is the artifact with the run's changes to a cloned or remote workspace, and Kept
	// maps a remote workspace's targets to theirs.
	Patch string            `json:"patch,omitempty"`
	Kept  map[string]string `json:"kept,omitempty"`

	// Result fills up as the run goes, and is complete once it has ended.
	Result agent.Result `json:"result"`
}

// Buyer is a worker, and the execution for which it has called a model.
type Buyer struct {
	Worker    string `json:"worker"`
	Execution string `json:"execution"`
}

// Blame says whether a conversation is why a model refused it.
type Blame string

// BlameUnknown is for a refusal that may as well be about the profile or the tools. BlameHook is for a
// conversation that does not fit because a hook wants all of it kept.
const (
	BlameConversation Blame = "conversation"
	BlameUnknown      Blame = "unknown"
	BlameHook         Blame = "hook"
)

// LeftCopyUnchanged reports whether a child that has ended is known to have nothing to merge.
func (r Run) LeftCopyUnchanged() bool {
	return r.UnchangedAt != nil && *r.UnchangedAt == r.Step && len(r.Result.Unresolved) == 0
}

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
func (r *Run) End() {
	r.Ended = time.Now()
	r.Epoch = len(r.Executions)
}

// HasTold reports whether the transcript has moved past a call of the model's.
func (r Run) HasTold(call wire.Call) bool {
	return call.Kind == wire.KindTool && call.Step <= r.Closed && !r.HasPostponed(call)
}

// HasPostponed reports whether the model has yet to hear the outcome of a call that it knows to be pending.
func (r Run) HasPostponed(call wire.Call) bool {
	return slices.ContainsFunc(r.Postponed, func(other wire.Call) bool { return other.ID(r.Key) == call.ID(r.Key) })
}

// RootKey returns the key of the run at the top of this one's tree, which may be itself.
func (r Run) RootKey() string { return cmp.Or(r.Root, r.Key) }

func (r Run) inTeam() bool { return r.Parent != "" || len(r.Reserved) > 0 }

func (r Run) outcome() string {
	if r.Live() {
		return ""
	}
	return string(r.Result.Outcome)
}

// Run loads a run that the store must have.
func (tx *Tx) Run(key string) Run {
	run, found := tx.FindRun(key)
	tx.require(found, "run", key)
	return run
}

// FindRun loads a run by its key.
func (tx *Tx) FindRun(key string) (Run, bool) {
	return first(lookUpAll[Run](tx, RunOf(key)))
}

// LockSessionOf locks a run's session, if there is such a run.
func (tx *Tx) LockSessionOf(key string) {
	tx.lock("the session of "+key, `SELECT pg_advisory_xact_lock(hashtextextended(session_id, 0)) FROM runs WHERE run_key = $1`, key)
}

// LockRun is [Tx.Run] with the run's session locked.
func (tx *Tx) LockRun(key string) Run {
	tx.LockSessionOf(key)
	return tx.Run(key)
}

// FindLatestRun loads the last run to have had this id.
func (tx *Tx) FindLatestRun(id string) (Run, bool) {
	return body[Run](tx, `SELECT body FROM runs WHERE run_id = $1 ORDER BY started DESC LIMIT 1`, id)
}

// SessionRuns returns the runs of a session whose records are kept, oldest first.
func (tx *Tx) SessionRuns(session string) []Run {
	return bodies[Run](tx, `SELECT r.body FROM runs r JOIN plans p ON p.run_key = r.run_key WHERE r.session_id = $1 ORDER BY r.started`, session)
}

// LiveRuns returns all the runs that have not recorded an end. It is not for what happens often.
func (tx *Tx) LiveRuns() []Run { return bodies[Run](tx, `SELECT body FROM runs WHERE live = 1`) }

// LiveRunsInTeams returns the live runs that are children, or have some which have yet to report.
func (tx *Tx) LiveRunsInTeams() []Run {
	return bodies[Run](tx, `SELECT body FROM runs WHERE live = 1 AND in_team = 1`)
}

// LiveRunsOf returns a tenant's live runs, but for children.
func (tx *Tx) LiveRunsOf(tenant string) []Run {
	return bodies[Run](tx, `SELECT body FROM runs WHERE live = 1 AND tenant = $1 AND parent_key = ''`, tenant)
}

// CountLiveRunsOf counts what [Tx.LiveRunsOf] returns, up to a limit.
func (tx *Tx) CountLiveRunsOf(tenant string, limit int) int {
	return scalar[int](tx, `SELECT count(*) FROM (SELECT 1 FROM runs WHERE live = 1 AND tenant = $1 AND parent_key = '' LIMIT $2) some_runs`, tenant, limit)
}

// LiveRunIDsOn returns the ids of the live runs that have their workspace on a host.
func (tx *Tx) LiveRunIDsOn(host string) []string {
	return values[string](tx, `SELECT run_id FROM runs WHERE live = 1 AND host = $1`, host)
}

// RootsStoppedSince returns the root of each run that began to stop, or ended without success, after a time.
func (tx *Tx) RootsStoppedSince(after time.Time) (keys []string) {
	for _, r := range bodies[Run](tx, `SELECT body FROM runs WHERE stopped > 0 AND stopped > $1`, millis(after)) {
		keys = append(keys, r.RootKey())
	}
	return keys
}

// MustStop reports whether a run, or one above it in its tree, wants nothing more done.
func (tx *Tx) MustStop(r Run) bool { return r.Stopping || !r.Live() || tx.AncestorEnded(r) }

// Activity is when a live run's record was last written.
type Activity struct {
	RunID   string
	Touched time.Time
}

// Activities returns those of all live runs, the latest first. It is not for what happens often.
func (tx *Tx) Activities() []Activity {
	type row struct {
		id      string
		touched int64
	}
	var all []Activity
	for _, r := range rows(tx, func(r *row) []any { return []any{&r.id, &r.touched} }, `SELECT run_id, touched FROM runs WHERE live = 1 ORDER BY 2 DESC`) {
		all = append(all, Activity{RunID: r.id, Touched: time.UnixMilli(r.touched)})
	}
	return all
}

// PutRun stores a run. One that has ended gives up its lease, and waits for nobody.
func (tx *Tx) PutRun(r Run) {
	encoded := encode(tx, r)
	if tx.holds(RunOf(r.Key), encoded) {
		return
	}
	now := millis(time.Now())
	var stopped int64
	if r.Stopping || !r.Live() && r.Result.Outcome != agent.Succeeded {
		stopped = now
	}
	tx.exec(`INSERT INTO runs (run_key, run_id, session_id, tenant, host, lease, parent_key, started, live, in_team, outcome, ended, touched, stopped, body)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
		ON CONFLICT (run_key) DO UPDATE SET
			live = excluded.live, in_team = excluded.in_team, outcome = excluded.outcome, ended = excluded.ended,
			touched = excluded.touched, stopped = excluded.stopped, body = excluded.body`,
		r.Key, r.ID, r.Session, r.Scope.Tenant, r.Host, r.Lease, r.Parent, millis(r.Started),
		bit(r.Live()), bit(r.inTeam()), r.outcome(), millis(r.Ended), now, stopped, encoded)
	tx.remember(RunOf(r.Key), encoded)
	if !r.Live() {
		tx.releaseLease(r.Key)
		tx.exec(`UPDATE questions SET waiting = 0 WHERE run_key = $1`, r.Key)
		tx.exec(`DELETE FROM live_text WHERE run_key = $1`, r.Key)
	}
}

// FindPlan loads what a run pinned at its start.
func (tx *Tx) FindPlan(key string) (json.RawMessage, bool) {
	return body[json.RawMessage](tx, `SELECT body FROM plans WHERE run_key = $1`, key)
}

// PutPlan stores a run's plan. The first one stays.
func (tx *Tx) PutPlan(key string, plan json.RawMessage) {
	tx.exec(`INSERT INTO plans (run_key, body) VALUES ($1, $2) ON CONFLICT DO NOTHING`, key, string(plan))
}
