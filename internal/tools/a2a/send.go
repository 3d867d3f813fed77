package a2a

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/system/outbound"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

type sendArguments struct {
	Message string     `json:"message" jsonschema:"the task, with all the context that it needs; or the answer to the agent's question"`
	TaskID  sdk.TaskID `json:"task_id,omitempty" jsonschema:"only when answering: the task that asked for input"`
}

// isReply reports whether a body is an agent's own error, in either of the protocol's bindings.
// No such error proves that nothing happened: the official SDK's server passes on whichever its
// agent returns, and looks a task up after it has started it.
func isReply(body []byte) bool {
	var reply struct {
		// ID is set in JSON-RPC, and Details in HTTP+JSON.
		ID    *json.RawMessage
		Error *struct{ Details []struct{ Domain string } }
	}
	if json.Unmarshal(body, &reply) != nil || reply.Error == nil {
		return false
	}
	for _, detail := range reply.Error.Details {
		if detail.Domain == sdk.ProtocolDomain {
			return true
		}
	}
	return reply.ID != nil
}

func (r remote) prepareSend(ctx context.Context, call tools.Call, in sendArguments) (tools.Action, error) {
	if strings.TrimSpace(in.Message) == "" {
		return tools.Action{}, errors.New("message is empty")
	}
	client, err := r.connect(ctx)
	if err != nil {
		return tools.Action{}, r.failure(err)
	}
	message := sdk.NewMessage(sdk.MessageRoleUser, sdk.NewTextPart(in.Message))
	message.ID = text.Digest(call.Key)[:32]
	var answered string
	if in.TaskID != "" {
		task, err := getTask(ctx, client, in.TaskID)
		if err != nil {
			return tools.Action{}, r.failure(err)
		}
		if !interrupted(task) {
			return tools.Action{}, fmt.Errorf("task %s is %s and waits for no input; leave out task_id to start another", task.ID, stateOf(task))
		}
		message.TaskID = task.ID
		message.ContextID = task.ContextID
		answered = questionOf(task)
	}
	request := &sdk.SendMessageRequest{Message: message, Config: &sdk.SendMessageConfig{ReturnImmediately: true}}

	return tools.Action{Do: func(ctx context.Context) (tools.Result, error) {
		tracked, delivery := outbound.Track(ctx, outbound.Protocol{IsReply: isReply})
		reply, err := client.SendMessage(tracked, request)
		switch {
		case err == nil:
			return receipt(ctx, call, reply, answered)
		case delivery.Refused():
			return tools.Result{}, fmt.Errorf("%w: %w", agent.ErrRejected, r.failure(err))
		default:
			return tools.Result{}, fmt.Errorf("%w (message id %s)", r.failure(err), message.ID)
		}
	}}, nil
}

func receipt(ctx context.Context, call tools.Call, reply sdk.SendMessageResult, answered string) (tools.Result, error) {
	if message, ok := reply.(*sdk.Message); ok {
		return tools.Result{Text: render(ctx, call, message.Parts)}, nil
	}
	task, ok := reply.(*sdk.Task)
	if !ok || task.ID == "" {
		return tools.Result{}, errors.New("the remote agent's reply names no task")
	}
	if settled(task, answered) {
		return report(ctx, call, task), nil
	}
	follow, err := json.Marshal(followArguments{TaskID: task.ID, Answered: answered})
	return tools.Result{Text: fmt.Sprintf("The task was accepted. task_id: %s", task.ID), Follow: follow}, err
}
