// Package engine does the work of a run's activities: it joins the store, the model, the tools
// and the effect journal. It knows nothing of Temporal but what [Task] and [Cluster] tell it.
package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/durable/trail"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/snapshot"
)

// ErrHandBack means that this worker cannot serve a task that another might. It did nothing.
var ErrHandBack = errors.New("this worker cannot serve the run")

// ErrOtherStore is the [ErrHandBack] of a worker whose store is not the run's.
var ErrOtherStore = fmt.Errorf("%w", ErrHandBack)

// ErrNoHistory means that a workflow's history is gone, or cannot be replayed.
var ErrNoHistory = errors.New("the workflow's history cannot be read")

// Options are what an engine is made from. Config has its defaults filled in.
type Options struct {
	Config      Config
	Tools       []agent.Tool
	Hooks       []agent.Hook
	Sandboxes   map[string]agent.SandboxProvider
	Providers   map[string]provider.Model
	Authorize   func(context.Context, agent.Decision) error
	Credentials func(context.Context, agent.Credential) (string, error)
	// ClosedPorts are the ports that commands may not reach even with the network on.
	ClosedPorts []int
	Cluster     Cluster
	Metrics     *telemetry.Metrics
	Log         *zap.Logger
}

// Cluster is what the engine needs of Temporal.
type Cluster struct {
	// Open reports whether the run's workflow has yet to close.
	Open func(ctx context.Context, run store.Run) (bool, error)
	// Closed reports whether a workflow has run and closed. Cancel asks one to cancel.
	Closed func(ctx context.Context, workflowID string) (bool, error)
	Cancel func(ctx context.Context, workflowID string) error
	// Running reports whether an execution is the one that Temporal runs under a workflow's id.
	Running func(ctx context.Context, workflowID, execution string) (bool, error)
	// Position returns what the workflow of a run knew when it closed, or [ErrNoHistory].
	Position func(ctx context.Context, run store.Run) (wire.RunPosition, error)
	// Forgot reports whether Temporal has lost a run that it should still have.
	Forgot func(ctx context.Context, run store.Run) (bool, error)
	// Serves reports whether a worker answers on a host's queue.
	Serves func(ctx context.Context, host string) (bool, error)
	// Warn adds a warning to a workflow's status.
	Warn func(ctx context.Context, workflowID, warning string)
	// Wake tells a workflow to look at the store again, and ChildDone that a child has ended.
	Wake      func(ctx context.Context, workflowID string)
	ChildDone func(ctx context.Context, parentID, childID string)
	// Tend wakes a sandbox's owner, which it starts if need be.
	Tend func(ctx context.Context, tending wire.TendInput) error
	// Unindexed returns a warning if the namespace lacks reckon's search attributes.
	Unindexed func(ctx context.Context) string
}

// Task describes the activity that is being served.
type Task struct {
	WorkflowID string
	// Execution is the workflow's Temporal run id.
	Execution string
	// Token is the same for every retry of the activity, and for nothing else.
	Token   string
	Attempt int
	// Position starts at the marks that the workflow knows of, and follows the task's commits.
	Position *store.Position
	// Show offers live text to watchers. It never blocks.
	Show func(wire.Live)
}

// Engine serves the runs of one worker.
type Engine struct {
	Options
	Store *store.Store
	// Host identifies the data directory.
	Host string

	place    string
	journal  *effect.Journal
	vault    *snapshot.Vault
	secrets  *redact.Redactor
	hooks    *hook.Set
	mcp      *mcp.Pool
	models   map[string]model
	e2b      func() (agent.SandboxProvider, error)
	catalog  map[string]entry
	plans    *lru.Cache[string, *plan]
	contexts *lru.Cache[string, store.Context] // by session
}

// New checks the options and opens the data directory and the store.
func New(ctx context.Context, options Options) (_ *Engine, err error) {
	e := &Engine{Options: options}
	e.plans, _ = lru.New[string, *plan](128)
	e.contexts, _ = lru.New[string, store.Context](128)
	if err := e.configure(); err != nil {
		return nil, agent.Errorf(agent.CodeInvalidRequest, "configuration: %v", err)
	}
	if e.Host, err = hostID(e.Config.DataDir); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	if e.place, err = placeOf(e.Config.DataDir); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	if e.vault, err = snapshot.Open(e.dir("checkpoints")); err != nil {
		return nil, err
	}
	if e.Store, err = store.Open(ctx, e.Config.Store); err != nil {
		return nil, err
	}
	e.journal, err = effect.Open(effect.Options{
		Store: e.Store, Dir: e.dir("effects"), Host: e.Host, Place: e.place, Trails: trail.New(e.dir("trails"), e.Store.ID),
		Redact: e.secrets.String, Wake: e.Cluster.Wake, Warn: e.Cluster.Warn, Recovered: e.Metrics.Recovered,
	})
	if err == nil {
		err = e.becomeHost(ctx)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	e.Metrics.OldestWait(e.oldestWait)
	return e, nil
}

// Drain refuses new effects. Those under way go on.
func (e *Engine) Drain() { e.journal.Drain() }

// Close stops the MCP servers and closes the store.
func (e *Engine) Close() {
	e.mcp.Close()
	e.Store.Close()
}

// Redact takes the worker's secrets out of text.
func (e *Engine) Redact(s string) string { return e.secrets.String(s) }

func (e *Engine) dir(names ...string) string {
	return filepath.Join(append([]string{e.Config.DataDir}, names...)...)
}
