package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
)

// exitStatus, as an error, ends the command with that status and prints nothing.
type exitStatus int

const (
	exitFailed      exitStatus = 1
	exitUsage       exitStatus = 2
	exitUnknown     exitStatus = 3
	exitCanceled    exitStatus = 4
	exitInterrupted exitStatus = 130
	exitTerminated  exitStatus = 143
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// exitFor returns the error that gives an outcome its exit status.
func exitFor(outcome agent.Outcome) error {
	switch outcome {
	case agent.Succeeded:
		return nil
	case agent.Failed:
		return exitFailed
	case agent.Canceled:
		return exitCanceled
	default:
		return exitUnknown
	}
}

// usageError is a mistake in the command line, the configuration or the request.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// report prints the error that ended command, and returns the exit status.
func (a *app) report(ctx context.Context, command *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errInterrupted):
		return int(exitInterrupted)
	case errors.Is(cause, errTerminated):
		return int(exitTerminated)
	case cause != nil:
		err = cause
	}
	a.notef("reckon: %v\n", err)
	if !a.understood {
		a.notef("usage: %s\n  for more: %s --help\n", command.UseLine(), command.CommandPath())
		return int(exitUsage)
	}
	if _, ok := errors.AsType[usageError](err); ok || hasCode(err, agent.CodeInvalidRequest) {
		return int(exitUsage)
	}
	return int(exitFailed)
}

func hasCode(err error, code agent.Code) bool {
	refusal, ok := errors.AsType[*agent.Error](err)
	return ok && refusal.Code == code
}
