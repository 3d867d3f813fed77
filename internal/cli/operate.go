package cli

import (
	"context"
	"iter"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/client"
)

// consoleCommands are those that read runs and look after a deployment.
func (a *app) consoleCommands() []*cobra.Command {
	return []*cobra.Command{
		a.watchCommand(), a.transcriptCommand(), a.getCommand(), a.diffCommand(), onTemporal(a.rewindCommand()),
		a.inspectCommand(), a.replayCommand(),
		family("session", "List, fork and delete sessions", a.sessionListCommand(), a.sessionForkCommand(), a.sessionDeleteCommand()),
		family("sandbox", "List, close and sweep remote sandboxes", a.sandboxListCommand(), a.sandboxCloseCommand(), a.sandboxSweepCommand()),
		family("host", "List and retire hosts", a.hostListCommand(), a.hostRetireCommand()),
		a.usageCommand(), onTemporal(a.gcCommand()), a.eraseCommand(), onTemporal(a.doctorCommand()),
	}
}

// family makes a command that only holds others. Cobra would take a mistyped one for success.
func family(name, short string, members ...*cobra.Command) *cobra.Command {
	var names []string
	for _, member := range members {
		names = append(names, member.Name())
	}
	command := &cobra.Command{
		Use:         name + " COMMAND",
		Short:       short,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{standalone: "true"},
		RunE:        func(*cobra.Command, []string) error { return usagef("%s needs one of the commands %v", name, names) },
	}
	for _, member := range members {
		command.AddCommand(onTemporal(member))
	}
	return command
}

// served gives a command a client that reaches the store.
func (a *app) served(do func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := a.servedClient(command.Context())
		if err != nil {
			return err
		}
		return do(command.Context(), c, args)
	}
}

func gather[T any](items iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// printRows writes items as a table, or as a JSON array.
func printRows[T any](a *app, items []T, heading []string, row func(T) []string) error {
	if a.json {
		return a.printJSON(items)
	}
	rows := [][]string{heading}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return a.printTable(rows)
}

// printDone reports what a command did, in words or as value's JSON.
func (a *app) printDone(value any, format string, args ...any) error {
	if a.json {
		return a.printJSON(value)
	}
	a.printf(format+"\n", args...)
	return nil
}
