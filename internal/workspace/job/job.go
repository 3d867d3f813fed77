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
	// Reserve records spec's ticket, and starts nothing. It must come before the job's effect is
	// claimed, or CallOff could prove nothing of a starter that died in between.
	Reserve(ctx context.Context, id string, spec Spec) error
	// Start takes the ticket and returns once the job is under way. ctx does not limit the job.
	// If the error wraps agent.ErrRejected the command did not start; after any other, only
	// CallOff can tell.
	Start(ctx context.Context, id string, spec Spec) error
	// CallOff takes the ticket if it is still there, so that a Start in flight will fail. It returns
	// [NeverStarted] if it or an earlier CallOff took the original, and is otherwise like Settle.
	// No other method returns that state. A job of release 1 has no ticket: pass "".
	CallOff(ctx context.Context, id, ticket string) (Status, error)
	// Wait returns when the job is no longer running, or with ctx's error.
	Wait(ctx context.Context, id string) (Status, error)
	// Settle returns the job's status now.
	Settle(ctx context.Context, id string) (Status, error)
	// Stop ends the job's whole process tree, and is otherwise like Settle. Only [Exited] proves
	// that nothing is left running.
	Stop(ctx context.Context, id string) (Status, error)
	// Tail returns up to limit bytes from the end of the output, none of them before offset
	// from, and the offset at which they begin.
	Tail(ctx context.Context, id string, from int64, limit int) (output []byte, offset int64, err error)
}

// Spec describes a command. It runs in the workspace's root with no standard input.
type Spec struct {
	// Ticket is the right to start the job. It has the form of an id, and is never used again.
	Ticket string
	// Command is a shell script.
	Command string
	// Python makes Command a Python program instead.
	Python bool
	// Timeout is when the whole process tree is killed.
	Timeout time.Duration
	// Setup gives the command the network access that the operator allows workspace.setup.
	Setup bool
	// LongOutput has [Status.Output] begin with [LongHead] bytes once the job has exited.
	LongOutput bool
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
	// Lost means that there is neither a supervisor nor an exit record. The command may have
	// run, and its processes may live on.
	Lost State = "lost"
)

// Trouble is what has gone wrong with a job's record.
type Trouble string

const (
	// RecordMissing means that nothing shows whether the command started.
	RecordMissing Trouble = "missing"
	// RecordCopied means that the ticket was not taken, but is not the original either.
	RecordCopied Trouble = "copied"
	// ResultUnwritten means that the command has ended and the disk has refused its exit record.
	// While the job is [Running] its supervisor still tries.
	ResultUnwritten Trouble = "unwritten"
	// OutputDropped means that the disk refused some of the output of a job that has exited.
	OutputDropped Trouble = "dropped"
)

// Status is what is known of a job.
type Status struct {
	State State
	// Output is standard output and error together: valid UTF-8, and past 64 KiB only the head
	// and the tail, with a line that says how much was left out. See also [Spec.LongOutput].
	Output string
	// Trouble is usually empty. With it, Where names the place that keeps the job's record.
	Trouble Trouble
	Where   string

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
