// Package worker serves reckon's runs on a Temporal connection.
//
// A program that embeds a worker needs no more than to import this package: commands run under
// supervisors that are the program's own binary, started again, and those take over before main.
package worker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"go.temporal.io/sdk/converter"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/engine/cluster"
	"github.com/reckon/reckon/internal/models/providers/transport"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/workspace/e2b"
)

// Options are a worker's configuration, and the Go code that its author adds.
type Options struct {
	Config Config
	Tools  []agent.Tool
	Hooks  []agent.Hook
	// Sandboxes adds providers, by the name that a request's workspace.sandbox gives.
	Sandboxes map[string]agent.SandboxProvider
	// Providers adds model APIs, by the name that a profile's api gives.
	Providers map[string]provider.Model
	// Authorize, if set, is asked about each person's decision, and refuses it with an error.
	Authorize func(context.Context, agent.Decision) error
	// Credentials, if set, is asked for a secret at each use, and refuses with an error. Nothing
	// that it returns is stored. An empty secret means the one in the environment.
	Credentials func(context.Context, agent.Credential) (string, error)
	// ClosedPorts are TCP ports that commands cannot reach even with commands.network on. Those
	// of the store, and Temporal's usual and configured ones, are closed in any case.
	ClosedPorts []int
	// Temporal, if set, changes the options of reckon's Temporal workers, such as their interceptors
	// and limits. It is given reckon's defaults.
	Temporal func(*temporalworker.Options)
	// DataConverter must repeat the connection's, if it has one of its own. The HTTP API reads memos with it.
	DataConverter converter.DataConverter
	// Logger is nil for no logs.
	Logger *zap.Logger
}

// Worker serves the shared task queue and its host's own.
type Worker struct {
	engine   *engine.Engine
	cluster  *cluster.Cluster
	temporal client.Client
	metrics  *telemetry.Metrics
	log      *zap.Logger
	tuning   temporalworker.Options
	queues   []temporalworker.Worker
	health   *http.Server
	front    *front

	// plugin is set once another program's worker is to serve the shared queue.
	plugin atomic.Pointer[plugin]
	// starting keeps a Stop from overtaking a Start, and guards used, which either sets.
	starting sync.Mutex
	used     bool

	stopSweep  context.CancelFunc
	background sync.WaitGroup
	stopOnce   sync.Once
	retired    chan error
}

// New checks the options, and opens the data directory and the store. Call [Worker.Run], or
// [Worker.Start] and [Worker.Stop], or give [Worker.Plugin] to a Temporal worker of your own.
//
// If the configuration has encryption keys, the connection must encrypt with them, as it does
// after [github.com/reckon/reckon/client.Encrypt]. Any other is refused.
func New(temporal client.Client, options Options) (*Worker, error) {
	settings, err := withDefaults(options.Config)
	if err != nil {
		return nil, agent.Errorf(agent.CodeInvalidRequest, "configuration: %v", err)
	}
	tuning, err := tune(config.Config(settings), options.Temporal)
	if err != nil {
		return nil, agent.Errorf(agent.CodeInvalidRequest, "Temporal's worker options: %v", err)
	}
	if err := checkEncryption(temporal, settings.Encryption); err != nil {
		return nil, err
	}
	api, err := listen(&settings.HTTP)
	if err != nil {
		return nil, err
	}
	w, err := newWorker(temporal, options, settings, api)
	if err != nil {
		api.close()
		return nil, err
	}
	w.tuning = tuning
	return w, nil
}

