package worker

import (
	"errors"
	"fmt"
	"time"

	temporalworker "go.temporal.io/sdk/worker"

	"github.com/reckon/reckon/activities"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/workflows"
)

// maxHeartbeatThrottle leaves room for a slow heartbeat within the 3 s after which a worker counts as dead.
const maxHeartbeatThrottle = time.Second

// tune returns the options of reckon's own Temporal workers.
func tune(drain time.Duration, adjust func(*temporalworker.Options)) (temporalworker.Options, error) {
	tuning := temporalworker.Options{
		WorkerStopTimeout: drain,
		// A dead worker's runs move on within a second, and live text leaves within 100 ms.
		StickyScheduleToStartTimeout:     time.Second,
		MaxHeartbeatThrottleInterval:     80 * time.Millisecond,
		MaxConcurrentWorkflowTaskPollers: 8,
		MaxConcurrentActivityTaskPollers: 8,
		DeadlockDetectionTimeout:         10 * time.Second,
	}
	if adjust != nil {
		adjust(&tuning)
	}
	switch throttle := tuning.MaxHeartbeatThrottleInterval; {
	case throttle <= 0 || throttle > maxHeartbeatThrottle:
		return tuning, fmt.Errorf("MaxHeartbeatThrottleInterval must be above 0 and at most %v, or live calls would be taken for lost", maxHeartbeatThrottle)
	case tuning.DisableWorkflowWorker || tuning.LocalActivityWorkerOnly:
		return tuning, errors.New("DisableWorkflowWorker and LocalActivityWorkerOnly cannot be set, since a run needs both workflows and activities")
	}
	return tuning, nil
}

// startQueues polls the host's queue and the shared one, or as a plugin the one for activities.
func (w *Worker) startQueues() (err error) {
	defer recoverAs(&err, "Temporal's worker options")
	shared := w.engine.Config.TaskQueue
	w.addQueue(wire.HostQueue(shared, w.Host()), false)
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
	queue := temporalworker.New(w.temporal, name, tuning)
	w.queues = append(w.queues, queue)
	activities.Register(queue, w.engine)
	if withWorkflows {
		workflows.Register(queue)
	}
}

// recoverAs turns a panic into an error. Temporal's SDK panics at options and names that it refuses.
func recoverAs(err *error, what string) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%s: %v", what, cause)
	}
}
