package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/internal/models/llm"
)

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "resume ID",
		Short:   "Go on with a local run whose `reckon run` was killed",
		GroupID: groupStart,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			c, run, err := a.find(ctx, args[0])
			if err == nil {
				err = a.takeOver(ctx, c, run)
			}
			if err != nil {
				return err
			}
			return a.attend(ctx, c, c.client(run.queue).Get(args[0]))
		},
	}
}

// takeOver serves a local run that its process has left. Any other run it leaves as it is.
func (a *app) takeOver(ctx context.Context, c *connection, run runView) error {
	if !run.open || !a.knows(run.queue) {
		return nil
	}
	if taken, err := a.takeQueue(ctx, run.queue); err != nil || !taken {
		return err
	}
	config, err := a.restore(run.queue)
	if err != nil {
		return err
	}
	// Without its key the run would fail, where it can just as well stay paused.
	if profile, known := a.profiles()["default"]; known {
		if _, err := llm.Key(profile); err != nil {
			return usageError{err}
		}
	}
	return a.serveOwn(c, config)
}

func (a *app) waitCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "wait ID",
		Short:   "Wait for a run to end, and print its result",
		GroupID: groupLook,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			c, run, err := a.find(ctx, args[0])
			if err != nil {
				return err
			}
			if a.isLeft(run) {
				a.noteLeft(args[0])
			}
			a.noteUnserved(ctx, run)
			for _, pending := range run.status.Pending {
				a.notef("%s", a.advice(args[0], pending))
			}
			result, err := a.clientFor(ctx, c, run).Get(args[0]).Wait(ctx)
			if err != nil {
				return err
			}
			return a.printResult(result, false)
		},
	}
}
