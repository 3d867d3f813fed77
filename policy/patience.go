package policy

// How often a run lets the model try again before it gives up.
const (
	maxRepeats       = 3 // replies with the same calls that got the same results
	maxContinuations = 3 // replies cut by the output limit, in a row
	maxObjections    = 3 // answers sent back for one kind of reason
	maxSummaries     = 4 // tries at one summary
)

// Patience counts a model's fruitless tries.
type Patience struct {
	// Round identifies the last calls and their results. Repeats counts the equal ones in a row.
	Round   string `json:"round,omitempty"`
	Repeats int    `json:"repeats,omitempty"`
	// Cuts counts the replies in a row that were cut short, empty or garbled.
	Cuts int `json:"cuts,omitempty"`
	// Summaries counts the tries at one summary that were of no use.
	Summaries int `json:"summaries,omitempty"`
	// Objections counts the answers that were sent back, by reason.
	Objections map[string]int `json:"objections,omitempty"`
}

// Saw counts a round of calls and results. It reports whether the model should be warned that
// it is going in circles, and whether it has been warned enough.
func (p *Patience) Saw(round string) (warn, stop bool) {
	if round != p.Round {
		p.Round, p.Repeats = round, 0
	}
	p.Repeats++
	return p.Repeats >= maxRepeats, p.Repeats >= 2*maxRepeats
}

// Cut counts a reply that was cut short, and reports whether the model may go on with it.
func (p *Patience) Cut() bool {
	p.Cuts++
	return p.Cuts <= maxContinuations
}

// Object counts an objection to an answer, and reports whether the model may try again.
func (p *Patience) Object(reason string) bool {
	if p.Objections == nil {
		p.Objections = map[string]int{}
	}
	p.Objections[reason]++
	return p.Objections[reason] <= maxObjections
}

// BadSummary counts a summary that was of no use, and reports whether another may be asked for.
func (p *Patience) BadSummary() bool {
	p.Summaries++
	return p.Summaries < maxSummaries
}
