package policy

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

var advice = map[agent.Code]string{
	agent.CodeInvalidRequest:   "Correct what the reason names, and start the run under a new id.",
	agent.CodeIDConflict:       "The id or the key was used for another request. Choose a new one.",
	agent.CodeDuplicate:        "The session has had this message. Follow the run that the error names as its holder.",
	agent.CodeNotFound:         "Check the id and the tenant. The records may have been deleted.",
	agent.CodeSessionBusy:      "Wait for the run that has the session, send it a message, or cancel it.",
	agent.CodeWorkspaceBusy:    "Wait for the run that has the workspace, or cancel it.",
	agent.CodeTenantBusy:       "Try again when one of the tenant's runs has ended, or raise max_runs_per_tenant.",
	agent.CodeUnenforceable:    "The host cannot keep a limit that the request sets. See reckon doctor; use another host, or drop the limit.",
	agent.CodeModelAuth:        "Give the worker a valid key for the model's profile, and go on in the session.",
	agent.CodeModelQuota:       "Raise the provider's quota or spending cap, and go on in the session.",
	agent.CodeModelRejected:    "The provider refused the request. Look at it with reckon inspect, and correct the profile or the input.",
	agent.CodeModelUnavailable: "Go on in the session when the provider is back. A fallback or a longer retry_for rides the next outage out.",
	agent.CodeContextOverflow:  "Use a model with a larger window, fewer tools or a shorter prompt. The session's next run begins from a recap.",
	agent.CodeBudgetExceeded:   "Read the transcript. If the work was on its way, go on in the session with a larger budget.",
	agent.CodeNoProgress:       "The model went in circles, or gave nothing usable. Read the transcript, and change the prompt or the model.",
	agent.CodeReplayDiverged:   "The model made another call than in the past run. The result's divergence shows both.",
	agent.CodeOutputInvalid:    "The answer did not fit output_schema. Simplify the schema, or use a stronger model.",
	agent.CodeTargetMissing:    "The model did not write a file in targets. Name it in the prompt, and go on in the session.",
	agent.CodeChecksFailed:     "Read the failed check's output, which is an artifact, and go on in the session.",
	agent.CodeSetupFailed:      "Correct the repository's address, its credentials or the setup command that the reason names.",
	agent.CodePushFailed:       "Look at the branch and at the worker's git credentials. The changes are kept: see reckon diff.",
	agent.CodeHookBlocked:      "A hook stopped the run, and the reason is the hook's. Change the request or the hook.",
	agent.CodeToolUnavailable:  "Give every worker on the queue the tool or the MCP server that the reason names.",
	agent.CodeSandboxFailed:    "Check the sandbox provider's key, template and limits, and start the run again.",
	agent.CodeSandboxBusy:      "The session's sandbox is being made or closed. Try again in a moment.",
	agent.CodeSandboxLost:      "The sandbox has gone, with its files. The session's next run gets a new one.",
	agent.CodeSessionMoved:     "Another run has had the session since. Start a new run, and do not reset this one.",
	agent.CodeSessionCorrupt:   "A stored record is missing or altered. Restore the store, or use a new session.",
	agent.CodeStoreMismatch:    "Workers on this queue have different stores. Give them one, or a queue each.",
	agent.CodeHostLost:         "The workspace's host is gone. Settle what reckon pending lists, and start again in a new session.",
	agent.CodeEffectUnknown:    "Find out whether the unresolved action took effect, and say so in the inbox or with reckon reconcile. Do not run it again before.",
	agent.CodeCanceled:         "Settle anything that is unresolved. The session can go on with a new run.",
	agent.CodeTerminated:       "Settle what reckon pending lists for the run. Next time cancel it, which lets it stop its work.",
	agent.CodeInternal:         "Read the worker's log, and report it as a bug.",
	agent.CodeMalformed:        "Correct the payload. The reason says what is wrong with it.",
	agent.CodeNotPending:       "It has been decided, or was never pending. Read the status again.",
	agent.CodeStaleDigest:      "The record has changed since you saw it. Read it again before you decide.",
	agent.CodeOwnerAlive:       "The action is still under way. Let it finish or stop it, or abandon it.",
	agent.CodeUnauthorized:     "The token, the tenant or the worker's authorizer does not allow it. Ask someone who may.",
	agent.CodeRunClosed:        "The run has ended. Start another in its session.",
	agent.CodeConflict:         "Something else is in the way, which the reason names. Try again once it is not.",
	agent.CodeLimited:          "Send less, or less often. The reason names the limit.",
	agent.CodeUnavailable:      "Temporal, the store or a host does not answer. The request is safe to repeat with the same id or key.",
}

// Advice says what to do about an error.
func Advice(code agent.Code) string { return cmp.Or(advice[code], "Read the reason.") }

// DescribeUsage puts what a run has spent in words.
func DescribeUsage(usage agent.Usage) string {
	parts := []string{
		text.Count(usage.ModelCalls, "model call"),
		text.Count(usage.ToolCalls, "tool call"),
		text.Count(usage.PromptTokens+usage.CompletionTokens, "token"),
	}
	if dollars := DescribeCost(usage); dollars != "" {
		parts = append(parts, dollars)
	}
	return strings.Join(parts, ", ")
}

// DescribeCost is empty where nothing is known to have been paid, and ends in + where more may have been.
func DescribeCost(usage agent.Usage) string {
	if usage.CostUSD == 0 {
		return ""
	}
	dollars := fmt.Sprintf("$%.4f", usage.CostUSD)
	if usage.CostUSD < 0.0001 {
		dollars = fmt.Sprintf("$%.6f", usage.CostUSD)
	}
	if usage.UnpricedCalls > 0 {
		dollars += "+"
	}
	return dollars
}
