package store

import (
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// Sandbox is one generation of a session's remote workspace. Lock the session to change it.
type Sandbox struct {
	Session    string     `json:"session"`
	Generation int        `json:"generation"`
	Phase      wire.Phase `json:"phase"`
	Provider   string     `json:"provider"`
	Binding    string     `json:"binding"`
	// Keyed is set if the create carried an idempotency key. Those of release 1 did not.
	Keyed bool `json:"keyed,omitempty"`
	// Repeats counts the times that the create was sent again under its key.
	Repeats int `json:"repeats,omitempty"`
	// Effect is the journal's record of the create, and RunKey the run that asked for it.
	Effect string `json:"effect"`
	RunKey string `json:"run_key"`
	// Metadata is what the create carried. No other sandbox has it.
	Metadata map[string]string `json:"metadata"`
	ID       string            `json:"id,omitempty"`
	Paused   bool              `json:"paused,omitempty"`
	// Vanished is set if the provider lost the sandbox, and LossReported once a run has said so.
	Vanished     bool `json:"vanished,omitempty"`
	LossReported bool `json:"mourned,omitempty"`
	// Charged is the time up to which its use is in the ledger.
	Charged time.Time `json:"charged,omitzero"`
	// Due is when its owner means to look at it next.
	Due time.Time `json:"due,omitzero"`
	// LeaseEnd is the latest end that a worker has asked for. It is zero if that is not known.
	LeaseEnd time.Time `json:"lease_end,omitzero"`
	// Abandoned is the evidence on which an operator closed it without its provider's word.
	Abandoned string `json:"abandoned,omitempty"`
}

// FindSandbox loads the latest generation of a session's sandbox.
func (tx *Tx) FindSandbox(session string) (Sandbox, bool) {
	s, found := body[Sandbox](tx, `SELECT body FROM sandboxes WHERE session_id = $1 ORDER BY generation DESC LIMIT 1`, session)
	return tx.follow(s), found
}

// Sandboxes returns every generation of every session's sandbox.
func (tx *Tx) Sandboxes() []Sandbox {
	all := bodies[Sandbox](tx, `SELECT body FROM sandboxes ORDER BY session_id, generation`)
	for i, s := range all {
		all[i] = tx.follow(s)
	}
	return all
}

// SandboxProviders names those that have ever made a sandbox for the store.
func (tx *Tx) SandboxProviders() []string {
	return values[string](tx, `SELECT DISTINCT provider FROM sandboxes ORDER BY provider`)
}

// OpenSandboxes returns those that have not been recorded as closed.
func (tx *Tx) OpenSandboxes() []Sandbox {
	open := bodies[Sandbox](tx, `SELECT body FROM sandboxes WHERE closed = 0`)
	for i, s := range open {
		open[i] = tx.follow(s)
	}
	return open
}

// EndSandboxJobs records that the background jobs in a session's sandbox have ended with it. One
// that was found lost before that stays for a person.
func (tx *Tx) EndSandboxJobs(session string) {
	for _, job := range tx.RunningJobs(session) {
		if job.Host == "" {
			tx.EndJob(job.ID)
		}
	}
	for _, e := range tx.OpenEffects(session) {
		if e.Call.Kind == wire.KindJob && e.Host == "" && !e.JobLost {
			e.Receipt = &tools.Result{Text: "The job ended with its sandbox.", Failed: true}
			tx.MoveEffect(&e, Settled, "its sandbox is gone")
		}
	}
}

// follow brings a sandbox that is being created up to date with the journal.
func (tx *Tx) follow(s Sandbox) Sandbox {
	if s.Phase != wire.PhaseCreating && s.Phase != wire.PhaseUnknown {
		return s
	}
	e, found := tx.FindEffect(s.Effect)
	switch {
	case !found: // it came to nothing, and its run has been deleted
		s.Phase = wire.PhaseClosed
	case e.State == Claimed:
		s.Phase = wire.PhaseCreating
	case e.State == InDoubt:
		s.Phase = wire.PhaseUnknown
	case e.State == Settled && !e.Receipt.Failed:
		s.Phase = wire.PhaseReady
		s.ID = e.Receipt.Text
	case e.State == Decided && e.Decision.Verdict == agent.VerdictAdopt:
		s.Phase = wire.PhaseReady
		s.ID = e.Decision.SandboxID
	default:
		s.Phase = wire.PhaseClosed
	}
	return s
}

// PutSandbox stores a generation of a sandbox.
func (tx *Tx) PutSandbox(s Sandbox) {
	tx.exec(`INSERT INTO sandboxes (session_id, generation, provider, closed, body) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (session_id, generation) DO UPDATE SET closed = excluded.closed, body = excluded.body`,
		s.Session, s.Generation, s.Provider, bit(s.Phase == wire.PhaseClosed), encode(tx, s))
}

// ChargeSandbox adds the time that a sandbox has run since it was last charged to the usage of the run
// that has its session, or had it last. The caller stores the sandbox, and must load the run again to
// see the charge.
func (tx *Tx) ChargeSandbox(s *Sandbox) {
	seconds := int(time.Since(s.Charged).Seconds())
	if seconds == 0 {
		return
	}
	s.Charged = s.Charged.Add(time.Duration(seconds) * time.Second)
	if run, held := tx.FindHolder(s.Session); held && !s.Paused {
		tx.Charge(&run, agent.Usage{SandboxSeconds: seconds})
		tx.PutRun(run)
	}
}
