package cli

import "github.com/spf13/cobra"

// consoleCommands are those that read runs and look after a deployment.
func (a *app) consoleCommands() []*cobra.Command {
	return []*cobra.Command{}
}
