package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
)

type runFlags struct {
	file         string
	workspace    string
	model        string
	id           string
	session      string
	attach       []string
	continueLast bool
	detach       bool
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Start a run and follow it",
		Long: "Start a run and follow it. The answer goes to standard output and progress to standard error. Ctrl-C cancels.\n" +
			"Exit status: 0 succeeded, 1 failed, 2 bad usage, 3 unknown, 4 canceled.",
		Example: "  reckon run \"Fix the failing test\"\n  reckon run --continue \"Now add a test for it\"\n  reckon run -f request.yaml --json",
		GroupID: groupStart,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 && f.file == "" {
				return usagef("say what to do: reckon run \"PROMPT\", or reckon run -f REQUEST")
			}
			id := cmp.Or(f.id, "run-"+newID())
			request, err := f.request(cmp.Or(args...))
			if err == nil {
				request, err = a.place(id, request, f)
			}
			if err != nil {
				return err
			}
			return a.run(command.Context(), id, request, f)
		},
	}
	flags := command.Flags()
	flags.StringVarP(&f.file, "file", "f", "", "a `REQUEST` in YAML or JSON; - is standard input")
	flags.StringVar(&f.workspace, "workspace", "", "the `DIR` to work in (default: the current one, without -f)")
	flags.StringVar(&f.model, "model", "", "the `MODEL`: a profile, or an id, perhaps after openai:, anthropic: or gemini: (default: $RECKON_MODEL)")
	flags.StringArrayVar(&f.attach, "attach", nil, "show the model a PDF or an image in this `FILE`; may be repeated")
	flags.StringVar(&f.id, "id", "", "the run's `ID`; the same request under the same id attaches to that run")
	flags.StringVar(&f.session, "session", "", "the session to join, as `TENANT/PROJECT/SESSION` or just SESSION")
	flags.BoolVar(&f.continueLast, "continue", false, "join this directory's last session")
	flags.BoolVar(&f.detach, "detach", false, "print the run's id and exit, leaving the run to a worker")
	command.MarkFlagsMutuallyExclusive("session", "continue")
	return command
}

// place gives a request its session, and turns streaming on.
func (a *app) place(id string, request agent.Request, f runFlags) (_ agent.Request, err error) {
	if f.continueLast {
		dir, key := directoryKey(request)
		request.Scope, err = recall[agent.Scope](a, key)
		if err == nil && request.Scope.Session == "" {
			err = usagef("there is no session to continue in %s; leave out --continue", dir)
		}
	} else if f.file == "" && request.Scope.Session == "" {
		request.Scope.Session = id
	}
	// A repeat under one id must be the same request, whether or not it is typed at a terminal.
	request.Stream = request.Stream || f.file == "" || f.id == "" && isTerminal(a.stderr)
	return request, err
}

func (a *app) run(ctx context.Context, id string, request agent.Request, f runFlags) error {
	chooseModel(f.model)
	if err := a.checkEarly(ctx, request, f); err != nil {
		return err
	}
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	if request.IdempotencyKey != "" && request.Scope.Session != "" && f.id == "" {
		id = "" // the session says which run has the message, or is to have it
	}
	var run *client.Run
	if c.background && !f.detach {
		run, err = a.startLocal(ctx, c, id, request, f.model)
	} else {
		request.Model = cmp.Or(f.model, request.Model)
		run, err = a.startShared(ctx, c, id, request)
	}
	if err != nil {
		return err
	}
	if request.Scope.Session != "" {
		_, key := directoryKey(request)
		if err := remember(a, key, request.Scope); err != nil {
			return err
		}
	}
	if !f.detach {
		return a.attend(ctx, c, run)
	}
	if a.json {
		return a.printJSON(map[string]string{"run_id": run.ID()})
	}
	a.printf("%s\n", run.ID())
	return nil
}

// checkEarly refuses a local run that cannot work, before a server is started for it.
func (a *app) checkEarly(ctx context.Context, request agent.Request, f runFlags) error {
	if f.detach || !a.wouldBeLocal() {
		return nil
	}
	if root := rootOf(request); root != "" {
		if _, err := os.Stat(root); err != nil {
			return usagef("workspace: %w", err)
		}
	}
	if f.model != "" {
		return a.checkModel(ctx, "")
	}
	return a.checkModel(ctx, cmp.Or(request.Model, a.config.Agents[request.Agent].Model))
}