func newWorker(temporal client.Client, options Options, settings Config, api *front) (*Worker, error) {
	closed, err := closedPorts(temporal, settings, options.ClosedPorts)
	if err != nil {
		return nil, err
	}
	log := options.Logger
	if log == nil {
		log = zap.NewNop()
	}
	metrics := telemetry.NewMetrics()
	questions := cluster.New(temporal, settings.TaskQueue, log)
	e, err := engine.New(context.Background(), engine.Options{
		Config:      config.Config(settings),
		Tools:       options.Tools,
		Hooks:       options.Hooks,
		Sandboxes:   options.Sandboxes,
		Providers:   options.Providers,
		Authorize:   options.Authorize,
		Credentials: options.Credentials,
		ClosedPorts: closed,
		Cluster:     questions,
		Metrics:     metrics,
		Log:         log,
	})
	if err != nil {
		questions.Close()
		return nil, err
	}
	if err := api.connect(e, temporal, options.DataConverter, log); err != nil {
		questions.Close()
		e.Close()
		return nil, agent.Errorf(agent.CodeInvalidRequest, "configuration: %v", err)
	}

	return &Worker{
		engine:    e,
		cluster:   questions,
		temporal:  temporal,
		metrics:   metrics,
		log:       log,
		front:     api,
		stopSweep: func() {},
		retired:   make(chan error, 1),
	}, nil
}

// Host returns the id of the worker's data directory, as a request's workspace.host names it.
func (w *Worker) Host() string { return w.engine.Host.ID }

// Start returns once the worker serves. If it fails, the worker has been stopped.
func (w *Worker) Start() error {
	if w.plugin.Load() != nil {
		return errors.New("the worker is a plugin; start the Temporal worker that has it")
	}
	err := w.start()
	if err != nil && !errors.Is(err, errStarted) {
		w.Stop()
	}
	return err
}

var errStarted = errors.New("reckon's worker has been started or stopped before; make a new one")

func (w *Worker) start() error {
	w.starting.Lock()
	defer w.starting.Unlock()
	if w.used {
		return errStarted
	}
	w.used = true
	if err := w.serveHealth(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	w.stopSweep = stop
	if err := w.engine.Presence.Join(ctx); err != nil {
		return err
	}
	if err := w.startQueues(); err != nil {
		return err
	}
	w.background.Go(func() { w.engine.Presence.Run(ctx) })
	w.background.Go(func() { w.engine.Retain(ctx) })
	w.background.Go(func() { w.front.serve(w.log) })
	w.background.Go(func() {
		if err := w.engine.NewSweeper().Run(ctx); err != nil {
			w.log.Error("the worker stops", zap.Error(err))
			w.retired <- err
			go w.Stop()
		}
	})
	return nil
}

// Stop takes no new effect, and waits up to the drain timeout for those under way. Commands go
// on under their supervisors, and runs go on with the next worker.
//
// The worker's goroutines then end, with these exceptions. One waits for each command that still
// runs, so that it leaves no zombie. And any other effect that outlasts the drain goes on until
// its own timeout, since interrupting it would lose its outcome; the next worker finds its receipt.
// A tool that ignores its context runs until it returns.
func (w *Worker) Stop() {
	w.stopOnce.Do(func() {
		w.starting.Lock()
		w.used = true
		w.starting.Unlock()
		w.engine.Drain()
		w.front.close()
		w.log.Info("draining", zap.Duration("timeout", time.Duration(w.engine.Config.DrainTimeout)))
		var stopping sync.WaitGroup
		for _, queue := range w.queues {
			stopping.Go(queue.Stop)
		}
		stopping.Wait()
		w.engine.Leave()
		w.stopSweep()
		if w.health != nil {
			_ = w.health.Close()
		}
		w.background.Wait()
		w.cluster.Close()
		w.engine.Close()
		transport.CloseIdle()
		e2b.CloseIdle()
	})
}

// Run serves until ctx ends, and then stops. It fails if the host is retired meanwhile.
func (w *Worker) Run(ctx context.Context) error {
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()
	select {
	case <-ctx.Done():
		return nil
	case err := <-w.retired:
		return err
	}
}

func (w *Worker) serveHealth() error {
	address := w.engine.Config.Telemetry.Listen
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("telemetry.listen: %w", err)
	}
	w.health = &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: telemetry.Handler(w.metrics, func(ctx context.Context) error {
		return errors.Join(w.cluster.Ready(ctx), w.engine.Store.Ping(ctx))
	})}
	w.background.Go(func() {
		if err := w.health.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			w.log.Error("the health endpoint has stopped", zap.Error(err))
		}
	})
	return nil
}
