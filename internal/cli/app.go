// Package cli is the reckon command.
package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/worker"
)

// app is one invocation of the command.
type app struct {
	// Results go to stdout, and progress and logs to stderr.
	stdout io.Writer
	stderr io.Writer

	// The flags that every command takes.
	address    string
	url        string
	configFile string
	dataDir    string
	logLevel   string
	json       bool

	// Set by load. The configuration's DataDir exists, and is absolute.
	config worker.Config
	log    *zap.Logger
	sdkLog *zap.Logger

	// understood is set once the command line has been parsed.
	understood bool
	connection *connection
	// abort ends the command's context.
	abort    context.CancelCauseFunc
	cleanups []func()
}

// Main runs the command with args, and returns its exit status.
func Main(args []string) int {
	ctx, abort := context.WithCancelCause(context.Background())
	defer abort(nil)
	abortOnSignal(abort)
	a := &app{stdout: os.Stdout, stderr: os.Stderr, abort: abort}

	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	status := a.report(ctx, command, err)
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
	return status
}

// onExit adds to what is done, last first, when the command has ended.
func (a *app) onExit(cleanup func()) { a.cleanups = append(a.cleanups, cleanup) }

// The groups of commands in the help. A command that names none is listed under groupOperate.
const (
	groupStart   = "start"
	groupLook    = "look"
	groupAct     = "act"
	groupOperate = "operate"
)

// Annotations on a command.
const (
	// standalone marks a command that needs neither configuration nor a data directory.
	standalone = "standalone"
	// service marks a command that runs until it is stopped, and so logs more.
	service = "service"
	// needsTemporal marks a command for which the HTTP API has no route.
	needsTemporal = "needs Temporal"
)

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Version:           version(),
		Use:               "reckon",
		Short:             "Run LLM agents that survive crashes and never repeat an action behind your back",
		Example:           "  reckon demo\n  reckon run --model MODEL \"Fix the failing test\"",
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.load,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.address, "address", "", "Temporal's `HOST:PORT` (default: $TEMPORAL_ADDRESS, or the data directory's own server)")
	flags.StringVar(&a.url, "url", "", "use a worker's HTTP API at this `URL`, with $RECKON_TOKEN, and not Temporal (default: $RECKON_URL)")
	flags.StringVar(&a.configFile, "config", "", "configuration `FILE` (default: $RECKON_CONFIG)")
	flags.StringVar(&a.dataDir, "data-dir", "", "data `DIR` (default: $RECKON_DATA_DIR, or ~/.local/state/reckon)")
	flags.StringVar(&a.logLevel, "log-level", "", "log `LEVEL`: debug, info, warn or error")
	flags.BoolVar(&a.json, "json", false, "print results and logs as JSON")

	root.AddGroup(
		&cobra.Group{ID: groupStart, Title: "Start:"},
		&cobra.Group{ID: groupLook, Title: "Look:"},
		&cobra.Group{ID: groupAct, Title: "Act:"},
		&cobra.Group{ID: groupOperate, Title: "Operate:"},
	)
	root.SetHelpCommandGroupID(groupOperate)
	root.SetCompletionCommandGroupID(groupOperate)
	for _, command := range slices.Concat(a.commands(), a.consoleCommands()) {
		command.GroupID = cmp.Or(command.GroupID, groupOperate)
		root.AddCommand(command)
	}
	return root
}

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		onTemporal(a.demoCommand()), a.runCommand(), a.resumeCommand(), onTemporal(a.devCommand()), onTemporal(a.workerCommand()),
		a.statusCommand(), a.waitCommand(), a.listCommand(), a.pendingCommand(), a.effectsCommand(),
		a.cancelCommand(), a.steerCommand(), a.approvalCommand(true), a.approvalCommand(false), a.answerCommand(), a.reconcileCommand(),
		a.completeCommand(),
		a.mcpCommand(), a.codecCommand(), a.versionCommand(), a.backgroundCommand(),
	}
}

// load reads the configuration and makes the logger, before any command runs.
func (a *app) load(command *cobra.Command, _ []string) (err error) {
	if err := cmp.Or(command.ValidateRequiredFlags(), command.ValidateFlagGroups()); err != nil {
		return err
	}
	a.understood = true
	level := "error"
	if command.Annotations[service] != "" {
		level = "info"
	}
	if a.log, err = logs.New(a.stderr, logs.Options{Level: cmp.Or(a.logLevel, level), JSON: a.json}); err != nil {
		return usageError{err}
	}
	// The SDK logs each failed activity as an error, which progress and results say better.
	a.sdkLog = a.log
	if a.logLevel == "" && command.Annotations[service] == "" {
		a.sdkLog = zap.NewNop()
	}
	if command.Annotations[standalone] != "" || builtIn(command) {
		return nil
	}
	if err := a.chooseAPI(command); err != nil {
		return err
	}
	if a.config, err = worker.LoadConfig(a.configFile); err != nil {
		return usageError{err}
	}
	if a.config.DataDir, err = config.DataDir(cmp.Or(a.dataDir, a.config.DataDir)); err != nil {
		return usageError{err}
	}
	return nil
}

// builtIn reports whether command is one of cobra's own.
func builtIn(command *cobra.Command) bool {
	for command.HasParent() && command.Parent().HasParent() {
		command = command.Parent()
	}
	return slices.Contains([]string{"help", "completion", cobra.ShellCompRequestCmd}, command.Name())
}