// startShared leaves a run to the workers of the shared queue. With no id, it sends the request to its session.
func (a *app) startShared(ctx context.Context, c *connection, id string, request agent.Request) (*client.Run, error) {
	queue := cmp.Or(a.config.TaskQueue, agent.DefaultTaskQueue)
	if polled, err := c.isPolled(ctx, queue); err == nil && !polled {
		if c.background {
			return nil, usagef("--detach needs a worker that outlives this command; start `reckon dev` or `reckon worker` first")
		}
		a.notef("no worker serves task queue %s yet; the run will wait for `reckon worker`\n", queue)
	}
	if id == "" {
		return c.client(queue).Send(ctx, request)
	}
	return c.client(queue).Start(ctx, id, request)
}

// startLocal serves a run from this process.
func (a *app) startLocal(ctx context.Context, c *connection, id string, request agent.Request, model string) (*client.Run, error) {
	if model != "" && (request.Model != "" || request.Agent != "") {
		request.Model = "default"
	}
	queue := privateQueue(id, request.Scope)
	if id == "" {
		return a.sendLocal(ctx, c, queue, request)
	}
	earlier, err := c.lookUp(ctx, id)
	if err == nil {
		run, err := c.client(queue).Start(ctx, id, request)
		if err == nil {
			err = a.takeOver(ctx, c, earlier)
		}
		return run, err
	}
	if !hasCode(err, agent.CodeNotFound) {
		return nil, err
	}
	if _, err := a.serveSession(ctx, c, queue, id, request); err != nil {
		return nil, err
	}
	return c.client(queue).Start(ctx, id, request)
}

// sendLocal is [app.startLocal] for a message that its session may have had already.
func (a *app) sendLocal(ctx context.Context, c *connection, queue string, request agent.Request) (*client.Run, error) {
	local, err := a.serveSession(ctx, c, queue, "", request)
	if err != nil {
		return nil, err
	}
	run, err := c.client(queue).Send(ctx, request)
	if err != nil {
		return nil, err
	}
	local.ID = run.ID()
	return run, remember(a, queue, local)
}

// serveSession starts a worker on a session's private queue, and keeps what `reckon resume` needs to do so again.
func (a *app) serveSession(ctx context.Context, c *connection, queue, id string, request agent.Request) (localRun, error) {
	if err := a.claimSession(ctx, c, queue); err != nil {
		return localRun{}, err
	}
	local := localRun{
		ID:         id,
		ConfigFile: a.config.File,
		Model:      os.Getenv(modelVariable),
		URLs:       baseURLs(),
		Root:       cmp.Or(rootOf(request), rootOf(a.config.Agents[request.Agent])),
	}
	if err := remember(a, queue, local); err != nil {
		return local, err
	}
	return local, a.serveOwn(c, a.localConfig(queue, local))
}

// claimSession takes a session's private queue, unless serving it would resume another run.
func (a *app) claimSession(ctx context.Context, c *connection, queue string) error {
	taken, err := a.takeQueue(ctx, queue)
	if err != nil {
		return err
	}
	last, err := recall[localRun](a, queue)
	if err != nil {
		return err
	}
	if !taken {
		return agent.Errorf(agent.CodeSessionBusy, "run %s has the session\n  to send it a message: %s", last.ID, a.suggest("steer", last.ID, "TEXT"))
	}
	if last.ID == "" {
		return nil
	}
	holder, err := c.lookUp(ctx, last.ID)
	switch {
	case holder.open && holder.queue == queue:
		return agent.Errorf(agent.CodeSessionBusy, "run %s has the session, and is paused\n  to go on with it: %s\n  to end it: %s",
			last.ID, a.suggest("resume", last.ID), a.suggest("cancel", last.ID))
	case hasCode(err, agent.CodeNotFound):
		return nil
	default:
		return err
	}
}
