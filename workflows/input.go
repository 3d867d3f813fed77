package workflows

import (
	"bytes"
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
)

// changeRecordedChecks marks the histories that hold the verdict on each signal and update.
const changeRecordedChecks = "recorded-checks"

// checked returns the reason to refuse a signal or an update, or nil. The verdict goes into the
// history, and a replay reads it there and does not run check, so a later release may change any
// limit. An activity would do that too, but messages could then overtake one another.
//
// release1 is the check of the histories that hold no verdicts.
func checked(ctx workflow.Context, check, release1 func() *agent.Error) *agent.Error {
	if !hasChange(ctx, changeRecordedChecks) {
		return release1()
	}
	var reason *agent.Error
	verdict := workflow.SideEffect(ctx, func(workflow.Context) any { return check() })
	if err := verdict.Get(&reason); err != nil {
		return reasonFor(err)
	}
	return reason
}

// readChecked decodes a payload that [checked] has let through.
func readChecked[T any](payload []byte) T {
	var value T
	_ = json.NewDecoder(bytes.NewReader(payload)).Decode(&value) // the check has decoded it
	return value
}
