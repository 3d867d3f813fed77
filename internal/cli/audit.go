package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/cli/export"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
)

// moment is a flag's time: a date in UTC, RFC 3339, or so long ago.
type moment struct{ at *time.Time }

func (moment) Type() string { return "time" }

func (moment) String() string { return "" }

func (m moment) Set(written string) (err error) {
	written = strings.TrimSpace(written)
	if ago, isAge := parseAge(written); isAge {
		*m.at = time.Now().Add(-ago)
		return nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if *m.at, err = time.Parse(layout, written); err == nil {
			return nil
		}
	}
	return errors.New("write a date such as 2027-01-31, a time in RFC 3339, or an age such as 7d or 36h")
}

func parseAge(written string) (time.Duration, bool) {
	if days, inDays := strings.CutSuffix(written, "d"); inDays {
		count, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(count) * 24 * time.Hour, err == nil
	}
	age, err := time.ParseDuration(written)
	return age, err == nil && age >= 0
}

func periodFlags(command *cobra.Command, from, to *time.Time, what string) {
	command.Flags().Var(moment{from}, "from", "only "+what+" from this `TIME` on: a date in UTC, RFC 3339, or an age such as 7d")
	command.Flags().Var(moment{to}, "to", "only "+what+" before this `TIME`")
}

func (a *app) pendingCommand() *cobra.Command {
	var tenant string
	command := &cobra.Command{
		Use:     "pending",
		Short:   "Show all that waits for a person, oldest first",
		GroupID: groupLook,
		Args:    cobra.NoArgs,
		RunE: a.served(func(ctx context.Context, c *client.Client, _ []string) error {
			all, err := gather(c.Pending(ctx, tenant))
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(all)
			case len(all) == 0:
				a.notef("nothing waits for a person\n")
			}
			for _, pending := range all {
				a.printf("%s", a.advice(pending.RunID, pending))
			}
			return nil
		}),
	}
	command.Flags().StringVar(&tenant, "tenant", "", "only this `TENANT`'s")
	return command
}

func (a *app) effectsCommand() *cobra.Command {
	var filter agent.EffectFilter
	var format string
	var asCSV bool
	command := &cobra.Command{
		Use:     "effects",
		Short:   "List what agents have done, and who allowed it",
		Example: "  reckon effects --tool refund --from 7d\n  reckon effects --tenant acme --from 2027-01-01 --to 2027-02-01 --csv >january.csv",
		GroupID: groupLook,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			asCSV = asCSV || format == "csv"
			if format != "text" && format != "csv" || asCSV && a.json {
				return usagef("the format is text or csv, or else --json")
			}
			return nil
		},
		RunE: a.served(func(ctx context.Context, c *client.Client, _ []string) error {
			all, err := gather(c.Effects(ctx, filter))
			if err != nil {
				return err
			}
			if asCSV {
				return export.CSV(a.stdout, effectsAsCSV(all))
			}
			return printRows(a, all, []string{"TIME", "RUN", "TENANT", "TOOL", "OUTCOME", "APPROVED BY", "DECIDED BY", "ARGUMENTS"}, func(e agent.Effect) []string {
				return []string{e.Time.Local().Format(time.DateTime), e.RunID, e.Tenant, e.Tool, string(e.Outcome), e.ApprovedBy, e.DecidedBy, text.Line(argumentsOf(e), 200)}
			})
		}),
	}
	flags := command.Flags()
	flags.StringVar(&filter.Tool, "tool", "", "only the calls of this `TOOL`")
	flags.StringVar(&filter.Tenant, "tenant", "", "only this `TENANT`'s")
	periodFlags(command, &filter.From, &filter.To, "what was started")
	flags.StringVar(&format, "format", "text", "the `FORMAT`: text, or csv that is safe in a spreadsheet")
	flags.BoolVar(&asCSV, "csv", false, "the same as --format csv")
	return command
}

func argumentsOf(e agent.Effect) string {
	switch {
	case e.Deleted:
		return "(deleted)"
	case string(e.Arguments) == "null":
		return ""
	}
	return string(plainjson.Unescape(e.Arguments))
}

func effectsAsCSV(all []agent.Effect) [][]string {
	rows := [][]string{{"time", "run_id", "tenant", "tool", "arguments", "state", "outcome", "approved_by", "decided_by", "result", "id"}}
	for _, e := range all {
		rows = append(rows, []string{
			e.Time.UTC().Format(time.RFC3339), e.RunID, e.Tenant, e.Tool, argumentsOf(e), e.State, string(e.Outcome), e.ApprovedBy, e.DecidedBy, e.Result, e.ID,
		})
	}
	return rows
}
