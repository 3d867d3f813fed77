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
	return &cobra.Command{
		Use:   "fork FROM TO",
		Short: "Start a session from another's conversation",
		Args:  cobra.ExactArgs(2),
		Long:  "Start a session from another's conversation. No files are copied.\n" + sessionSyntax,
		RunE: a.served(func(ctx context.Context, c *client.Client, args []string) error {
			from, err := parseSession(args[0])
			if err != nil {
				return err
			}
			to, err := parseSession(args[1])
			if err != nil {
				return err
			}
			if err := c.ForkSession(ctx, from, to); err != nil {
				return err
			}
			return a.printDone(to, "forked; go on with: %s", a.suggest("run", "--session", args[1], "PROMPT"))
		}),
	}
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
