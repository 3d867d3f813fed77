package a2a

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reckon/reckon/internal/tools"
)

func interrupted(task *sdk.Task) bool {
	return task.Status.State == sdk.TaskStateInputRequired || task.Status.State == sdk.TaskStateAuthRequired
}

// settled reports whether a task has ended, or asks something other than the answered question.
func settled(task *sdk.Task, answered string) bool {
	return task.Status.State.Terminal() || (interrupted(task) && (answered == "" || questionOf(task) != answered))
}

// questionOf tells one request for input from the next, where the agent gives the means.
func questionOf(task *sdk.Task) (id string) {
	if task.Status.Message != nil {
		id = task.Status.Message.ID
	}
	if task.Status.Timestamp != nil {
		id += "@" + task.Status.Timestamp.UTC().Format(time.RFC3339Nano)
	}
	return id
}

func stateOf(task *sdk.Task) string {
	return strings.ToLower(strings.TrimPrefix(task.Status.State.String(), "TASK_STATE_"))
}

// report tells the model of a settled task.
func report(ctx context.Context, call tools.Call, task *sdk.Task) tools.Result {
	sections := []string{fmt.Sprintf("task_id: %s\nstate: %s", task.ID, stateOf(task))}
	if task.Status.Message != nil {
		sections = append(sections, render(ctx, call, task.Status.Message.Parts))
	}
	for _, artifact := range task.Artifacts {
		if artifact != nil {
			sections = append(sections, strings.TrimSpace(artifact.Name+"\n"+render(ctx, call, artifact.Parts)))
		}
	}
	asks := task.Status.State == sdk.TaskStateInputRequired
	if asks {
		sections = append(sections, "The agent needs input. To answer, call this tool again with this task_id.")
	}
	return tools.Result{Text: strings.Join(sections, "\n\n"), Failed: !asks && task.Status.State != sdk.TaskStateCompleted}
}

// render joins text parts with nothing between them, since a streamed answer is cut anywhere.
func render(ctx context.Context, call tools.Call, parts sdk.ContentParts) string {
	var b strings.Builder
	for _, part := range parts {
		if part == nil {
			continue
		}
		switch content := part.Content.(type) {
		case sdk.Text:
			b.WriteString(string(content))
		case sdk.URL:
			fmt.Fprintf(&b, "\n[link: %s]\n", content)
		case sdk.Raw:
			fmt.Fprintf(&b, "\n%s\n", call.Attach(ctx, strings.TrimSpace(part.Filename+" "+part.MediaType), content))
		case sdk.Data:
			encoded, _ := json.Marshal(part.Data()) // it came from JSON
			fmt.Fprintf(&b, "\n%s\n", encoded)
		}
	}
	return strings.TrimSpace(b.String())
}
