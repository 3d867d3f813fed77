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
	"time"

	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/reckon/reckon/activities"
	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/workflows"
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
	// Logger is nil for no logs.
	Logger *zap.Logger
}

// Worker serves the shared task queue and its host's own.
type Worker struct {
	engine   *engine.Engine
	temporal client.Client
	queues   []temporalworker.Worker
	health   *http.Server

	stopSweep context.CancelFunc
	sweeping  sync.WaitGroup
	stopOnce  sync.Once
	retired   chan error
}

// New checks the options, and opens the data directory and the store. Call [Worker.Run], or
// [Worker.Start] and [Worker.Stop].
//
// If the configuration has encryption keys, the connection must encrypt with them, as it does
// after [github.com/reckon/reckon/client.Encrypt]. Any other is refused.
func New(temporal client.Client, options Options) (*Worker, error) {
	config, err := withDefaults(options.Config)
	if err != nil {
		return nil, agent.Errorf(agent.CodeInvalidRequest, "configuration: %v", err)
	}
	if err := checkEncryption(temporal, config.Encryption); err != nil {
		return nil, err
	}
	closed, err := closedPorts(temporal, config, options.ClosedPorts)
	if err != nil {
		return nil, err
	}
	log := options.Logger
	if log == nil {
		log = zap.NewNop()
	}
	e, err := engine.New(context.Background(), engine.Options{
		Config: config, Tools: options.Tools, Hooks: options.Hooks, Sandboxes: options.Sandboxes, Providers: options.Providers,
		Authorize: options.Authorize, Credentials: options.Credentials, ClosedPorts: closed,
		Cluster: activities.Cluster(temporal, config.TaskQueue, log), Metrics: telemetry.NewMetrics(), Log: log,
	})
	if err != nil {
		return nil, err
	}
	tuning := temporalworker.Options{
		WorkerStopTimeout: time.Duration(config.DrainTimeout),
		// A dead worker's runs move on within a second, and live text leaves within 100 ms.
		StickyScheduleToStartTimeout:     time.Second,
		MaxHeartbeatThrottleInterval:     80 * time.Millisecond,
		MaxConcurrentWorkflowTaskPollers: 8,
		MaxConcurrentActivityTaskPollers: 8,
		DeadlockDetectionTimeout:         10 * time.Second,
	}
	shared := temporalworker.New(temporal, config.TaskQueue, tuning)
	workflows.Register(shared)
	activities.Register(shared, e)
	tuning.DisableWorkflowWorker = true
	own := temporalworker.New(temporal, wire.HostQueue(config.TaskQueue, e.Host), tuning)
	activities.Register(own, e)
	return &Worker{
		engine: e, temporal: temporal, queues: []temporalworker.Worker{own, shared},
		stopSweep: func() {}, retired: make(chan error, 1),
	}, nil
}

// Host returns the id of the worker's data directory, as a request's workspace.host names it.
func (w *Worker) Host() string { return w.engine.Host }

// Start returns once the worker serves. If it fails, the worker has been stopped.
func (w *Worker) Start() error {
	err := w.serveHealth()
	for _, queue := range w.queues {
		if err == nil {
			err = queue.Start()
		}
	}
	if err != nil {
		w.Stop()
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	w.stopSweep = stop
	w.sweeping.Go(func() {
		if err := w.engine.Sweep(ctx); err != nil {
			w.engine.Log.Error("the worker stops", zap.Error(err))
			w.retired <- err
			go w.Stop()
		}
	})
	return nil
}

// Stop takes no new effect, and waits up to the drain timeout for those under way. Commands go
// on under their supervisors, and runs go on with the next worker.
func (w *Worker) Stop() {
	w.stopOnce.Do(func() {
		w.engine.Drain()
		w.engine.Log.Info("draining", zap.Duration("timeout", time.Duration(w.engine.Config.DrainTimeout)))
		var stopping sync.WaitGroup
		for _, queue := range w.queues {
			stopping.Go(queue.Stop)
		}
		stopping.Wait()
		w.stopSweep()
		w.sweeping.Wait()
		if w.health != nil {
			_ = w.health.Close()
		}
		w.engine.Close()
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
	w.health = &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: telemetry.Handler(w.engine.Metrics, func(ctx context.Context) error {
		_, err := w.temporal.CheckHealth(ctx, nil)
		return errors.Join(err, w.engine.Store.Ping(ctx))
	})}
	go func() { _ = w.health.Serve(listener) }()
	return nil
}
