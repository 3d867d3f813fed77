package cli

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/policy"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status ID",
		Short:   "Show what a run is doing, and what it waits for",
		GroupID: groupLook,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			c, run, err := a.find(ctx, args[0])
			if err != nil {
				return err
			}
			status := run.status
			if a.isLeft(run) {
				defer a.noteLeft(args[0])
			} else if status, err = a.clientFor(ctx, c, run).Get(args[0]).Status(ctx); err != nil {
				return err
			}
			if a.json {
				return a.printJSON(status)
			}
			a.printStatus(status)
			return nil
		},
	}
}

func (a *app) printStatus(s agent.Status) {
	if s.Result != nil {
		a.printf("%s", a.summary(*s.Result))
	} else {
		a.printf("run %s: %s, turn %d (%s)\n", s.RunID, s.State, s.Turn, policy.DescribeUsage(s.Usage))
	}
	for _, field := range [][2]string{{"started", startedAt(s)}, {"session", sessionName(s.Scope)}, {"host", s.Host}, {"confined", strings.Join(s.Guarantees, ", ")}} {
		if field[1] != "" {
			a.printf("%s\n", indented(field[0]+": "+field[1]))
		}
	}
	if outage := s.Outage; outage != nil {
		a.printf("%s\n", indented(describeOutage(*outage)))
		a.printf("%s\n", indented("next try: "+outage.NextTry.Local().Format(time.DateTime)))
	}
	for _, warning := range s.Warnings {
		a.printf("%s\n", indented("warning: "+warning))
	}
	for _, refusal := range s.Refusals {
		a.printf("%s\n", indented("refused "+refusal.Signal+": "+string(refusal.Code)+": "+refusal.Reason))
	}
	for _, pending := range s.Pending {
		a.printf("%s", a.advice(s.RunID, pending))
	}
}

func describeOutage(outage agent.Outage) string {
	if outage.Until.IsZero() {
		return outage.Reason
	}
	return "no model answers, and the run waits for one until " + outage.Until.Local().Format(time.DateTime) + ": " + outage.Reason
}

func startedAt(s agent.Status) string {
	if s.Started.IsZero() {
		return ""
	}
	return s.Started.Local().Format(time.DateTime)
}

var runStates = []string{
	string(agent.StateRunning), string(agent.StateNeedsApproval), string(agent.StateNeedsReconciliation),
	string(agent.StateWaitingForHost), string(agent.StateWaitingForModel), string(agent.StateWaitingForTool), string(agent.StateDone),
}

func (a *app) listCommand() *cobra.Command {
	var (
		filter   client.Filter
		limit    uint
		metadata []string
	)
	command := &cobra.Command{
		Use:     "list",
		Short:   "List runs, the latest first",
		GroupID: groupLook,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if filter.State != "" && !slices.Contains(runStates, string(filter.State)) {
				return usagef("state %q is not one of %v", filter.State, runStates)
			}
			pairs := url.Values{}
			for _, pair := range metadata {
				key, value, isPair := strings.Cut(pair, "=")
				if !isPair {
					return usagef("--metadata takes KEY=VALUE, and not %q", pair)
				}
				pairs.Add(key, value)
			}
			filter.Metadata = pairs.Encode()
			runs, err := a.listClient(command.Context(), filter.State)
			if err != nil {
				return err
			}
			statuses := []agent.Status{}
			for status, err := range runs.List(command.Context(), filter) {
				if err != nil {
					return err
				}
				statuses = append(statuses, status)
				if uint(len(statuses)) == limit {
					break
				}
			}
			if a.json {
				return a.printJSON(statuses)
			}
			return a.printRuns(statuses)
		},
	}
	command.Flags().StringVar((*string)(&filter.State), "state", "", "only runs in this `STATE`")
	command.Flags().StringVar(&filter.Tenant, "tenant", "", "only this `TENANT`'s runs")
	command.Flags().StringVar(&filter.Project, "project", "", "only this `PROJECT`'s runs")
	command.Flags().StringVar(&filter.Session, "session", "", "only the runs of sessions with this `NAME`")
	command.Flags().StringVar((*string)(&filter.Outcome), "outcome", "", "only runs with this `OUTCOME`: succeeded, failed, canceled or unknown")
	command.Flags().StringArrayVar(&metadata, "metadata", nil, "only runs that have this `KEY=VALUE`; repeatable")
	periodFlags(command, &filter.From, &filter.To, "runs started")
	command.Flags().UintVar(&limit, "limit", 0, "at most `N` runs; 0 is all")
	// This fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(runStates, cobra.ShellCompDirectiveNoFileComp))
	return command
}

// listClient returns a client for a list. On the background server it starts a worker if the list
// may need the store. A list that cannot have one is still of use, and says what it lacks.
func (a *app) listClient(ctx context.Context, state agent.State) (*client.Client, error) {
	c, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	showsEnded := state == "" || state == agent.StateDone
	if c.background && (state == agent.StateNeedsReconciliation || showsEnded && c.hasUnsuccessfulRun(ctx)) {
		served, err := a.servedClient(ctx)
		if err == nil {
			return served, nil
		}
		a.logFailure("no worker could be started to read the store", err)
	}
	return a.client(ctx)
}

// endedState is a run's outcome, and how much it has left for a person to decide.
func endedState(s agent.Status) string {
	switch {
	case len(s.Pending) > 0:
		return fmt.Sprintf("%s (%d unresolved)", s.Result.Outcome, len(s.Pending))
	case len(s.Result.Warnings) > 0:
		return fmt.Sprintf("%s (not checked)", s.Result.Outcome)
	}
	return string(s.Result.Outcome)
}

func (a *app) printRuns(statuses []agent.Status) error {
	warned := func(s agent.Status) bool { return s.Result != nil && len(s.Result.Warnings) > 0 }
	if i := slices.IndexFunc(statuses, warned); i >= 0 {
		defer a.notef("warning: run %s: %s\n", statuses[i].RunID, statuses[i].Result.Warnings[0])
	}
	rows := [][]string{{"ID", "STATE", "TURN", "STARTED", "SESSION", "COST"}}
	for _, s := range statuses {
		state := string(s.State)
		if s.Result != nil {
			state = endedState(s)
		} else if a.isLeft(runView{open: true, queue: privateQueue(s.RunID, s.Scope)}) {
			state += " (paused)"
		}
		rows = append(rows, []string{s.RunID, state, strconv.Itoa(s.Turn), startedAt(s), sessionName(s.Scope), policy.DescribeCost(s.Usage)})
	}
	return a.printTable(rows)
}
