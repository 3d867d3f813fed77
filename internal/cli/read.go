package cli

import (
	"context"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/cli/export"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/web/page"
)

func (a *app) transcriptCommand() *cobra.Command {
	var format string
	command := &cobra.Command{
		Use:     "transcript ID",
		Short:   "Print the conversation up to the end of a run",
		GroupID: groupLook,
		Args:    cobra.ExactArgs(1),
		PreRunE: func(command *cobra.Command, _ []string) error {
			if a.json && !command.Flags().Changed("format") {
				format = "jsonl"
			}
			if !slices.Contains([]string{"text", "jsonl", "html"}, format) {
				return usagef("the format is text, jsonl or html, and not %q", format)
			}
			return nil
		},
		RunE: a.served(func(ctx context.Context, c *client.Client, args []string) error {
			// Read first, so that a run that cannot be read leaves no half of a page.
			if format == "html" {
				whole, err := page.LoadRun(ctx, c.Get(args[0]))
				if err != nil {
					return err
				}
				return whole.Write(a.stdout)
			}
			messages, err := gather(c.Get(args[0]).Transcript(ctx))
			if err != nil {
				return err
			}
			if format == "jsonl" {
				return export.JSONLines(a.stdout, messages)
			}
			return export.Text(a.stdout, "run "+args[0], messages)
		}),
	}
	command.Flags().StringVar(&format, "format", "text", "the `FORMAT`: text, jsonl or html")
	return command
}

func (a *app) getCommand() *cobra.Command {
	var artifact bool
	command := &cobra.Command{
		Use:     "get ID PATH",
		Short:   "Print a file from a run's workspace",
		GroupID: groupLook,
		Args:    cobra.ExactArgs(2),
		RunE: a.served(func(ctx context.Context, c *client.Client, args []string) error {
			fetch := c.Get(args[0]).File
			if artifact {
				fetch = c.Get(args[0]).Artifact
			}
			return a.printContent(fetch(ctx, args[1]))
		}),
	}
	command.Flags().BoolVar(&artifact, "artifact", false, "take PATH as the id of an artifact, such as a check's output")
	return command
}

func (a *app) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "diff ID",
		Short:   "Print a run's changes as a patch that git apply takes",
		GroupID: groupLook,
		Args:    cobra.ExactArgs(1),
		RunE: a.served(func(ctx context.Context, c *client.Client, args []string) error {
			return a.printContent(c.Get(args[0]).Diff(ctx))
		}),
	}
}

// printContent writes bytes exactly as they are, unless that is to a terminal.
func (a *app) printContent(content []byte, err error) error {
	switch {
	case err != nil:
	case a.json && utf8.Valid(content):
		err = a.printJSON(map[string]string{"text": string(content)})
	case a.json:
		err = a.printJSON(map[string][]byte{"base64": content})
	case isTerminal(a.stdout):
		a.printf("%s", content)
	default:
		_, err = a.stdout.Write(content)
	}
	return err
}

func (a *app) rewindCommand() *cobra.Command {
	var to agent.Rewind
	command := &cobra.Command{
		Use:     "rewind ID --turn N",
		Short:   "Put a run's files and conversation back as they were before a turn",
		GroupID: groupAct,
		Args:    cobra.ExactArgs(1),
		RunE: a.served(func(ctx context.Context, c *client.Client, args []string) error {
			rewound, err := c.Get(args[0]).Rewind(ctx, to)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(rewound)
			}
			a.printf("rewound %s to before turn %d, and restored %s\n", args[0], to.Turn, text.Count(rewound.FileCount, "file"))
			for _, path := range rewound.Files {
				a.printf("  %q\n", path)
			}
			if rewound.StandingCount > 0 {
				a.printf("not undone: whatever %s did beyond those files\n", text.Count(rewound.StandingCount, "call"))
			}
			for _, e := range rewound.Standing {
				a.printf("  turn %d of %s: %s %s\n", e.Turn, e.RunID, e.Tool, e.Arguments)
			}
			return nil
		}),
	}
	command.Flags().IntVar(&to.Turn, "turn", 0, "undo turn `N` and all after it; 1 undoes the whole run")
	command.Flags().BoolVar(&to.Force, "force", false, "also undo later edits to the files, and later runs of the session")
	_ = command.MarkFlagRequired("turn") // fails only for a flag that does not exist
	return command
}
