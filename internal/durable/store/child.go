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
	// Copy is a writing child's own workspace, and Base the checkpoint from which it was made.
	Copy string `json:"copy,omitempty"`
	Base string `json:"base,omitempty"`
	// Successor is the id of the child that continued this one, and took over its copy.
	Successor string        `json:"successor,omitempty"`
	Merged    bool          `json:"merged,omitempty"`
	Result    *agent.Result `json:"result,omitempty"`
}

// Child loads a child by its key.
func (tx *Tx) Child(key string) (Child, bool) {
	return body[Child](tx, `SELECT body FROM children WHERE run_key = $1`, key)
}

// Children returns a run's children.
func (tx *Tx) Children(parent string) []Child {
	return bodies[Child](tx, `SELECT body FROM children WHERE parent_key = $1 ORDER BY run_key`, parent)
}

// ChildWithCopy finds a child by the last element of its copy's path. It reads the whole table.
func (tx *Tx) ChildWithCopy(name string) (Child, bool) {
	children := bodies[Child](tx, `SELECT body FROM children WHERE body LIKE $1`, "%"+name+"%")
	if i := slices.IndexFunc(children, func(c Child) bool { return filepath.Base(c.Copy) == name }); i >= 0 {
		return children[i], true
	}
	return Child{}, false
}

// PutChild stores a child.
func (tx *Tx) PutChild(c Child) {
	tx.exec(`INSERT INTO children VALUES ($1, $2, $3) ON CONFLICT (run_key) DO UPDATE SET body = excluded.body`, c.Key, c.Parent, encode(tx, c))
}

// AncestorEnded reports whether one of a run's ancestors has ended or is stopping.
func (tx *Tx) AncestorEnded(run Run) bool {
	for run.Parent != "" {
		if run, _ = tx.Run(run.Parent); run.Stopping || !run.Live() {
			return true
		}
	}
	return false
}
