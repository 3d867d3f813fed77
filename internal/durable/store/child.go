package store

import (
	"path/filepath"
	"slices"

	"github.com/reckon/reckon/agent"
)

// Child is a parent's record of a run that it delegated to. Lock the parent to change it.
type Child struct {
	Key     string `json:"key"`
	ID      string `json:"id"`
	Parent  string `json:"parent"`
	Role    string `json:"role"`
	Session string `json:"session"`
	// Background children are announced to the parent's model when they end.
	Background bool `json:"background,omitempty"`
	// Cites is set if the child's output is a report with verified citations.
	Cites bool `json:"cites,omitempty"`
	// HasChecks is set if the child's role has checks.
	HasChecks bool `json:"has_checks,omitempty"`
	// Copy is a writing child's own workspace, and Base the checkpoint from which it was made.
	Copy string `json:"copy,omitempty"`
	Base string `json:"base,omitempty"`
	// Unchanged says whether the child is known to have left the copy as it was made, but for ignored
	// files. It is nil until the child has reported, and in the records of release 1.
	Unchanged *bool `json:"unchanged,omitempty"`
	// Expired is set once the copy is gone for its age or with its sandbox.
	Expired bool `json:"expired,omitempty"`
	// Successor is the id of the child that continued this one, and took over its copy.
	Successor string        `json:"successor,omitempty"`
	Merged    bool          `json:"merged,omitempty"`
	Result    *agent.Result `json:"result,omitempty"`
}

// FailsChecks reports whether a child has ended without passing its role's checks. A run succeeds
// only once they have passed on its final files.
func (c Child) FailsChecks() bool {
	return c.HasChecks && c.Result != nil && c.Result.Outcome != agent.Succeeded
}

// MayHaveChanges reports whether a child has ended, and may have changed its copy.
func (c Child) MayHaveChanges() bool {
	switch {
	case c.Copy == "" || c.Result == nil:
		return false
	case c.Unchanged == nil:
		return len(c.Result.Changed) > 0
	}
	return !*c.Unchanged
}

// Unmerged reports whether a child has ended, and may have changes that are still only in its copy.
func (c Child) Unmerged() bool {
	return c.MayHaveChanges() && !c.Merged && !c.Expired && c.Successor == ""
}

// Child loads a child that the store must have.
func (tx *Tx) Child(key string) Child {
	child, found := tx.FindChild(key)
	tx.require(found, "child", key)
	return child
}

// FindChild loads a child by its key.
func (tx *Tx) FindChild(key string) (Child, bool) {
	return body[Child](tx, `SELECT body FROM children WHERE run_key = $1`, key)
}

// HasReported reports whether a run is a child whose parent has its result.
func (tx *Tx) HasReported(key string) bool {
	child, found := tx.FindChild(key)
	return found && child.Result != nil
}

// Children returns a run's children.
func (tx *Tx) Children(parent string) []Child {
	return bodies[Child](tx, `SELECT body FROM children WHERE parent_key = $1 ORDER BY run_key`, parent)
}

// SessionChildren returns the children of all of a session's runs, those of older runs first.
func (tx *Tx) SessionChildren(session string) []Child {
	return bodies[Child](tx, `SELECT c.body FROM runs r JOIN children c ON c.parent_key = r.run_key
		WHERE r.session_id = $1 ORDER BY r.started, c.run_key`, session)
}

// FindChildWithCopy finds a child by the last element of its copy's path.
func (tx *Tx) FindChildWithCopy(name string) (Child, bool) {
	return body[Child](tx, `SELECT body FROM children WHERE copy_name <> '' AND copy_name = $1`, name)
}

// PutChild stores a child.
func (tx *Tx) PutChild(c Child) {
	var copyName string
	if c.Copy != "" {
		copyName = filepath.Base(c.Copy)
	}
	tx.exec(`INSERT INTO children (run_key, parent_key, copy_name, body) VALUES ($1, $2, $3, $4)
		ON CONFLICT (run_key) DO UPDATE SET copy_name = excluded.copy_name, body = excluded.body`, c.Key, c.Parent, copyName, encode(tx, c))
}

// LockWithDescendants locks a session after those of its descendants that have children, deepest
// first, which is the order in which a child's transactions lock.
func (tx *Tx) LockWithDescendants(session string) {
	for _, run := range slices.Backward(tx.WithDescendants(tx.SessionRuns(session)...)) {
		if run.Parent != "" && len(tx.Children(run.Key)) > 0 {
			tx.Lock(run.Session)
		}
	}
	tx.Lock(session)
}

// ExpireCopies records that the copies of a session's children are gone, and those of their descendants.
// The transaction must begin with [Tx.LockWithDescendants].
func (tx *Tx) ExpireCopies(session string) {
	for _, parent := range tx.WithDescendants(tx.SessionRuns(session)...) {
		if len(tx.Children(parent.Key)) == 0 {
			continue
		}
		tx.LockSessionOf(parent.Key)
		for _, child := range tx.Children(parent.Key) {
			if child.Copy != "" && !child.Expired {
				child.Expired = true
				tx.PutChild(child)
			}
		}
	}
}

// WithAncestors returns a run, its parent, and so on up to its root.
func (tx *Tx) WithAncestors(run Run) []Run {
	line := []Run{run}
	for run.Parent != "" {
		run = tx.Run(run.Parent)
		line = append(line, run)
	}
	return line
}

// WithDescendants returns runs together with those of their descendants that have begun, parents first.
func (tx *Tx) WithDescendants(runs ...Run) []Run {
	runs = slices.Clone(runs)
	for i := 0; i < len(runs); i++ {
		runs = append(runs, bodies[Run](tx, `SELECT r.body FROM children c JOIN runs r ON r.run_key = c.run_key WHERE c.parent_key = $1 ORDER BY c.run_key`, runs[i].Key)...)
	}
	return runs
}

// AncestorEnded reports whether one of a run's ancestors has ended or is stopping.
func (tx *Tx) AncestorEnded(run Run) bool {
	return slices.ContainsFunc(tx.WithAncestors(run)[1:], func(above Run) bool { return above.Stopping || !above.Live() })
}
