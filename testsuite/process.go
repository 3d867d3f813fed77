package testsuite

import (
	"context"
	"slices"
	"sync"

	temporalclient "go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/reckon/reckon/activities"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/engine/cluster"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite/internal/memory"
	"github.com/reckon/reckon/workflows"
)

// process is a worker of an [Env], from its start to its death.
type process struct {
	engine  *engine.Engine
	cluster *cluster.Cluster
	worker  *memory.Worker
	// life ends at its death.
	life     context.Context
	end      context.CancelFunc
	sweeping sync.WaitGroup
	dying    sync.Once
}

// startProcess starts a worker on the Env's store and data directory.
func (e *Env) startProcess() error {
	o := e.Options
	p := &process{worker: e.server.NewWorker(), cluster: cluster.New(e.Temporal, o.Config.TaskQueue, o.Logger)}
	p.life, p.end = context.WithCancel(context.Background())
	var err error
	p.engine, err = engine.New(p.life, engine.Options{
		Config:      config.Config(o.Config),
		Tools:       e.mortalTools(p),
		Hooks:       o.Hooks,
		Sandboxes:   o.Sandboxes,
		Providers:   o.Providers,
		Authorize:   o.Authorize,
		Credentials: o.Credentials,
		ClosedPorts: slices.Concat(o.ClosedPorts, o.Config.ClosedPorts),
		Cluster:     promptCluster{Cluster: p.cluster, temporal: e.Temporal},
		Metrics:     telemetry.NewMetrics(),
		Log:         o.Logger,
		Clock:       e.server.Now,
	})
	if err != nil {
		p.end()
		p.cluster.Close()
		return err
	}
	workflows.Register(p.worker)
	activities.Register(p.worker, p.engine)
	p.sweeping.Go(func() {
		if err := p.engine.NewSweeper().Run(p.life); err != nil {
			o.Logger.Error("the sweep has stopped", zap.Error(err))
		}
	})

	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, register := range e.own {
		register(p.worker)
	}
	e.process = p
	e.server.Serve(p.worker, o.Config.TaskQueue, wire.ConsoleQueue(o.Config.TaskQueue), wire.HostQueue(o.Config.TaskQueue, p.engine.Host.ID))
	return nil
}

// die leaves what a killed process would. Goroutines cannot be killed, so it cuts them off from
// Temporal and the store before it tells them to stop, and they can record nothing on their way out.
func (p *process) die() {
	p.dying.Do(func() {
		p.engine.Drain()
		p.worker.Kill(p.engine.Store.Close)
		p.end()
		p.engine.Leave()
		p.sweeping.Wait()
		p.cluster.Close()
		p.engine.Close()
	})
}

// promptCluster signals before it returns, so that no signal is on its way while all seems to wait.
// A signal fails only if its workflow has closed, and so waits for nothing.
type promptCluster struct {
	*cluster.Cluster
	temporal temporalclient.Client
}

func (c promptCluster) Wake(id string) {
	_ = c.temporal.SignalWorkflow(context.Background(), id, "", wire.SignalWake, wire.None{})
}

func (c promptCluster) Warn(id, warning string) {
	_ = c.temporal.SignalWorkflow(context.Background(), id, "", wire.SignalWarn, warning)
}

func (c promptCluster) ChildDone(parentID, childID string) {
	_ = c.temporal.SignalWorkflow(context.Background(), parentID, "", wire.SignalChild, wire.ChildNews{ID: childID, Done: true})
}

// IndexWarning has none, since there is no UI in which to filter.
func (promptCluster) IndexWarning(context.Context) string { return "" }
