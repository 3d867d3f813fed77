package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
)

const (
	todoWriteName = "todo_write"
	maxTodoBytes  = 8 << 10
)

type todoInput struct {
	Todos []struct {
		Content string `json:"content"`
		Status  string `json:"status,omitempty" jsonschema:"pending, in_progress or completed"`
	} `json:"todos"`
}

var todoMarks = map[string]string{"": " ", "pending": " ", "in_progress": ">", "completed": "x"}

// render returns the list as the model is shown it.
func (in todoInput) render(redact func(string) string) (string, error) {
	var list strings.Builder
	for _, item := range in.Todos {
		mark, known := todoMarks[item.Status]
		if !known {
			return "", fmt.Errorf("status %q is not pending, in_progress or completed", item.Status)
		}
		fmt.Fprintf(&list, "[%s] %s\n", mark, redact(item.Content))
	}
	if list.Len() > maxTodoBytes {
		return "", fmt.Errorf("the list is %d bytes, over the limit of 8 KiB; shorten the items, or drop those that are completed", list.Len())
	}
	return list.String(), nil
}

func todoRead(r *run.Run) tools.Tool {
	return catalog.Inward("todo_read", "Show the to-do list.", func(ctx context.Context, _ tools.Call, _ struct{}) (tools.Result, error) {
		session, err := r.Session(ctx)
		return tools.Result{Text: cmp.Or(session.Todo, "The to-do list is empty.")}, err
	})
}

func todoWrite(r *run.Run) tools.Tool {
	const description = "Replace the to-do list. Use it for long work: it survives summaries."
	return catalog.Inward(todoWriteName, description, func(ctx context.Context, _ tools.Call, in todoInput) (tools.Result, error) {
		list, err := in.render(r.Redact)
		if err != nil {
			return tools.Result{}, err
		}
		err = r.Update(ctx, func(s *run.State) {
			s.Session.Todo = list
			s.Session.TodoChanged = true
		})
		return tools.Result{Text: "The to-do list is now:\n" + list}, err
	})
}

// TodoAfter returns a session's to-do list as it stood after the last of some entries.
func TodoAfter(tx *store.Tx, session string, lineage []string, redact func(string) string) string {
	var results []chat.Message // of the calls in the entry before
	for _, hash := range slices.Backward(lineage) {
		entry := tx.Entry(session, hash)
		switch {
		case entry.Todo != nil:
			return *entry.Todo
		case entry.Base && len(entry.Messages) == 0:
			return ""
		case entry.Base || len(entry.Messages) == 0:
			continue
		}
		if list, written := todoInCalls(entry.Messages[0].Calls, results, redact); written {
			return list
		}
		results = entry.Messages
	}
	return ""
}

// todoInCalls is for format 1, whose entries have the list only as a call's arguments.
func todoInCalls(calls []chat.Call, results []chat.Message, redact func(string) string) (string, bool) {
	for i, call := range slices.Backward(calls) {
		var in todoInput
		if call.Name != todoWriteName || i >= len(results) || results[i].Failed || json.Unmarshal([]byte(call.Arguments), &in) != nil {
			continue
		}
		if list, err := in.render(redact); err == nil {
			return list, true
		}
	}
	return "", false
}
