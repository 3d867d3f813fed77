// Package engine does the work of a run's activities: it joins the store, the model, the tools
// and the effect journal. It knows nothing of Temporal but what [Task] and [Cluster] tell it.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/effect"
	"github.com/reckon/reckon/internal/hook"
	"github.com/reckon/reckon/internal/mcp"
	"github.com/reckon/reckon/internal/redact"
	"github.com/reckon/reckon/internal/snapshot"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/telemetry"
	"github.com/reckon/reckon/internal/wire"
)

// ErrHandBack means that this worker cannot serve a task that another might. It did nothing.
var ErrHandBack = errors.New("this worker cannot serve the run")

// ErrOtherStore is the [ErrHandBack] of a worker whose store is not the run's.
var ErrOtherStore = fmt.Errorf("%w", ErrHandBack)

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
	// Wake tells a workflow to look at the store again, and ChildDone that a child has ended.
	Wake      func(ctx context.Context, workflowID string)
	ChildDone func(ctx context.Context, parentID, childID string)
	// Tend wakes a sandbox's owner, which it starts if need be.
	Tend func(ctx context.Context, tending wire.Tending) error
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
	// Show offers live text to watchers. It never blocks.
	Show func(wire.Live)
}

// Engine serves the runs of one worker.
type Engine struct {
	Options
	Store *store.Store
	// Host identifies the data directory.
	Host string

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
	if e.vault, err = snapshot.Open(e.dir("checkpoints")); err != nil {
		return nil, err
	}
	if e.Store, err = store.Open(ctx, e.Config.Store); err != nil {
		return nil, err
	}
	e.journal, err = effect.Open(effect.Options{
		Store: e.Store, Dir: e.dir("effects"), Host: e.Host,
		Redact: e.secrets.String, Wake: e.Cluster.Wake, Recovered: e.Metrics.Recovered,
	})
	if err == nil {
		err = e.announceHost(ctx)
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

// hostID reads the data directory's id, which it makes on first use.
func hostID(dataDir string) (string, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(dataDir, "host")
	making := flock.New(path + ".lock")
	if err := making.Lock(); err != nil {
		return "", err
	}
	defer making.Close()
	id, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(id) == 0 {
		id = []byte(strings.ToLower(rand.Text()[:12]))
		err = os.WriteFile(path, id, 0o600)
	}
	return strings.TrimSpace(string(id)), err
}

func (e *Engine) announceHost(ctx context.Context) error {
	name, _ := os.Hostname()
	return e.Store.Write(ctx, func(tx *store.Tx) (err error) {
		tx.UpdateHost(e.Host, func(host *store.Host) {
			host.Name, host.Seen = name, time.Now()
			if host.Lost != nil {
				err = agent.Errorf(agent.CodeHostLost, "host %s has been retired; start the worker with a new data directory", e.Host)
			}
		})
		return err
	})
}
