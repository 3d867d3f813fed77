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
	"github.com/reckon/reckon/policy"
)

func (a *app) usageCommand() *cobra.Command {
	var filter agent.UsageFilter
	command := &cobra.Command{
		Use:   "usage",
		Short: "Show what each tenant has spent",
		Args:  cobra.NoArgs,
		RunE: a.served(func(ctx context.Context, c *client.Client, _ []string) error {
			totals, err := gather(c.Usage(ctx, filter))
			if err != nil {
				return err
			}
			heading := []string{"TENANT", "PERIOD", "PROMPT", "CACHED", "COMPLETION", "MODEL CALLS", "UNKNOWN", "TOOL CALLS", "SANDBOX SECONDS", "COST"}
			return printRows(a, totals, heading, func(t agent.TenantUsage) []string {
				row := []string{t.Tenant, t.Period}
				u := t.Usage
				for _, n := range []int{u.PromptTokens, u.CachedTokens, u.CompletionTokens, u.ModelCalls, u.UnknownCalls, u.ToolCalls, u.SandboxSeconds} {
					row = append(row, strconv.Itoa(n))
				}
				return append(row, policy.DescribeCost(u))
			})
		}),
	}
	flags := command.Flags()
	flags.StringVar(&filter.Tenant, "tenant", "", "show only this `TENANT`")
	periodFlags(command, &filter.From, &filter.To, "what was spent")
	flags.StringVar(&filter.By, "by", "", "a row for each `PERIOD`: day or month")
	return command
}

func (a *app) gcCommand() *cobra.Command {
	var what agent.Collection
	command := &cobra.Command{
		Use:   "gc",
		Short: "Delete what old runs have left in the store and on hosts",
		Args:  cobra.NoArgs,
		RunE: a.served(func(ctx context.Context, c *client.Client, _ []string) error {
			total, err := c.Collect(ctx, what)
			if err != nil {
				return err
			}
			for _, reason := range total.Skipped {
				a.notef("skipped %s\n", reason)
			}
			verb := "deleted"
			if what.DryRun {
				verb = "would delete"
			}
			return a.printDone(total, "%s %s, %s and %.1f MiB of files", verb, text.Count(total.Runs, "run"), text.Count(total.Sessions, "session"), float64(total.Bytes)/(1<<20))
		}),
	}
	flags := command.Flags()
	flags.DurationVar((*time.Duration)(&what.OlderThan), "older-than", 30*24*time.Hour, "spare the runs that ended less than this `DURATION` ago")
	flags.BoolVar(&what.Sessions, "sessions", false, "also delete the named sessions that have been idle as long")
	flags.BoolVar(&what.DryRun, "dry-run", false, "say what would go, and delete nothing")
	return command
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check Temporal, the workers, the store, the disks, the models and confinement",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			found, err := a.diagnose(command.Context())
			if err != nil {
				return err
			}
			err = printRows(a, found, []string{"HEALTH", "CHECK", "DETAIL"}, func(d agent.Diagnosis) []string {
				return []string{string(d.Health), d.Check, d.Detail}
			})
			if err == nil && slices.ContainsFunc(found, func(d agent.Diagnosis) bool { return d.Health == agent.HealthFailing }) {
				return exitFailed
			}
			return err
		},
	}
}

// diagnose reports a server or a worker that cannot be had as a finding, and not as an error.
func (a *app) diagnose(ctx context.Context) ([]agent.Diagnosis, error) {
	if _, err := a.connect(ctx); err != nil {
		return []agent.Diagnosis{{Check: "temporal", Health: agent.HealthFailing, Detail: err.Error()}}, nil
	}
	c, err := a.servedClient(ctx)
	if err != nil {
		return []agent.Diagnosis{{Check: "workers", Health: agent.HealthFailing, Detail: err.Error()}}, nil
	}
	return c.Diagnose(ctx)
}
