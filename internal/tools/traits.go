package tools

import (
	"github.com/reckon/reckon/internal/wire"
)

// Traits say how a run treats a tool, so that nothing has to know the tool by its name. They belong
// to the worker's code, and a plan does not store them.
type Traits struct {
	// Ambient marks a tool that the operator added: the host's, an MCP server's, a remote agent,
	// web search. MCP is set as well for the second.
	Ambient bool
	MCP     bool
	// OptIn keeps it from the runs that do not name it.
	OptIn bool
	// Own marks a tool that concerns only the run's own conversation. tools.only does not take it
	// away, and no child inherits it.
	Own bool
	// Exact lets a run have it whose workspace is a list of exact files.
	Exact bool

	// Command marks a tool that runs a program, under a supervisor that can outlive the worker.
	Command bool
	// FilesOnly marks one that changes nothing but files in the workspace, which a rewind can undo.
	FilesOnly bool
	// Searches marks one that reads files below its path, which rules may protect.
	Searches bool
	// ReadsPath marks one that only reads what its path names, which may then be in a skill of the worker's.
	ReadsPath bool
	// Polls marks one that a model waits with, by making the same call again.
	Polls bool
	// Final marks one whose call is the run's answer.
	Final bool
	// Steers marks one that changes the course of the run, though it changes nothing in the world.
	Steers bool
	// Handoff marks the one that passes the conversation to another agent.
	Handoff bool
	// Team marks the tools of a run that has children, and Delegates the one that starts them.
	Team      bool
	Delegates bool
}

// NeedsCheckpoint reports whether an effect of a tool with these traits may change the workspace's
// files in a way that a rewind takes back.
func (t Traits) NeedsCheckpoint(call wire.Call) bool {
	return call.InWorkspace && !t.Delegates && (call.Kind == wire.KindTool || t.FilesOnly)
}
