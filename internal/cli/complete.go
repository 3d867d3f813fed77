package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
)

func (a *app) completeCommand() *cobra.Command {
	var completion agent.Completion
	command := &cobra.Command{
		Use:   "complete ID [PENDING] --result TEXT",
		Short: "Give its result to a call that waits for its tool",
		Args:  cobra.RangeArgs(1, 2),
		PreRunE: func(command *cobra.Command, _ []string) error {
			if !command.Flags().Changed("result") {
				return usagef("complete needs --result")
			}
			return nil
		},
	}
	command.Flags().StringVar(&completion.Result, "result", "", "`TEXT` to tell the model as the call's result")
	command.Flags().BoolVar(&completion.Failed, "failed", false, "say that the work has definitely failed")
	byFlag(command, &completion.By)
	return a.decision(command, func(ctx context.Context, run reachable, args []string) error {
		completion.ID = cmp.Or(args...)
		completion.By = cmp.Or(completion.By, whoami())
		served, err := a.servedRun(ctx, run)
		if err != nil {
			return err
		}
		return served.Complete(ctx, completion)
	})
}
