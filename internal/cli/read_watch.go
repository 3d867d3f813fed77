package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
)

func (a *app) watchCommand() *cobra.Command {
	var cursor string
	command := &cobra.Command{
		Use:     "watch ID",
		Short:   "Follow a run's events until it ends",
		GroupID: groupLook,
		Args:    cobra.ExactArgs(1),
		RunE: a.served(func(ctx context.Context, c *client.Client, args []string) error {
			if _, run, err := a.find(ctx, args[0]); err == nil && a.isLeft(run) {
				a.noteLeft(args[0])
			} else if err == nil {
				a.noteUnserved(ctx, run)
			}
			// Here the progress is the result.
			told := *a
			told.stderr = a.stdout
			progress := told.newProgress()
			progress.live = true
			for event, err := range c.Get(args[0]).Watch(ctx, cursor) {
				switch {
				case hasCode(err, agent.CodeMalformed):
					return usageError{err}
				case err != nil:
					return err
				case a.json:
					if err := a.printJSON(event); err != nil {
						return err
					}
				case event.Type == agent.EventPending:
					progress.flush()
					a.printf("%s", a.advice(args[0], *event.Data.Pending))
				case event.Type == agent.EventDone:
					progress.flush()
					a.printf("%s", a.summary(*event.Data.Result))
				default:
					progress.show(event)
				}
			}
			return nil
		}),
	}
	command.Flags().StringVar(&cursor, "cursor", "", "go on after the event that had this `CURSOR`")
	return command
}
