package chat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/web/exchange"
	"github.com/reckon/reckon/internal/wire"
)

// ServeA2A answers a JSON-RPC request. A task is a run, and a context a session.
func ServeA2A(x *exchange.Exchange) error {
	if _, _, err := presetOf(x); err != nil {
		return err
	}
	body, err := x.Body(exchange.MaxChatBody)
	if err != nil {
		return err
	}
	x.R.Body = io.NopCloser(bytes.NewReader(body))
	return x.Delegate(a2asrv.NewJSONRPCHandler(tasks{x: x}, a2asrv.WithTransportKeepAlive(15*time.Second)))
}

// ServeAgentCard describes a preset.
func ServeAgentCard(x *exchange.Exchange) error {
	name, preset, err := presetOf(x)
	if err != nil {
		return err
	}
	settings := x.Admin.Config.HTTP
	address := strings.TrimSuffix(cmp.Or(settings.PublicURL, "http://"+x.R.Host), "/") + "/a2a/" + url.PathEscape(name)
	description := cmp.Or(preset.Description, "The agent "+name+".")
	card := a2a.AgentCard{
		Name:                name,
		Description:         description,
		Version:             "1",
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(address, a2a.TransportProtocolJSONRPC)},
		Capabilities:        a2a.AgentCapabilities{Streaming: true},
		DefaultInputModes:   []string{"text/plain", "application/json", "application/pdf", "image/png", "image/jpeg"},
		DefaultOutputModes:  []string{"text/plain", "application/json"},
		Skills:              []a2a.AgentSkill{{ID: name, Name: name, Description: description, Tags: []string{name}}},
	}
	if len(settings.Tokens) > 0 {
		card.SecuritySchemes = a2a.NamedSecuritySchemes{"token": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}}
		card.SecurityRequirements = a2a.SecurityRequirementsOptions{{"token": {}}}
	}
	return exchange.Reply(x, http.StatusOK, card)
}

// tasks is the [a2asrv.RequestHandler] of one request. The library's own keeps tasks in one process's
// memory, and makes up their ids.
type tasks struct{ x *exchange.Exchange }

func inA2ATerms(err error) error {
	if _, done := errors.AsType[*a2a.Error](err); done || err == nil {
		return err
	}
	refusal := exchange.Refusal(err)
	switch exchange.Status(err) {
	case http.StatusNotFound:
		return a2a.NewError(a2a.ErrTaskNotFound, refusal.Error())
	case http.StatusForbidden:
		return a2a.NewError(a2a.ErrUnauthorized, refusal.Error())
	case http.StatusInternalServerError, http.StatusServiceUnavailable:
		return a2a.NewError(a2a.ErrInternalError, refusal.Error())
	}
	return a2a.NewError(a2a.ErrInvalidParams, refusal.Error())
}

// find returns a task's thread and status. A run that is not of the preset's project is no task of its.
func (h tasks) find(ctx context.Context, id a2a.TaskID) (*thread, agent.Status, error) {
	status, err := h.x.Status(ctx, text.Printable(text.Head(cmp.Or(string(id), "?"), 1000)))
	if err != nil {
		return nil, status, err
	}
	t, err := newThread(h.x, status.Scope.Session, nil)
	if err != nil || t.request.Scope != status.Scope {
		return nil, status, agent.Errorf(agent.CodeNotFound, "the agent has no task %.200q", id)
	}
	return t, status, nil
}

func (h tasks) GetTask(ctx context.Context, in *a2a.GetTaskRequest) (*a2a.Task, error) {
	t, status, err := h.find(ctx, in.ID)
	if err != nil {
		return nil, inA2ATerms(err)
	}
	return t.task(status.RunID, t.endingOf(status)), nil
}

func (h tasks) ListTasks(ctx context.Context, in *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	t, err := newThread(h.x, "any", nil)
	if err != nil {
		return nil, inA2ATerms(err)
	}
	scope := t.request.Scope
	size := cmp.Or(in.PageSize, 50)
	runs, next, err := h.x.Runs.ListPage(ctx, client.Filter{Tenant: scope.Tenant, Project: scope.Project, Session: in.ContextID}, in.PageToken, size)
	page := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, PageSize: size, NextPageToken: next}
	for _, status := range runs {
		t.request.Scope.Session = status.Scope.Session
		task := t.task(status.RunID, t.endingOf(status))
		task.Artifacts = nil // a list has only the outline of a result
		if status.Scope.Tenant == scope.Tenant && (in.Status == a2a.TaskStateUnspecified || in.Status == task.Status.State) {
			page.Tasks = append(page.Tasks, task)
		}
	}
	page.TotalSize = len(page.Tasks)
	return page, inA2ATerms(err)
}

func (h tasks) CancelTask(ctx context.Context, in *a2a.CancelTaskRequest) (*a2a.Task, error) {
	t, status, err := h.find(ctx, in.ID)
	if err != nil {
		return nil, inA2ATerms(err)
	}
	if status.Result != nil && status.Result.Outcome != agent.Canceled {
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, "the task has ended")
	}
	run := h.x.Runs.Get(status.RunID)
	if err := run.Cancel(ctx); err != nil {
		return nil, inA2ATerms(err)
	}
	result, err := run.Wait(ctx)
	return t.task(status.RunID, ending{result: &result}), inA2ATerms(err)
}

func (h tasks) SendMessage(ctx context.Context, in *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	t, at, err := h.deliver(ctx, in.Message)
	if err != nil {
		return nil, inA2ATerms(err)
	}
	if in.Config != nil && in.Config.ReturnImmediately {
		return t.task(at.runID, ending{result: at.refused}), nil
	}
	end, err := t.follow(ctx, at, newHistory(), &a2aAudience{send: func(a2a.Event) {}})
	return t.task(at.runID, end), inA2ATerms(err)
}

func (h tasks) SendStreamingMessage(ctx context.Context, in *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return streamTask(ctx, func() (*thread, place, error) { return h.deliver(ctx, in.Message) })
}

func (h tasks) SubscribeToTask(ctx context.Context, in *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return streamTask(ctx, func() (*thread, place, error) {
		t, status, err := h.find(ctx, in.ID)
		at := place{runID: status.RunID}
		if err == nil && status.Result != nil {
			err = a2a.NewError(a2a.ErrUnsupportedOperation, "the task has ended")
		}
		if err == nil {
			at.view, at.refused, err = h.x.View(ctx, wire.RunName{ID: at.runID})
		}
		return t, at, err
	})
}

func (tasks) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (tasks) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (tasks) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (tasks) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return a2a.ErrPushNotificationNotSupported
}

func (tasks) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, a2a.ErrExtendedCardNotConfigured
}
