package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/devserver/instance"
	"github.com/reckon/reckon/worker"
)

// workerFlags are the flags of `worker`, which `dev` takes too.
type workerFlags struct {
	roots []string
	model string
	queue string
}

func (f *workerFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&f.roots, "workspace-root", nil, "a `DIR` under which workspaces may lie; repeatable (default: the current directory)")
	flags.StringVar(&f.model, "model", "", "the default `MODEL`: a profile or a provider's id (default: $RECKON_MODEL)")
	flags.StringVar(&f.queue, "task-queue", "", "the task `QUEUE` to serve (default: reckon)")
}

func (f *workerFlags) apply(config worker.Config) worker.Config {
	if len(f.roots) > 0 {
		config.WorkspaceRoots = f.roots
	} else if config.WorkspaceRoots == nil {
		config.WorkspaceRoots = []string{"."}
	}
	chooseModel(f.model)
	config.TaskQueue = cmp.Or(f.queue, config.TaskQueue, agent.DefaultTaskQueue)
	return config
}

func (a *app) workerCommand() *cobra.Command {
	var flags workerFlags
	command := &cobra.Command{
		Use:         "worker",
		Short:       "Serve runs on an existing Temporal",
		Long:        "Serve runs on an existing Temporal. On SIGTERM or Ctrl-C the worker takes no new action, and waits for those under way.",
		GroupID:     groupStart,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{service: "yes"},
		RunE: func(command *cobra.Command, _ []string) error {
			c, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			config := flags.apply(a.config)
			w, err := a.serve(c, config)
			if err != nil {
				return err
			}
			if err := a.printReady(ready{Address: c.address, HTTP: w.URL(), Host: w.Host(), TaskQueue: config.TaskQueue}); err != nil {
				return err
			}
			<-command.Context().Done()
			if cause := context.Cause(command.Context()); errors.Is(cause, instance.ErrStopped) {
				return cause
			}
			return nil
		},
	}
	flags.register(command)
	return command
}

// serve runs a worker until the command ends.
func (a *app) serve(c *connection, config worker.Config) (*worker.Worker, error) {
	if c.ui != "" {
		config.HTTP.TemporalUI = cmp.Or(config.HTTP.TemporalUI, c.ui+"/namespaces/"+c.namespace)
	}
	temporalworker.SetBinaryChecksum("reckon " + version()) // or the SDK hashes the whole binary
	w, err := worker.New(c.temporal, worker.Options{Config: config, ClosedPorts: c.ports, Logger: a.log})
	if err != nil {
		return nil, err
	}
	if err := w.Start(); err != nil {
		return nil, err
	}
	a.onExit(w.Stop)
	return w, nil
}

// ready is the line that a service prints once it serves.
type ready struct {
	State     string `json:"state"`
	Address   string `json:"address"`
	UI        string `json:"ui,omitempty"`
	HTTP      string `json:"http,omitempty"`
	Host      string `json:"host,omitempty"`
	TaskQueue string `json:"task_queue,omitempty"`
}

func (a *app) printReady(r ready) error {
	r.State = "ready"
	if a.json {
		return a.printJSON(r)
	}
	line := r.State
	for _, field := range [][2]string{{"address", r.Address}, {"ui", r.UI}, {"host", r.Host}, {"task_queue", r.TaskQueue}, {"http", r.HTTP}} {
		if field[1] != "" {
			line += " " + field[0] + "=" + field[1]
		}
	}
	a.printf("%s\n", line)
	return nil
}
