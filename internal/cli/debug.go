package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/text"
)

func (a *app) inspectCommand() *cobra.Command {
	var turn int
	command := &cobra.Command{
		Use:   "inspect ID --turn N",
		Short: "Print the request that a run's model got in one turn",
		Long: "Print the request that a run's model got in one turn. With --json it is the body as it was sent, with no key or header.\n" +
			"The request is rebuilt. If that is not exact, a warning on standard error says so.",
		GroupID: groupLook,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			inspection, err := a.inspect(command.Context(), args[0], turn)
			if err != nil {
				return err
			}
			return a.printInspection(args[0], inspection)
		},
	}
	command.Flags().IntVar(&turn, "turn", 0, "the turn's number `N`, counted from 1")
	_ = command.MarkFlagRequired("turn") // fails only for a flag that does not exist
	return command
}

// inspect has a local run's request rebuilt under the profiles that the run was started with.
func (a *app) inspect(ctx context.Context, id string, turn int) (agent.Inspection, error) {
	_, run, err := a.find(ctx, id)
	if err != nil && !hasCode(err, agent.CodeNotFound) { // the store may have what Temporal has forgotten
		return agent.Inspection{}, err
	}
	if a.knows(run.queue) {
		if _, err := a.restore(run.queue); err != nil {
			return agent.Inspection{}, err
		}
	}
	c, err := a.servedClient(ctx)
	if err != nil {
		return agent.Inspection{}, err
	}
	return c.Get(id).Inspect(ctx, turn)
}

func (a *app) printInspection(id string, inspection agent.Inspection) (err error) {
	switch {
	case !a.json:
		a.printf("turn %d of run %s: profile %s, model %s, API %s, %s\n\n%s",
			inspection.Turn, id, inspection.Profile, inspection.Model, inspection.API, text.Count(len(inspection.Body), "byte"), inspection.Text)
	case isTerminal(a.stdout):
		a.printf("%s\n", inspection.Body)
	default:
		_, err = a.stdout.Write(inspection.Body)
	}
	if !inspection.Exact {
		a.notef("warning: this is not the exact request: %s\n", inspection.Caveat)
	}
	return err
}

func (a *app) replayCommand() *cobra.Command {
	var options client.ReplayOptions
	command := &cobra.Command{
		Use:   "replay ID",
		Short: "Run a past run again on its recorded results; no tool runs",
		Long: "Ask the model again what a past run asked. Calls that match get their recorded results, and no tool runs.\n" +
			"The replay stops at the first call that differs, and shows it. Its output and exit status are those of `reckon run`.",
		Example: "  reckon replay fix-42 --model cheap\n  reckon replay fix-42 --from-turn 3 --instructions \"Ask before you refund.\"",
		GroupID: groupStart,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if options.FromTurn < 1 {
				return usagef("--from-turn is %d; turns are counted from 1", options.FromTurn)
			}
			if command.Flags().Changed("instructions") {
				options.Instructions = cmp.Or(options.Instructions, " ") // blank ones take the run's away
			}
			options.ID = cmp.Or(options.ID, "replay-"+newID())
			return a.replay(command.Context(), args[0], options)
		},
	}
	flags := command.Flags()
	flags.IntVar(&options.FromTurn, "from-turn", 1, "keep the conversation before turn `N`, and ask again from there")
	flags.StringVar(&options.Model, "model", "", "ask this `MODEL`, named as for reckon run (default: the run's profile)")
	flags.StringVar(&options.Instructions, "instructions", "", "put this `TEXT` in place of the run's instructions")
	flags.StringVar(&options.ID, "id", "", "the replay's own `ID`; the same replay under the same id attaches to it")
	return command
}

func (a *app) replay(ctx context.Context, id string, options client.ReplayOptions) error {
	c, past, err := a.find(ctx, id)
	if err != nil {
		return err
	}
	polled, err := c.isPolled(ctx, past.queue)
	if err != nil {
		return err
	}
	var run *client.Run
	if isPrivate(past.queue) || c.background && !polled {
		run, err = a.replayLocally(ctx, c, past, options)
	} else {
		if !polled {
			a.notef("no worker serves task queue %s yet; the replay will wait for `reckon worker`\n", past.queue)
		}
		run, err = c.client(past.queue).Get(id).Replay(ctx, options)
	}
	if err != nil {
		return err
	}
	return a.attend(ctx, c, run)
}

// replayLocally serves a replay from this process, with the past run's configuration. It takes a private
// queue of its own, since holding the past run's would keep other runs out of that session.
func (a *app) replayLocally(ctx context.Context, c *connection, past runView, options client.ReplayOptions) (*client.Run, error) {
	urls := baseURLs()
	var err error
	if a.knows(past.queue) {
		_, err = a.restore(past.queue)
	}
	// A model that is named here is where this terminal says that it is.
	for name, url := range urls {
		if options.Model != "" && url != "" {
			err = errors.Join(err, os.Setenv(name, url))
		}
	}
	if err != nil {
		return nil, err
	}
	chooseModel(options.Model)

	request := agent.Request{
		Replay:       &agent.Replay{RunID: past.status.RunID, FromTurn: options.FromTurn},
		Model:        options.Model,
		Instructions: options.Instructions,
		Scope:        agent.Scope{Tenant: past.status.Scope.Tenant, Project: past.status.Scope.Project},
	}
	return a.startLocal(ctx, c, options.ID, request, options.Model)
}
