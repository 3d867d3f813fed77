package memory

import (
	"context"
	"slices"
	"sync"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// Worker is what is registered on a task queue. Each execution and each try of an activity has an
// environment of its own, so the registrations are kept to be made again.
type Worker struct {
	server *Server
	// tries counts the goroutines that serve its activities.
	tries      sync.WaitGroup
	workflows  []func(worker.WorkflowRegistry)
	activities []func(activityRegistry)
}

// activityRegistry is what the environments for workflows and for activities have in common.
type activityRegistry interface {
	RegisterActivityWithOptions(any, activity.RegisterOptions)
}

// NewWorker returns one that serves nothing until it is given to [Server.Serve].
func (s *Server) NewWorker() *Worker { return &Worker{server: s} }

// Serve makes w the worker of some task queues.
func (s *Server) Serve(w *Worker, queues ...string) {
	s.change(func() {
		for _, queue := range queues {
			s.workers[queue] = w
		}
		s.killed = nil
		for _, x := range slices.Clone(s.executions) {
			x.begin()
		}
	})
}

// Kill takes a worker off its queues. Its activities miss their heartbeats, and whatever they
// return is dropped. Workflows go on as they would on another worker, after a replay. No time is
// skipped until the next call of [Server.Serve].
//
// The activities learn of it only after cutOff, which must not call the server.
func (w *Worker) Kill(cutOff func()) {
	s := w.server
	s.change(func() {
		cutOff()
		s.killed = w
		for queue, serving := range s.workers {
			if serving == w {
				delete(s.workers, queue)
			}
		}
		for _, t := range slices.Clone(s.tasks) {
			if t.try != nil && t.try.worker == w {
				t.fail(temporal.NewHeartbeatTimeoutError())
			}
		}
	})
}

// Wait returns once the activities of a killed worker have.
func (w *Worker) Wait(ctx context.Context) error { return awaitGroup(ctx, &w.tries) }

func (w *Worker) addWorkflow(register func(worker.WorkflowRegistry)) {
	register(quietSuite().NewTestWorkflowEnvironment()) // a bad one panics in its author's goroutine
	w.server.change(func() { w.workflows = append(w.workflows, register) })
}

// RegisterWorkflow implements [worker.WorkflowRegistry].
func (w *Worker) RegisterWorkflow(function any) {
	w.RegisterWorkflowWithOptions(function, workflow.RegisterOptions{})
}

// RegisterWorkflowWithOptions implements [worker.WorkflowRegistry].
func (w *Worker) RegisterWorkflowWithOptions(function any, options workflow.RegisterOptions) {
	w.addWorkflow(func(to worker.WorkflowRegistry) { to.RegisterWorkflowWithOptions(function, options) })
}

// RegisterDynamicWorkflow implements [worker.WorkflowRegistry].
func (w *Worker) RegisterDynamicWorkflow(function any, options workflow.DynamicRegisterOptions) {
	w.addWorkflow(func(to worker.WorkflowRegistry) { to.RegisterDynamicWorkflow(function, options) })
}

// RegisterActivity implements [worker.ActivityRegistry].
func (w *Worker) RegisterActivity(function any) {
	w.RegisterActivityWithOptions(function, activity.RegisterOptions{})
}

// RegisterActivityWithOptions implements [worker.ActivityRegistry].
func (w *Worker) RegisterActivityWithOptions(function any, options activity.RegisterOptions) {
	register := func(to activityRegistry) { to.RegisterActivityWithOptions(function, options) }
	register(quietSuite().NewTestActivityEnvironment()) // a bad one panics in its author's goroutine
	w.server.change(func() { w.activities = append(w.activities, register) })
}

// RegisterDynamicActivity panics, since the SDK's environment for activities takes none.
func (w *Worker) RegisterDynamicActivity(any, activity.DynamicRegisterOptions) {
	panic("a dynamic activity needs a Temporal server; use testsuite.NewHarness")
}
