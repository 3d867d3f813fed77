package wire

import "github.com/reckon/reckon/agent"

// Report stores a child's result with its parent.
const Report Op[ReportInput, None] = "Report"

// EndedChildren returns the ids of the children whose results a run has been given.
const EndedChildren Op[Ref, []string] = "EndedChildren"

// SignalChild carries a [ChildNews] to a parent.
const SignalChild = "reckon.child"

// TeamOrder is what a call needs done about one of the run's children.
type TeamOrder struct {
	// ID is the child's workflow id.
	ID string `json:"id"`
	// Start is the key of a child to start, which may be tried again Retries times.
	Start   string       `json:"start,omitempty"`
	Retries int          `json:"retries,omitempty"`
	Steer   *agent.Steer `json:"steer,omitempty"`
	Cancel  bool         `json:"cancel,omitempty"`
	Await   bool         `json:"await,omitempty"`
}

// ChildNews is a child's state, as far as its parent needs it.
type ChildNews struct {
	ID      string          `json:"id"`
	Pending []agent.Pending `json:"pending,omitempty"`
	Outage  *agent.Outage   `json:"outage,omitempty"`
	Done    bool            `json:"done,omitempty"`
	// Starting is set while the parent waits for Temporal to start the child.
	Starting bool `json:"-"`
}

// ReportInput carries the result of a child's last try.
type ReportInput struct {
	Ref    Ref          `json:"ref"`
	Result agent.Result `json:"result"`
}
