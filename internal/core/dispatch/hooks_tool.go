package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// askHooks lets hooks deny a call, ask about it or rewrite it. None can allow what was not allowed.
func (a *attempt) askHooks(ctx context.Context, tool tools.Tool, judged policy.Judgement) (policy.Judgement, error) {
	var hookAsks string
	err := a.fire(ctx, agent.HookInput{Event: agent.HookPreToolUse, Tool: tool.Name}, func(out agent.HookOutput, failure error) error {
		if out.Permission == agent.HookAsk {
			hookAsks = cmp.Or(out.Reason, "a hook asks for approval")
		}
		err := veto(out, failure)
		if err == nil && out.UpdatedInput != nil {
			a.rewrite(out.UpdatedInput)
			judged, err = a.judge(ctx, tool)
		}
		return err
	})
	switch {
	case hookAsks == "":
		return judged, err
	case judged.Permit == policy.Ask:
		return policy.Judgement{Permit: policy.Ask, Reason: judged.Reason + "; " + hookAsks}, err
	}
	return policy.Judgement{Permit: policy.Ask, Reason: hookAsks}, err
}

// rewrite replaces the call's arguments, and sees to it that the model is told.
func (a *attempt) rewrite(arguments json.RawMessage) {
	a.arguments = arguments
	a.additions = append(a.additions, "A hook changed the call's arguments to: "+string(arguments))
}

// screenRequest lets hooks deny a call before a person is asked. They cannot approve it.
func (a *attempt) screenRequest(ctx context.Context) error {
	return a.fire(ctx, agent.HookInput{Event: agent.HookPermissionRequest, Tool: a.call.Tool}, veto)
}

// review lets hooks add to the result of a call that was made. A hook sees only the text, so one
// that replaces it or objects to it takes the media away too.
func (a *attempt) review(ctx context.Context, result tools.Result) (tools.Result, error) {
	if a.call.Kind != wire.KindTool {
		return result, nil
	}
	event := agent.HookPostToolUse
	if result.Failed {
		event = agent.HookPostToolUseFailure
	}
	if len(a.additions) == 0 && len(a.run.Plan.Hooks(a.dispatcher.Hooks, event, a.call.Tool)) == 0 {
		return result, nil
	}
	response, err := a.run.UncutText(ctx, result)
	if err != nil {
		return result, err
	}
	err = a.fire(ctx, agent.HookInput{Event: event, Tool: a.call.Tool, Response: response}, func(out agent.HookOutput, _ error) error {
		if out.UpdatedOutput != "" {
			result.Text = out.UpdatedOutput
			result.Uncut = ""
		}
		if out.Block {
			a.additions = append(a.additions, "The call was made, and a hook objects to it: "+out.Reason)
		}
		if len(result.Media) > 0 && (out.Block || out.UpdatedOutput != "") {
			result.Media = nil
			a.additions = append(a.additions, "The result's images and PDFs are withheld.")
		}
		return nil
	})
	stop, stopped := errors.AsType[*agent.Error](err)
	if err != nil && !stopped {
		return result, err
	}
	result.Fatal = cmp.Or(stop, result.Fatal)
	result.Text = strings.Join(slices.Concat([]string{result.Text}, a.additions), "\n\n")
	return a.amend(ctx, result)
}
