package hook

import "github.com/reckon/reckon/agent"

// Config maps the name of an event to its command hooks, in the shape that other agents use.
type Config map[string][]Group

// Group is a list of commands for the tools that Matcher selects.
type Group struct {
	// Matcher is a tool's name, or a regular expression for the whole of it. Empty and "*"
	// match every tool.
	Matcher string    `json:"matcher,omitempty"`
	Hooks   []Command `json:"hooks"`
}

// Command is a shell command that reads an event as JSON on its standard input.
type Command struct {
	// Type is "command", or empty.
	Type    string `json:"type,omitempty"`
	Command string `json:"command"`
	// Timeout is in seconds. Zero means 60.
	Timeout float64 `json:"timeout,omitempty"`
	// ReadOnly declares that the command changes nothing, so that it may run again if it is lost.
	ReadOnly bool `json:"read_only,omitempty"`
	// Async lets the run go on while the command works. Of its answer, only the context counts.
	Async  bool             `json:"async,omitempty"`
	Limits agent.HookLimits `json:"limits,omitzero"`
	// Env is added to the few variables that the command inherits from the worker.
	Env map[string]string `json:"env,omitempty"`
}
