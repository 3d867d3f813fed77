package dispatch

import (
	"encoding/json"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/wire"
)

// shownArguments returns a model's arguments as events carry them. A call that the run makes itself has none.
func (a *attempt) shownArguments() (shown json.RawMessage, truncated bool) {
	if a.call.Kind != wire.KindTool {
		return nil, false
	}
	return redact.JSON(a.arguments, a.run.Redact, run.MaxEventText)
}

func (a *attempt) withArguments(data agent.EventData) agent.EventData {
	data.Arguments, data.Truncated = a.shownArguments()
	return data
}
