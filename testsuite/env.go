package testsuite

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	temporalclient "go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/wire/codec"
	"github.com/reckon/reckon/testsuite/internal/memory"
	"github.com/reckon/reckon/worker"
)

// patience is how long, in real time, an [Env] waits for work that is under way.
const patience = time.Minute

// Env runs agents in the test's process, with no server and a clock that can be skipped. The
// workflow, the activities, the store and the client are the real ones.
//
// Each method of an Env and of its runs returns once every run has ended or waits, and fails the
// test if it cannot do what it says. So call them from the test's goroutine.
type Env struct {
	Model *Model
	// Client is for the code under test, and for what the methods here leave out. Unlike those, its
	// calls return while runs are still at work: follow them with [Env.Settle].
	Client *client.Client
	// Temporal starts, signals, updates, queries and awaits workflows, your own too.
	Temporal temporalclient.Client
	// Workspace is an empty directory that a request may name as its workspace.root.
	Workspace string
	// Options are the worker's, as they were completed.
	Options worker.Options

	t      testing.TB
	server *memory.Server
	// player is nil unless the model plays a recording.
	player *player

	mutex sync.Mutex
	// process is nil from a crash until the next worker has started, which closes restarting.
	process    *process
	restarting chan struct{}
	queues     map[string]*memory.Worker
	// own has what the user has registered on reckon's queue, for each new worker to register again.
	own     []func(Registry)
	crashes []plannedCrash
	ended   bool
}

// Registry is the part of a Temporal worker that takes workflows and activities.
type Registry interface {
	temporalworker.WorkflowRegistry
	temporalworker.ActivityRegistry
}

// NewEnv starts a worker with the given options, which ends with the test.
//
// So that a service's real configuration can be passed, the store and the data directory are
// always temporary, and each model profile is served by the script unless its api is one of
// options.Providers. Tools, hooks, MCP servers and the webhook are called as they are given.
func NewEnv(t testing.TB, respond func(ModelRequest) Reply, options worker.Options, modelOptions ...ModelOption) *Env {
	t.Helper()
	e := &Env{Model: NewModel(t, respond, modelOptions...), t: t, queues: map[string]*memory.Worker{}}
	e.restarting = make(chan struct{})
	close(e.restarting)
	e.Workspace = e.realPath(t.TempDir())
	e.Options = e.complete(options)
	e.server = memory.New(memory.Options{Background: wire.WorkflowConsole, Report: func(err error) { t.Error(err) }})
	var err error
	e.Temporal, err = e.server.Connect()
	e.must("connect", err)
	t.Cleanup(e.stop)
	e.must("start the worker", e.startProcess())
	e.Client = client.New(e.Temporal, client.WithTaskQueue(e.Options.Config.TaskQueue))
	return e
}

func (e *Env) complete(options worker.Options) worker.Options {
	e.t.Helper()
	options.Logger = cmp.Or(options.Logger, zap.NewNop())
	config := &options.Config
	config.DataDir = e.realPath(e.t.TempDir())
	config.Store = filepath.Join(config.DataDir, "store.db")
	config.TaskQueue = cmp.Or(config.TaskQueue, agent.DefaultTaskQueue)
	config.Encryption = codec.Config{} // no payload leaves the process
	roots := []string{e.Workspace}
	for _, root := range config.WorkspaceRoots {
		roots = append(roots, e.realPath(root))
	}
	config.WorkspaceRoots = roots
	models := map[string]worker.Model{"default": {}}
	maps.Copy(models, config.Models)
	for name, profile := range models {
		profile.Model = cmp.Or(profile.Model, "scripted")
		profile.ContextWindow = cmp.Or(profile.ContextWindow, 128_000)
		if options.Providers[profile.API] == nil {
			profile.BaseURL = e.Model.URL
			profile.APIKeyEnv = ""
			profile.Azure = nil
			profile.Bedrock = nil
			profile.Vertex = nil
		}
		models[name] = profile
	}
	config.Models = models
	return options
}

func (e *Env) realPath(path string) string {
	e.t.Helper()
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	e.must("find a directory", err)
	return path
}

func (e *Env) must(what string, err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("%s: %v", what, err)
	}
}

// Register adds your own workflows and activities to a task queue, which may be reckon's. Until
// something is registered on a queue, its work waits as it does for a worker that is down.
func (e *Env) Register(taskQueue string, register func(Registry)) {
	e.t.Helper()
	e.Settle()
	e.addToQueue(taskQueue, register)
	e.Settle()
}

func (e *Env) addToQueue(taskQueue string, register func(Registry)) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if taskQueue == e.Options.Config.TaskQueue {
		e.own = append(e.own, register)
		if e.process != nil {
			register(e.process.worker)
		}
		return
	}
	if e.queues[taskQueue] == nil {
		e.queues[taskQueue] = e.server.NewWorker()
	}
	register(e.queues[taskQueue])
	e.server.Serve(e.queues[taskQueue], taskQueue)
}

// Start starts a run under a new id.
func (e *Env) Start(request agent.Request) *Run {
	e.t.Helper()
	e.Settle()
	started, err := e.Client.Start(e.t.Context(), "", request)
	e.must("start the run", err)
	return e.Get(started.ID())
}

// Run starts a run that needs nobody, and returns its result, whatever the outcome.
func (e *Env) Run(request agent.Request) agent.Result {
	e.t.Helper()
	return e.Start(request).Result()
}

// Get returns a run that was started in another way: a child, or one of the code under test.
func (e *Env) Get(id string) *Run {
	e.t.Helper()
	e.Settle()
	return &Run{env: e, handle: e.Client.Get(id)}
}

// Now returns the time as workflows and the worker see it: the real time plus all that has been
// skipped. Give it to tools that need the date, since [time.Now] knows nothing of a skip.
func (e *Env) Now() time.Time { return e.server.Now() }

// Skip lets time pass. Timers fire in order, and the work that one starts is done before the next.
func (e *Env) Skip(length time.Duration) {
	e.t.Helper()
	if length < 0 {
		e.t.Fatalf("time cannot be skipped backwards, by %v", length)
	}
	e.Settle()
	e.checkPatience(e.server.Skip(length, patience))
	e.Settle()
}

// Settle returns once every run has ended or waits. It skips pauses of up to five seconds, such as
// those before a retry, for up to a minute in all.
func (e *Env) Settle() {
	e.t.Helper()
	for {
		before := e.liveProcess()
		e.checkPatience(e.server.Settle(patience))
		if e.liveProcess() == before {
			break
		}
	}
	if e.player != nil {
		e.player.failIfDiverged(e.t)
	}
}

func (e *Env) checkPatience(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("work is still under way after %v; to act during a call, use Env.Client:\n  %s", patience, strings.Join(e.server.Obstacles(), "\n  "))
	}
}

func (e *Env) stop() {
	e.mutex.Lock()
	e.ended = true
	missed := slices.Clone(e.crashes)
	e.mutex.Unlock()
	if p := e.awaitProcess(); p != nil {
		p.die()
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if e.server.Stop(ctx) != nil {
		e.t.Errorf("a tool or an activity ignores its context, and still runs %v after the test", patience)
	}
	e.Temporal.Close()
	for _, crash := range missed {
		if !e.t.Failed() && !e.t.Skipped() {
			e.t.Errorf("the worker was to crash at the tool %s, and no call reached that point", crash.tool)
		}
	}
}
