package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.temporal.io/sdk/interceptor"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/workflows"
)

// Plugin serves runs from a Temporal worker of your own, on its task queue and beside its workflows.
// Put it in the Plugins of that one worker's options. Its queue must be the configuration's
// task_queue. It starts and stops reckon with itself, so do not call [Worker.Start] or [Worker.Run].
//
// Your worker runs only reckon's workflows. The activities have a queue and pollers of their own, so
// their names cannot collide with yours, and your options neither limit them nor cut their
// drain short. Every worker on your queue must have the plugin.
func (w *Worker) Plugin() temporalworker.Plugin {
	w.plugin.CompareAndSwap(nil, &plugin{worker: w, queues: map[string]string{}})
	return w.plugin.Load()
}

type plugin struct {
	temporalworker.PluginBase
	worker *Worker

	mutex sync.Mutex
	// queues has the task queue of each Temporal worker that was given the plugin, by its key.
	queues map[string]string
	// serving is the key of the one that started reckon.
	serving string
}

func (*plugin) Name() string { return "reckon" }

// ConfigureWorker refuses nothing, since the SDK would panic at its error.
func (p *plugin) ConfigureWorker(_ context.Context, host temporalworker.PluginConfigureWorkerOptions) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.queues[host.WorkerInstanceKey] = host.TaskQueue
	routes := &router{queue: wire.ActivityQueue(host.TaskQueue)}
	host.WorkerOptions.Interceptors = append(slices.Clip(host.WorkerOptions.Interceptors), routes)
	return nil
}

func (p *plugin) StartWorker(ctx context.Context, host temporalworker.PluginStartWorkerOptions, next func(context.Context, temporalworker.PluginStartWorkerOptions) error) error {
	if err := p.claim(host.WorkerInstanceKey); err != nil {
		return err
	}
	err := register(host)
	if err == nil {
		err = p.worker.start()
	}
	if err == nil {
		err = next(ctx, host)
	}
	if err != nil && !errors.Is(err, errStarted) {
		p.worker.Stop()
	}
	return err
}

// claim makes a Temporal worker the one that reckon starts and stops with.
func (p *plugin) claim(key string) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	configured := p.worker.engine.Config.TaskQueue
	if queue := p.queues[key]; queue != configured {
		return fmt.Errorf("reckon is configured for task queue %q, and this worker serves %q; set Config.TaskQueue to that", configured, queue)
	}
	if p.serving != "" {
		return errStarted
	}
	p.serving = key
	return nil
}

func (p *plugin) StopWorker(ctx context.Context, host temporalworker.PluginStopWorkerOptions, next func(context.Context, temporalworker.PluginStopWorkerOptions)) {
	p.mutex.Lock()
	another := p.serving != "" && p.serving != host.WorkerInstanceKey
	p.mutex.Unlock()
	var stopping sync.WaitGroup
	if !another {
		stopping.Go(p.worker.Stop)
	}
	next(ctx, host)
	stopping.Wait()
}

// register comes after the program's own registrations, so a name that both use is an error of Start's.
func register(host temporalworker.PluginStartWorkerOptions) (err error) {
	defer recoverAs(&err, "reckon's workflows cannot be added to this worker; if one of yours has the name, register it under another")
	workflows.Register(registry{add: host.WorkerRegistry.RegisterWorkflowWithOptions})
	return nil
}

// registry has the one method that [workflows.Register] calls.
type registry struct {
	temporalworker.WorkflowRegistry
	add func(any, workflow.RegisterOptions)
}

func (r registry) RegisterWorkflowWithOptions(function any, options workflow.RegisterOptions) {
	r.add(function, options)
}

// router sends reckon's activities to their own queue, and leaves all others alone. A replay does
// not compare queues, so histories are the same with it and without.
type router struct {
	interceptor.WorkerInterceptorBase
	queue string
}

func (r *router) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	inbound := &routerInbound{queue: r.queue}
	inbound.Next = next
	return inbound
}

type routerInbound struct {
	interceptor.WorkflowInboundInterceptorBase
	queue string
}

func (r *routerInbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	outbound := &routerOutbound{queue: r.queue}
	outbound.Next = next
	return r.Next.Init(outbound)
}

type routerOutbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	queue string
}

func (r *routerOutbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	if ctx.Value(wire.ForAnyHost{}) != nil {
		ctx = workflow.WithTaskQueue(ctx, r.queue)
	}
	return r.Next.ExecuteActivity(ctx, name, args...)
}
