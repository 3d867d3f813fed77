package wire

// QueryPosition asks a run, even a closed one, for its [RunPosition].
const QueryPosition = "reckon.position"

// RunPosition is what Temporal knows of a run that the store could lose.
type RunPosition struct {
	// Marks name the latest commits that the workflow has heard of. Each activity of a run gets
	// them as its second argument.
	Marks []string `json:"marks,omitempty"`
	// Silent are the dispatches that no worker has answered, and no inspection has covered.
	Silent []SilentCall `json:"silent,omitempty"`
}

// SilentCall is an attempt that may have claimed without Temporal hearing of it.
type SilentCall struct {
	Call    Call `json:"call"`
	Attempt int  `json:"attempt"`
	// Marks are those that it was sent with.
	Marks []string `json:"marks,omitempty"`
}

// Marked is the part of an activity's output that names its last commit. An error has it as its
// second detail.
type Marked struct {
	Mark string `json:"mark,omitempty"`
}

// Marking is an output that embeds [Marked].
type Marking interface{ Marker() *Marked }

// Marker gives access to the mark of the output that embeds m.
func (m *Marked) Marker() *Marked { return m }
