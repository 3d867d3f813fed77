package wire

import "github.com/reckon/reckon/agent"

// What a client can ask about one turn.
const (
	// ReadRequest gives an [agent.Inspection] as JSON. The input's Name is the number of the turn.
	ReadRequest ConsoleOp[ReadInput, Chunk] = "ReadRequest"
	// ForkSessionAt is no option of [ForkSession], since an older worker would ignore that and fork all.
	ForkSessionAt ConsoleOp[ForkAtInput, None] = "ForkSessionAt"
)

// ForkAtInput asks for a new session that goes on from a point in another's past.
type ForkAtInput struct {
	ForkInput
	At agent.ForkPoint `json:"at"`
}
