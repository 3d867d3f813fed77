package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// gate lets hooks deny a call, ask about it or rewrite it. None can allow what was not allowed.
func (c *call) gate(ctx context.Context, tool entry, judged policy.Judgement) (policy.Judgement, error) {
	var asked *policy.Judgement
	err := c.fire(ctx, agent.HookInput{Event: agent.HookPreToolUse, Tool: tool.Name}, func(out agent.HookOutput, failure error) (err error) {
		if out.Permission == agent.HookAsk {
			asked = &policy.Judgement{Permit: policy.Ask, Reason: cmp.Or(out.Reason, "a hook asks for approval")}
		}
		if err = veto(out, failure); err == nil && out.UpdatedInput != nil {
			c.rewrite(out.UpdatedInput)
			judged, err = c.judge(ctx, tool)
		}
		return err
	})
	if asked != nil && judged.Permit == policy.Ask {
		asked.Reason = judged.Reason + "; " + asked.Reason
	}
	return *cmp.Or(asked, &judged), err
}

// screenRequest lets hooks deny a call before a person is asked. They cannot approve it.
func (c *call) screenRequest(ctx context.Context) error {
	return c.fire(ctx, agent.HookInput{Event: agent.HookPermissionRequest, Tool: c.Call.Tool}, veto)
}

// review lets hooks add to the result of a call that was made. A hook sees only the text, so one
// that replaces it or objects to it takes the media away too.
func (c *call) review(ctx context.Context, result tools.Result) (tools.Result, error) {
	if c.Call.Kind != wire.KindTool {
		return result, nil
	}
	event := agent.HookPostToolUse
	if result.Failed {
		event = agent.HookPostToolUseFailure
	}
	if len(c.context) == 0 && len(c.matching(event, c.Call.Tool)) == 0 {
		return result, nil
	}
	err := c.fire(ctx, agent.HookInput{Event: event, Tool: c.Call.Tool, Response: result.Text}, func(out agent.HookOutput, _ error) error {
		result.Text = cmp.Or(out.UpdatedOutput, result.Text)
		if out.Block {
			c.context = append(c.context, "The call was made, and a hook objects to it: "+out.Reason)
		}
		if len(result.Media) > 0 && (out.Block || out.UpdatedOutput != "") {
			result.Media = nil
			c.context = append(c.context, "The result's images and PDFs are withheld.")
		}
		return nil
	})
	if stop, stopped := errors.AsType[*agent.Error](err); stopped {
		result.Fatal = stop
	} else if err != nil {
		return result, err
	}
	result.Text, c.stored.Reviewed = strings.Join(append([]string{result.Text}, c.context...), "\n\n"), true
	return c.answer(ctx, result, true)
}

// rewrite replaces the call's arguments, and sees to it that the model is told.
func (c *call) rewrite(arguments json.RawMessage) {
	c.arguments = arguments
	c.context = append(c.context, "A hook changed the call's arguments to: "+string(arguments))
}
