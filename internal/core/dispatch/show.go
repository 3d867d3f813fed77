package dispatch

import (
	"encoding/json"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/tools"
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

// preview is what Temporal's history shows of a call that has its result.
func (a *attempt) preview(result tools.Result) *wire.CallPreview {
	if !a.dispatcher.Config.ShowsPreviews() {
		return nil
	}
	shown := &wire.CallPreview{Result: wire.PreviewResult(result.Text), Failed: result.Failed}
	if a.call.Kind == wire.KindTool {
		shown.Arguments = wire.PreviewArguments(a.arguments, a.run.Redact)
	}
	if a.verdict == nil || a.verdict.Approved {
		shown.ApprovedBy = text.Line(a.approver(), maxNameBytes)
	}
	return shown
}

const maxNameBytes = 100

// refusal says why a call was not made, or is "" if it was.
func (a *attempt) refusal(result tools.Result) string {
	var headline string
	switch denied := a.verdict != nil && !a.verdict.Approved; {
	case result.Harmless != proof.NothingHappened(proof.NeverClaimed):
		return ""
	case denied && a.verdict.By != "":
		headline = "denied by " + text.Line(a.verdict.By, maxNameBytes)
	case denied:
		headline = "denied"
	default:
		headline = "refused"
	}
	if !a.dispatcher.Config.ShowsPreviews() {
		return headline
	}
	return headline + ": " + wire.PreviewResult(strings.TrimPrefix(result.Text, "Error: "))
}
