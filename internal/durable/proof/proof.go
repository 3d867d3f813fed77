// Package proof holds the one verdict that the lack of evidence must never produce: that an
// action changed nothing. A missing row, a missing file or an error code is no [Ground], so code
// that has only those cannot build the verdict. docs/architecture.md lists where each is used.
package proof

import "encoding/json"

// A Ground is a record that could exist only if an action did not happen, and no longer can.
// The set is closed: a new kind of proof is declared here, with its reason.
type Ground struct{ words string }

// The grounds that reckon establishes itself.
var (
	// NeverClaimed: no action starts without a claim, the journal has none, and it is known to
	// have lost nothing. The transaction that says so also bars a later claim.
	NeverClaimed = Ground{"it was never claimed"}
	// ReadsOnly: the action is a read, or touches only the run's own records.
	ReadsOnly = Ground{"it only reads"}
	// NothingToChange: the action compared what is with what it wanted, and wrote nothing.
	NothingToChange = Ground{"there was nothing to change"}
	// TicketWithdrawn: a command starts by taking a ticket, and another has taken that ticket.
	TicketWithdrawn = Ground{"its ticket to start was withdrawn"}
	// RenameNotMade: a write is one rename, which would have used up its staging file and
	// changed the stamp of its target.
	RenameNotMade = Ground{"the rename that makes the write was not made"}
	// MergeNotBegun: a merge removes a mark before its first change, and the mark is there.
	MergeNotBegun = Ground{"the merge still has the mark that it removes first"}
	// WorkflowNotStarted: Temporal has no workflow of the call's id, none was ever seen, and only an
	// execution that the journal tells to may start it.
	WorkflowNotStarted = Ground{"Temporal has no record of its workflow"}
	// ChildNotRecorded: the action is one commit, and the store that has its claim lacks that commit.
	ChildNotRecorded = Ground{"the store that has its claim has no such child"}
)

// The grounds that reckon takes from someone who is in a position to know.
var (
	// Rejected: the action itself returned agent.ErrRejected, or its worker recorded that it
	// never began it.
	Rejected = Ground{"the action said that it had not begun"}
	// ProbeDeclared: a probe gave the answer that its author has declared to be final.
	ProbeDeclared = Ground{"its probe says that it was not applied and cannot be"}
	// PersonChecked: a person gave the verdict not_applied, and said that the work has stopped.
	PersonChecked = Ground{"a person checked"}
)

// recorded stands for the ground of a verdict that was read back, which is stored without it.
var recorded = Ground{"it was proven when it was recorded"}

// Nothing is the verdict that an action changed nothing. Its zero value is the lack of that verdict.
type Nothing struct{ ground Ground }

// NothingHappened is the only way to reach the verdict.
func NothingHappened(ground Ground) Nothing { return Nothing{ground} }

// Proven reports whether the verdict has been reached.
func (n Nothing) Proven() bool { return n.ground != Ground{} }

// Because gives the ground in words, or "".
func (n Nothing) Because() string { return n.ground.words }

// MarshalJSON writes true or false.
func (n Nothing) MarshalJSON() ([]byte, error) { return json.Marshal(n.Proven()) }

// UnmarshalJSON reads true or false.
func (n *Nothing) UnmarshalJSON(data []byte) error {
	var proven bool
	if err := json.Unmarshal(data, &proven); err != nil {
		return err
	}
	*n = Nothing{}
	if proven {
		n.ground = recorded
	}
	return nil
}
