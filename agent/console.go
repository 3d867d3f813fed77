package agent

import "time"

// Rewind asks for a run's files and conversation to be put back as they were before a turn.
type Rewind struct {
	// Turn is the first turn to undo, counted from 1.
	Turn int `json:"turn"`
	// Force goes ahead although files have changed since the run, the session has later runs,
	// or the files have no checkpoint. Those changes and runs are undone too.
	Force bool `json:"force,omitempty"`
}

// Rewound is what a rewind did.
type Rewound struct {
	// Files lists the first of the FileCount paths that were restored or removed.
	Files     []string `json:"files"`
	FileCount int      `json:"file_count"`
	// Standing lists the first of the StandingCount calls of the undone turns that may have
	// changed something other than the restored files.
	Standing      []StandingEffect `json:"standing"`
	StandingCount int              `json:"standing_count"`
}

// StandingEffect is a call that a rewind cannot undo.
type StandingEffect struct {
	RunID     string `json:"run_id"`
	Turn      int    `json:"turn"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
}

// Session describes a named session.
type Session struct {
	Scope   Scope     `json:"scope"`
	Updated time.Time `json:"updated"`
	// RunID is the run that has the session, if Live is set, or else had it last.
	RunID string `json:"run_id,omitempty"`
	Live  bool   `json:"live"`
	// OpenEffects counts the actions whose outcome is not known yet.
	OpenEffects int    `json:"open_effects"`
	Host        string `json:"host,omitempty"`
}

// SessionSandbox is reckon's record of a session's sandbox.
type SessionSandbox struct {
	// ID is the provider's. It is empty until the create has been answered.
	ID       string `json:"id"`
	Provider string `json:"provider"`
	// Phase is "creating", "ready", "unknown" or "closing".
	Phase      string `json:"phase"`
	Generation int    `json:"generation"`
	Paused     bool   `json:"paused"`
	Scope      Scope  `json:"scope"`
	// RunID is the run that has the session, or had it last.
	RunID string `json:"run_id"`
}

// Orphan is a sandbox that this deployment made and that no session has any more.
type Orphan struct {
	ID       string `json:"id"`
	Provider string `json:"provider"`
	// Killed is set once the provider has confirmed it. Error says why it has not.
	Killed bool   `json:"killed"`
	Error  string `json:"error,omitempty"`
}

// Host is a data directory that has served the store.
type Host struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Seen is when one of its workers last said that it was alive.
	Seen     time.Time `json:"seen"`
	LiveRuns int       `json:"live_runs"`
	// Retired is nil unless a person has declared the host gone.
	Retired *HostLoss `json:"retired,omitempty"`
}

// UsageFilter selects and groups entries of the usage ledger.
type UsageFilter struct {
	// Tenant is empty for all tenants.
	Tenant string `json:"tenant,omitempty"`
	// From is included and To is not. Zero means no bound.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// By is "day" or "month", in UTC. Empty means one total for each tenant.
	By string `json:"by,omitempty"`
}

// TenantUsage is what a tenant spent in one period.
type TenantUsage struct {
	Tenant string `json:"tenant"`
	// Period is such as "2027-01-31" or "2027-01", and empty for a total.
	Period string `json:"period,omitempty"`
	Usage  Usage  `json:"usage"`
}

// Collection asks for what old runs have left behind to be deleted.
type Collection struct {
	// OlderThan spares the runs that ended less than this long ago. Zero spares only live ones.
	OlderThan Duration `json:"older_than"`
	// Sessions also deletes the named sessions that have been idle as long. Otherwise each keeps
	// its conversation, its workspace and its last run.
	Sessions bool `json:"sessions,omitempty"`
	// DryRun reports what would go, and deletes nothing.
	DryRun bool `json:"dry_run,omitempty"`
}

// Collected is what a [Collection] deleted.
type Collected struct {
	Runs     int `json:"runs"`
	Sessions int `json:"sessions"`
	// Paths counts the directories and files that went from hosts, and Bytes is their size
	// together with that of the checkpoints.
	Paths int   `json:"paths"`
	Bytes int64 `json:"bytes"`
	// Skipped says which hosts could not be cleaned, and why.
	Skipped []string `json:"skipped,omitempty"`
}

// Diagnosis is the result of one check on a deployment.
type Diagnosis struct {
	Check  string `json:"check"`
	Health Health `json:"health"`
	Detail string `json:"detail"`
}

// Health is how a check went.
type Health string

// Runs work in spite of a warning.
const (
	HealthOK      Health = "ok"
	HealthWarning Health = "warning"
	HealthFailing Health = "failing"
)
