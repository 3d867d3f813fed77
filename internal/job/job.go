// Package job runs commands under supervisors that outlive the worker.
package job

import (
	"context"
	"time"
)

// Runner runs jobs on this host or in a sandbox. Whatever a job's starter does next, dying
// included, any later Runner for the same place can find out how the job ended. An id is made
// of letters, digits and hyphens, and starts at most once.
type Runner interface {
	// Start returns once the job is under way. ctx does not limit the job. If the error wraps
	// agent.ErrRejected the command did not start; after any other, only Settle can tell.
	Start(ctx context.Context, id string, spec Spec) error
	// Wait returns when the job is no longer running, or with ctx's error.
	Wait(ctx context.Context, id string) (Status, error)
	// Settle returns the job's status now. If that is [NeverStarted], it has also made sure
	// that a Start still in flight will not start it.
	Settle(ctx context.Context, id string) (Status, error)
	// Stop ends the job's whole process tree, and is otherwise like Settle. Only [Exited] and
	// [NeverStarted] prove that nothing is left running.
	Stop(ctx context.Context, id string) (Status, error)
	// Tail returns up to limit bytes from the end of the output, none of them before offset
	// from, and the offset at which they begin.
	Tail(ctx context.Context, id string, from int64, limit int) (output []byte, offset int64, err error)
}

// Spec describes a command. It runs in the workspace's root with no standard input.
type Spec struct {
	// Command is a shell script.
	Command string
	// Python makes Command a Python program instead.
	Python bool
	// Timeout is when the whole process tree is killed.
	Timeout time.Duration
	// Setup gives the command the network access that the operator allows workspace.setup.
	Setup bool
}

// State is where a job is in its life.
type State string

const (
	// NeverStarted means that the command has not run and never will.
	NeverStarted State = "never_started"
	// Running means that the supervisor is alive.
	Running State = "running"
	// Exited means that the command and all its descendants are gone.
	Exited State = "exited"
	// Lost means that the supervisor died without a word. Its children may live on.
	Lost State = "lost"
)

// Status is what is known of a job.
type Status struct {
	State State
	// Output is standard output and error together: valid UTF-8, and past 64 KiB only the head
	// and the tail, with a line that says how much was left out.
	Output string

	// The rest is set once the job has exited.

	// ExitStatus is 128 plus the signal's number for a command that was killed.
	ExitStatus int
	TimedOut   bool
	Stopped    bool
	// Changed lists the workspace paths that differ from before the command. It is nil if that
	// is unavailable, and empty if none do.
	Changed []string
	// Hints name the settings that would lift the denials that the output suggests.
	Hints []string
}
