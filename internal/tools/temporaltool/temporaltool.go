// Package temporaltool makes tools of users' own workflows and activities. The run's workflow starts
// the work as its child, and the result is read from Temporal's record of that.
package temporaltool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// maxInputBytes keeps a call's arguments, which pass through histories, well inside a payload.
	maxInputBytes          = 256 << 10
	defaultActivityTimeout = 10 * time.Minute
)

// Config is a workflow or an activity that models may call.
type Config struct {
	Description string `json:"description,omitempty"`
	// Schema is the JSON Schema of the arguments. Empty means any object.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Workflow or Activity names the type to run.
	Workflow string `json:"workflow,omitempty"`
	Activity string `json:"activity,omitempty"`
	// TaskQueue is where it is served. Empty means the run's own.
	TaskQueue string `json:"task_queue,omitempty"`
	// Class sets the retry policy. Empty means "effect", which gets one attempt.
	Class agent.Class `json:"class,omitempty"`
	// Timeout limits a workflow, or one attempt at an activity. Zero means no limit for a
	// workflow, and 10 minutes for an activity.
	Timeout agent.Duration `json:"timeout,omitempty"`
	// OptIn offers the tool only to runs that name it in tools.only.
	OptIn bool `json:"opt_in,omitempty"`
}

// Declared returns the tools of a configuration, as a program would have made them.
func Declared(configured map[string]Config) ([]agent.Tool, error) {
	var declared []agent.Tool
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		c := configured[name]
		if c.Workflow == "" && c.Activity == "" {
			return nil, fmt.Errorf("temporal_tools.%s needs a workflow or an activity", name)
		}
		if !slices.Contains([]agent.Class{"", agent.ClassEffect, agent.ClassIdempotent, agent.ClassRead}, c.Class) {
			return nil, fmt.Errorf("temporal_tools.%s.class is %q; use effect, idempotent or read", name, c.Class)
		}
		declared = append(declared, agent.Tool{
			Name:        name,
			Description: c.Description,
			Schema:      tools.SchemaOrAnyObject(c.Schema),
			Class:       c.Class,
			Timeout:     time.Duration(c.Timeout),
			OptIn:       c.OptIn,
			Temporal:    agent.TemporalTarget{Workflow: c.Workflow, Activity: c.Activity, TaskQueue: c.TaskQueue},
		})
	}
	return declared, nil
}

// Check finds the mistakes in a tool that names a Temporal target.
func Check(tool agent.Tool) error {
	switch {
	case (tool.Temporal.Workflow == "") == (tool.Temporal.Activity == ""):
		return errors.New("it must name either a workflow or an activity")
	case tool.Run != nil || tool.Probe != nil:
		return errors.New("it can have no function and no probe, since Temporal runs it and has the proof")
	case tool.Wait != 0:
		return errors.New("it takes no completion; limit it with a timeout instead of a wait")
	case tool.Timeout < 0:
		return errors.New("its timeout is negative")
	}
	return nil
}

// Prepare returns how a tool's calls are prepared. A call only says what the run's workflow is to start.
func Prepare(tool agent.Tool) func(context.Context, tools.Call) (tools.Action, error) {
	return func(_ context.Context, call tools.Call) (tools.Action, error) {
		if len(call.Arguments) > maxInputBytes {
			return tools.Action{}, errors.New("the arguments are over the limit of 256 KiB")
		}
		work := wire.Work{
			// The id stays within the 255 characters that Temporal's SQL stores allow.
			ID:        fmt.Sprintf("%s.%s-%s", text.Head(call.RunID, 160), tool.Name, text.Digest(call.Key)[:16]),
			Key:       call.Key,
			Workflow:  tool.Temporal.Workflow,
			Activity:  tool.Temporal.Activity,
			TaskQueue: tool.Temporal.TaskQueue,
			Class:     cmp.Or(tool.Class, agent.ClassEffect),
			Timeout:   tool.Timeout,
		}
		if work.Activity != "" {
			work.Timeout = cmp.Or(work.Timeout, defaultActivityTimeout)
		}
		return tools.Action{Intent: plainjson.Must(work), Wait: new(tools.Wait)}, nil
	}
}
