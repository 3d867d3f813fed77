package worker

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	temporalworker "go.temporal.io/sdk/worker"

	"github.com/reckon/reckon/activities"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/workflows"
)

const (
	// activitySlots is so many that the limits on model calls and tools decide what waits, tenant by tenant,
	// and a decision or a cancel always finds a slot.
	activitySlots = 10_000
	// workflowSlots is so few that a task which has been taken is done within its timeout.
	workflowSlots = 32
)

// tune returns the options of reckon's own Temporal workers.
func tune(settings config.Config, adjust func(*temporalworker.Options)) (temporalworker.Options, error) {
	tuning := temporalworker.Options{
		WorkerStopTimeout:            time.Duration(settings.DrainTimeout),
		MaxHeartbeatThrottleInterval: settings.Heartbeat() / 2,
		// A run that was waiting when its worker died moves on within a second.
		StickyScheduleToStartTimeout:           time.Second,
		MaxConcurrentActivityExecutionSize:     activitySlots,
		MaxConcurrentWorkflowTaskExecutionSize: workflowSlots,
		MaxConcurrentWorkflowTaskPollers:       8,
		MaxConcurrentActivityTaskPollers:       8,
		DeadlockDetectionTimeout:               10 * time.Second,
	}
	if adjust != nil {
		adjust(&tuning)
	}
	if tuning.DisableWorkflowWorker || tuning.LocalActivityWorkerOnly {
		return tuning, errors.New("DisableWorkflowWorker and LocalActivityWorkerOnly cannot be set, since a run needs both workflows and activities")
	}
	return tuning, nil
}

// startQueues polls the host's queue, the consoles', and the shared one, or as a plugin the one for activities.
func (w *Worker) startQueues() (err error) {
	defer recoverAs(&err, "Temporal's worker options")
	shared := w.engine.Config.TaskQueue
	w.addQueue(wire.HostQueue(shared, w.Host()), false)
	w.addQueue(wire.ConsoleQueue(shared), false)
	if w.plugin.Load() != nil {
		w.addQueue(wire.ActivityQueue(shared), false)
	} else {
		w.addQueue(shared, true)
	}
	for _, queue := range w.queues {
		if err := queue.Start(); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worker) addQueue(name string, withWorkflows bool) {
	tuning := w.tuning
	tuning.DisableWorkflowWorker = !withWorkflows
	tuning.Identity = identity(tuning.Identity, w.engine.Presence.ID)
	queue := temporalworker.New(w.temporal, name, tuning)
	w.queues = append(w.queues, queue)
	activities.Register(queue, w.engine)
	if withWorkflows {
		workflows.Register(queue)
	}
}

// identity ends with the worker's id, by which another finds its activities if it dies.
func identity(given, id string) string {
	name, _ := os.Hostname() // it is only for people
	return cmp.Or(given, fmt.Sprint(os.Getpid(), "@", name)) + "@" + id
}

// recoverAs turns a panic into an error. Temporal's SDK panics at options and names that it refuses.
func recoverAs(err *error, what string) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%s: %v", what, cause)
	}
}
