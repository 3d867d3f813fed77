// Package testsuite lets a test run real agents, with its own tools, against a scripted model.
//
// An [Env] needs no server, skips time and crashes its worker on demand, and [Play] makes one from a
// recorded run. A [Harness] uses a real Temporal server, such as that of `reckon dev --no-worker`.
package testsuite

import (
	"cmp"
	"crypto/rand"
	"maps"
	"testing"
	"time"

	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/worker"
)

// Harness is a worker in the test's process, on a task queue of its own, with a scripted model
// and a client. When the test ends it is stopped, and the workflows that it has started and left
// open are terminated.
type Harness struct {
	Model    *Model
	Client   *client.Client
	Temporal temporalclient.Client
	Worker   *worker.Worker
	// Workspace is an empty directory that a request may name as its workspace.root.
	Workspace string
	// Options are the worker's, as they were completed.
	Options worker.Options

	t testing.TB
}

// NewHarness starts a worker on the Temporal server at address. Where options leave them out,
// the worker gets a temporary data directory, and the scripted model as its default profile and
// as the endpoint of every profile without a base URL.
func NewHarness(t testing.TB, address string, respond func(ModelRequest) Reply, options worker.Options, modelOptions ...ModelOption) *Harness {
	t.Helper()
	h := &Harness{Model: NewModel(t, respond, modelOptions...), Workspace: t.TempDir(), t: t}
	config := &options.Config
	started := &startedWorkflows{ownQueue: config.TaskQueue == "", ids: map[string]bool{}}
	config.DataDir = cmp.Or(config.DataDir, t.TempDir())
	config.TaskQueue = cmp.Or(config.TaskQueue, "test-"+rand.Text())
	config.DrainTimeout = cmp.Or(config.DrainTimeout, agent.Duration(time.Second))
	config.WorkspaceRoots = append([]string{h.Workspace}, config.WorkspaceRoots...)
	models := map[string]worker.Model{"default": {}}
	maps.Copy(models, config.Models)
	for name, profile := range models {
		profile.Model = cmp.Or(profile.Model, "scripted")
		profile.BaseURL = cmp.Or(profile.BaseURL, h.Model.URL)
		profile.ContextWindow = cmp.Or(profile.ContextWindow, 128_000)
		models[name] = profile
	}
	config.Models = models
	h.Options = options

	connection := temporalclient.Options{
		HostPort:      address,
		Logger:        logs.Temporal(cmp.Or(options.Logger, zap.NewNop())),
		DataConverter: converter.GetDefaultDataConverter(),
	}
	connection.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(started.intercept)}
	err := client.Encrypt(&connection, config.Encryption.Keys...)
	if err != nil {
		t.Fatalf("configuration: %v", err)
	}
	h.Temporal, err = temporalclient.DialContext(t.Context(), connection)
	if err != nil {
		t.Fatalf("connect to Temporal at %s: %v", address, err)
	}
	t.Cleanup(func() {
		defer h.Temporal.Close()
		if err := started.terminate(h.Temporal); err != nil {
			t.Logf("workflows may have been left open: %v", err)
		}
	})
	h.Worker, err = worker.New(h.Temporal, h.Options)
	if err == nil {
		err = h.Worker.Start()
	}
	if err != nil {
		t.Fatalf("start the worker: %v", err)
	}
	t.Cleanup(func() { h.Worker.Stop() })
	h.Client = client.New(h.Temporal, client.WithTaskQueue(config.TaskQueue), client.WithDataConverter(connection.DataConverter))
	return h
}

// Start starts a run under a new id.
func (h *Harness) Start(request agent.Request) *client.Run {
	h.t.Helper()
	run, err := h.Client.Start(h.t.Context(), "", request)
	if err != nil {
		h.t.Fatalf("start the run: %v", err)
	}
	return run
}

// Run starts a run and returns its result, whatever the outcome.
func (h *Harness) Run(request agent.Request) agent.Result {
	h.t.Helper()
	result, err := h.Start(request).Wait(h.t.Context())
	if err != nil {
		h.t.Fatalf("wait for the run: %v", err)
	}
	return result
}
