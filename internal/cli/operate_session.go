package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
)

func (a *app) sessionListCommand() *cobra.Command {
	var tenant string
	command := &cobra.Command{
		Use:   "list",
		Short: "List the named sessions, the latest first",
		Args:  cobra.NoArgs,
		RunE: a.served(func(ctx context.Context, c *client.Client, _ []string) error {
			sessions, err := gather(c.Sessions(ctx))
			if err != nil {
				return err
			}
			sessions = slices.DeleteFunc(sessions, func(s agent.Session) bool { return tenant != "" && s.Scope.Tenant != tenant })
			slices.SortFunc(sessions, func(a, b agent.Session) int { return b.Updated.Compare(a.Updated) })
			return printRows(a, sessions, []string{"SESSION", "STATE", "LAST RUN", "UPDATED"}, func(s agent.Session) []string {
				state := "idle"
				if s.Live {
					state = "live"
				} else if s.OpenEffects > 0 {
					state = string(agent.StateNeedsReconciliation)
				}
				return []string{sessionName(s.Scope), state, s.RunID, s.Updated.Local().Format(time.DateTime)}
			})
		}),
	}
	command.Flags().StringVar(&tenant, "tenant", "", "list only this `TENANT`'s")
	return command
}

const sessionSyntax = "A session is written TENANT/PROJECT/SESSION, or just SESSION."

func (a *app) sessionForkCommand() *cobra.Command {
	var at agent.ForkPoint
	var atTurn bool
	command := &cobra.Command{
		Use:   "fork FROM TO",
		Short: "Start a session from another's conversation",
		Args:  cobra.ExactArgs(2),
		Long:  "Start a session from another's conversation. No files are copied.\n" + sessionSyntax,
		PreRunE: func(command *cobra.Command, _ []string) error {
			atTurn = command.Flags().Changed("turn")
			if at.RunID != "" && !atTurn {
				return usagef("--run says whose turn --turn means; give that too")
			}
			return nil
		},
		RunE: a.served(func(ctx context.Context, c *client.Client, args []string) error {
			from, err := parseSession(args[0])
			if err != nil {
				return err
			}
			to, err := parseSession(args[1])
			if err != nil {
				return err
			}
			if atTurn {
				err = c.ForkSessionAt(ctx, from, to, at)
			} else {
				err = c.ForkSession(ctx, from, to)
			}
			if err != nil {
				return err
			}
			return a.printDone(to, "forked; go on with: %s", a.suggest("run", "--session", args[1], "PROMPT"))
		}),
	}
	command.Flags().IntVar(&at.Turn, "turn", 0, "fork the conversation as it was before turn `N`")
	command.Flags().StringVar(&at.RunID, "run", "", "the `ID` of the run that has that turn (default: the session's last)")
	return command
}

func (a *app) sessionDeleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete SESSION",
		Short: "Delete a session with its runs, and its sandbox or managed workspace",
		Args:  cobra.ExactArgs(1),
		Long:  "Delete a session with its runs, and its sandbox or managed workspace. Its usage stays in the ledger.\n" + sessionSyntax,
		RunE: a.served(func(ctx context.Context, c *client.Client, args []string) error {
			scope, err := parseSession(args[0])
			if err != nil {
				return err
			}
			if err := c.DeleteSession(ctx, scope); err != nil {
				return err
			}
			return a.printDone(scope, "deleted session %s", sessionName(scope))
		}),
	}
}
