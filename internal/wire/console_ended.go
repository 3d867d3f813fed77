package wire

import "github.com/reckon/reckon/agent"

// What only the store can tell of runs that have ended.
const (
	// ReadResult gives the result of a run whose workflow closed without one.
	ReadResult ConsoleOp[ClosedRun, agent.Result] = "ReadResult"
	// ListUnresolved gives the ended runs that have open effects. It takes the [Page.Next] of the
	// page before.
	ListUnresolved ConsoleOp[string, Page[agent.Status]] = "ListUnresolved"
)

// ClosedRun names a run, and the execution with which its workflow closed.
type ClosedRun struct {
	Run       RunName `json:"run"`
	Execution string  `json:"execution"`
}
