package rig

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	temporalclient "go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/worker"
)

const embeddedConfig = "RECKON_TEST_EMBEDDED"

// InProcess starts a worker in the test's own process, on the shared server.
func InProcess(t testing.TB, respond func(testsuite.ModelRequest) testsuite.Reply, options worker.Options, modelOptions ...testsuite.ModelOption) *testsuite.Harness {
	t.Helper()
	if options.Logger == nil && testing.Verbose() {
		options.Logger, _ = logs.New(os.Stderr, logs.Options{Level: "warn"})
	}
	return testsuite.NewHarness(t, Shared(t).Address, respond, options, modelOptions...)
}

// Fleet is a task queue whose workers are processes. Each worker gets Config and Env as they are
// when it starts, so a test can change DataDir for a second host.
type Fleet struct {
	Server   *Server
	Model    *testsuite.Model
	Temporal temporalclient.Client
	Client   *client.Client
	// Workspace is an empty directory under the workers' roots.
	Workspace string
	Config    worker.Config
	Env       []string

	t           testing.TB
	crashpoints string
}

// NewFleet prepares a queue on a server, with a scripted model. It starts no worker.
func NewFleet(t testing.TB, server *Server, respond func(testsuite.ModelRequest) testsuite.Reply, modelOptions ...testsuite.ModelOption) *Fleet {
	t.Helper()
	f := &Fleet{Server: server, Model: testsuite.NewModel(t, respond, modelOptions...), Workspace: t.TempDir(), t: t, crashpoints: t.TempDir()}
	f.Config = worker.Config{
		DataDir: t.TempDir(), TaskQueue: "test-" + rand.Text(), WorkspaceRoots: []string{f.Workspace},
		Models: map[string]worker.Model{"default": {Model: "scripted", BaseURL: f.Model.URL, ContextWindow: 128_000}},
	}
	f.Temporal = must(t, func() (temporalclient.Client, error) { return dial(server.Address, zap.NewNop()) })
	t.Cleanup(f.Temporal.Close)
	f.Client = client.New(f.Temporal, client.WithTaskQueue(f.Config.TaskQueue))
	return f
}

func dial(address string, log *zap.Logger) (temporalclient.Client, error) {
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, time.Second
	return temporalclient.Dial(temporalclient.Options{HostPort: address, Logger: logs.Temporal(log), ConnectionOptions: temporalclient.ConnectionOptions{
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 10 * time.Second})},
	}})
}

// Worker is a worker's process.
type Worker struct {
	*Process
	Host string
}

// Worker starts `reckon worker`, built with crash points, and waits until it serves.
func (f *Fleet) Worker() Worker {
	f.t.Helper()
	return f.ready(Spawn(f.t, f.env(), SlimBinary(f.t), "worker", "--address", f.Server.Address, "--config", f.configFile()))
}

// Embedded starts the test binary as a worker, with the Go tools that [Main] was given. It has
// crash points if the tests were built with the tag crashpoints, as `make test` builds them.
func (f *Fleet) Embedded() Worker {
	f.t.Helper()
	self := must(f.t, os.Executable)
	return f.ready(Spawn(f.t, append(f.env(), embeddedConfig+"="+f.configFile(), "TEMPORAL_ADDRESS="+f.Server.Address), self))
}

// Command starts the reckon command with the fleet's server and configuration.
func (f *Fleet) Command(args ...string) *Process {
	f.t.Helper()
	return Spawn(f.t, f.Env, SlimBinary(f.t), append(args, "--address", f.Server.Address, "--config", f.configFile())...)
}

func (f *Fleet) ready(p *Process) Worker {
	f.t.Helper()
	return Worker{p, p.Await(f.t, `ready.*host=(\w+)\W`)[1]}
}

func (f *Fleet) env() []string {
	return append([]string{"RECKON_CRASHPOINTS=" + f.crashpoints}, f.Env...)
}

func (f *Fleet) configFile() string {
	path := filepath.Join(f.t.TempDir(), "config.json")
	WriteFile(f.t, path, string(must(f.t, func() ([]byte, error) { return json.Marshal(f.Config) })))
	return path
}

// Start starts a run under a new id.
func (f *Fleet) Start(request agent.Request) *client.Run {
	f.t.Helper()
	return must(f.t, func() (*client.Run, error) { return f.Client.Start(f.t.Context(), "", request) })
}

// Arm makes the next worker that reaches a crash point freeze there. The function that it
// returns waits for that; the test then kills the worker, or wakes it with SIGCONT.
func (f *Fleet) Arm(point string) (reached func()) {
	path := filepath.Join(f.crashpoints, point)
	_ = os.Remove(path + ".hit")
	WriteFile(f.t, path, "")
	return func() {
		f.t.Helper()
		Eventually(f.t, "a worker reaches "+point, func() bool {
			pid, _ := os.ReadFile(path + ".hit")
			if len(pid) == 0 {
				return false
			}
			state, _ := exec.Command("ps", "-o", "state=", "-p", string(pid)).Output()
			return bytes.HasPrefix(bytes.TrimSpace(state), []byte("T"))
		})
	}
}

func serveEmbedded(configFile string, embed func(*worker.Options)) int {
	log, _ := logs.New(os.Stderr, logs.Options{})
	check := func(err error) {
		if err != nil {
			log.Fatal("the embedded worker failed", zap.Error(err))
		}
	}
	config, err := worker.LoadConfig(configFile)
	check(err)
	options := worker.Options{Config: config, Logger: log}
	if embed != nil {
		embed(&options)
	}
	temporal, err := dial(os.Getenv("TEMPORAL_ADDRESS"), log)
	check(err)
	w, err := worker.New(temporal, options)
	check(err)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	check(w.Start())
	fmt.Printf("ready host=%s\n", w.Host())
	<-ctx.Done()
	w.Stop()
	return 0
}
