package worker_test

import (
	"strings"
	"testing"

	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/worker"
)

func hosting(t *testing.T, temporal *idleTemporal, queue string, w *worker.Worker) temporalworker.Worker {
	host := temporalworker.New(temporal.client, queue, temporalworker.Options{Plugins: []temporalworker.Plugin{w.Plugin()}})
	t.Cleanup(host.Stop)
	return host
}

func wantFailure(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v, want one with %q", err, want)
	}
}

func TestPluginStartsAndStopsWithItsWorker(t *testing.T) {
	temporal := newTemporal(t)
	w := newWorker(t, temporal, inTempDir(t))
	host := hosting(t, temporal, "reckon", w)
	wantFailure(t, w.Start(), "is a plugin")
	expect.NoError(t, host.Start())

	second := hosting(t, temporal, "reckon", w)
	wantFailure(t, second.Start(), "started or stopped before")
	second.Stop()

	for _, poll := range []string{"workflow reckon", "activity reckon@reckon", "activity reckon@" + w.Host()} {
		eventually(t, poll+" is polled", func() bool { return temporal.isPolled(poll) })
	}
	host.Stop()
	eventually(t, "the polls end", func() bool { return !temporal.isPolled("activity reckon@reckon") })
}

func TestPluginRefusesAnotherQueueAndATakenName(t *testing.T) {
	temporal := newTemporal(t)
	wantFailure(t, hosting(t, temporal, "orders", newWorker(t, temporal, inTempDir(t))).Start(), `this worker serves "orders"`)

	host := hosting(t, temporal, "reckon", newWorker(t, temporal, inTempDir(t)))
	host.RegisterWorkflowWithOptions(func(workflow.Context) error { return nil }, workflow.RegisterOptions{Name: "Console"})
	wantFailure(t, host.Start(), `register it under another: workflow name "Console"`)
}

func TestTemporalOptionsThatCannotWorkAreRefused(t *testing.T) {
	temporal := newTemporal(t)
	options := inTempDir(t)
	options.Temporal = func(o *temporalworker.Options) { o.DisableWorkflowWorker = true }
	_, err := worker.New(temporal.client, options)
	wantFailure(t, err, "DisableWorkflowWorker")

	options.Temporal = func(o *temporalworker.Options) { o.MaxConcurrentWorkflowTaskPollers = 1 }
	wantFailure(t, newWorker(t, temporal, options).Start(), "MaxConcurrentWorkflowTaskPollers")
}
