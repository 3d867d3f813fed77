package cli

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/text"
)

func (a *app) sandboxListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the sessions' sandboxes",
		Args:  cobra.NoArgs,
		RunE: a.served(func(ctx context.Context, c *client.Client, _ []string) error {
			sandboxes, err := gather(c.Sandboxes(ctx))
			if err != nil {
				return err
			}
			return printRows(a, sandboxes, []string{"SANDBOX", "PROVIDER", "PHASE", "SESSION", "RUN"}, func(s agent.SessionSandbox) []string {
				if s.Paused {
					s.Phase += ", paused"
				}
				return []string{s.ID, s.Provider, s.Phase, sessionName(s.Scope), s.RunID}
			})
		}),
	}
}

func (a *app) sandboxCloseCommand() *cobra.Command {
	var abandon bool
	var evidence string
	command := &cobra.Command{
		Use:   "close SANDBOX",
		Short: "Kill an idle session's sandbox, with its files",
		Args:  cobra.ExactArgs(1),
		RunE: a.served(func(ctx context.Context, c *client.Client, args []string) error {
			var err error
			if abandon {
				err = c.AbandonSandbox(ctx, args[0], evidence)
			} else {
				err = c.CloseSandbox(ctx, args[0])
			}
			if err != nil {
				return err
			}
			return a.printDone(map[string]string{"closed": args[0]}, "closed sandbox %s", args[0])
		}),
	}
	command.Flags().BoolVar(&abandon, "abandon", false, "record it as closed without killing it, when no worker can reach it")
	command.Flags().StringVar(&evidence, "evidence", "", "`TEXT` that says why it can be abandoned")
	command.MarkFlagsRequiredTogether("abandon", "evidence")
	return command
}

func (a *app) sandboxSweepCommand() *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use:   "sweep",
		Short: "Kill this deployment's sandboxes that no session has",
		Args:  cobra.NoArgs,
		RunE: a.served(func(ctx context.Context, c *client.Client, _ []string) error {
			orphans, err := c.SweepSandboxes(ctx, dryRun)
			if err != nil {
				return err
			}
			err = printRows(a, orphans, []string{"ORPHAN", "PROVIDER", "RESULT"}, func(o agent.Orphan) []string {
				result := "would be killed"
				if o.Killed {
					result = "killed"
				} else if o.Error != "" {
					result = "not killed: " + o.Error
				}
				return []string{o.ID, o.Provider, result}
			})
			if err == nil && slices.ContainsFunc(orphans, func(o agent.Orphan) bool { return o.Error != "" }) {
				return exitFailed
			}
			return err
		}),
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "list the orphans, and kill none")
	return command
}

func (a *app) hostListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the hosts that have used the store",
		Args:  cobra.NoArgs,
		RunE: a.served(func(ctx context.Context, c *client.Client, _ []string) error {
			hosts, err := gather(c.Hosts(ctx))
			if err != nil {
				return err
			}
			return printRows(a, hosts, []string{"HOST", "NAME", "LAST SEEN", "LIVE RUNS", "RETIRED"}, func(h agent.Host) []string {
				retired := ""
				if h.Retired != nil {
					retired = h.Retired.Evidence
				}
				return []string{h.ID, h.Name, h.Seen.Local().Format(time.DateTime), strconv.Itoa(h.LiveRuns), retired}
			})
		}),
	}
}

func (a *app) hostRetireCommand() *cobra.Command {
	var loss agent.HostLoss
	command := &cobra.Command{
		Use:   "retire HOST --evidence TEXT",
		Short: "Declare a host gone for good, and end the runs that wait for it",
		Args:  cobra.ExactArgs(1),
		RunE: a.served(func(ctx context.Context, c *client.Client, args []string) error {
			loss.Host = args[0]
			told, err := c.RetireHost(ctx, loss)
			if err != nil {
				return err
			}
			return a.printDone(struct {
				Host string   `json:"host"`
				Runs []string `json:"runs"`
			}{loss.Host, append([]string{}, told...)}, "retired host %s, and told %s", loss.Host, text.Count(len(told), "run"))
		}),
	}
	command.Flags().StringVar(&loss.Evidence, "evidence", "", "`TEXT` that says how you know that the host is gone")
	_ = command.MarkFlagRequired("evidence") // fails only for a flag that does not exist
	byFlag(command, &loss.By)
	return command
}
