// Package engine wires a worker together from the packages in core, and runs its sweep. It has no
// logic of a run's: to follow one, start from package preflight, and read on in turn, dispatch and answer.
package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/core/answer"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/decide"
	"github.com/reckon/reckon/internal/core/dispatch"
	"github.com/reckon/reckon/internal/core/host"
	"github.com/reckon/reckon/internal/core/live"
	"github.com/reckon/reckon/internal/core/preflight"
	"github.com/reckon/reckon/internal/core/presence"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/sandbox"
	"github.com/reckon/reckon/internal/core/setup"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/core/team"
	"github.com/reckon/reckon/internal/core/turn"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/stops"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/durable/trail"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/observe/webhook"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/snapshot"
)

// Options are what an engine is made from.
type Options struct {
	// Config has its defaults filled in.
	Config      config.Config
	Tools       []agent.Tool
	Hooks       []agent.Hook
	Sandboxes   map[string]agent.SandboxProvider
	Providers   map[string]provider.Model
	Authorize   func(context.Context, agent.Decision) error
	Credentials func(context.Context, agent.Credential) (string, error)
	// ClosedPorts are the ports that commands may not reach even with the network on.
	ClosedPorts []int
	Cluster     task.Cluster
	Metrics     *telemetry.Metrics
	Log         *zap.Logger
	// Clock is the [store.Store.Clock].
	Clock func() time.Time
}

// Engine is the parts of one worker. Their methods serve its activities.
type Engine struct {
	Config   *config.Config
	Secrets  *config.Secrets
	Store    *store.Store
	Host     *host.Host
	Presence *presence.Presence

	Planner    *preflight.Planner
	Asker      *turn.Asker
	Dispatcher *dispatch.Dispatcher
	Reviewer   *answer.Reviewer
	Runs       *run.Keeper
	Desk       *decide.Desk
	Sandboxes  *sandbox.Manager
	Admin      *admin.Admin

	options      Options
	models       *profile.Set
	hooks        *hook.Set
	servers      *mcp.Pool
	catalog      *catalog.Catalog
	sites        *site.Backends
	repositories *site.Repositories
	journal      *effect.Journal
	vault        *snapshot.Vault
	setup        *setup.Setup
	team         *team.Team
	stops        *stops.Watcher
	live         *live.Board
	// life ends when the worker leaves.
	life    context.Context
	endLife context.CancelFunc
}

// New checks the options and opens the data directory and the store.
func New(ctx context.Context, options Options) (*Engine, error) {
	e := &Engine{Config: &options.Config, options: options, sites: new(site.Backends)}
	e.life, e.endLife = context.WithCancel(context.Background())
	e.Secrets = config.NewSecrets(e.Config, options.Credentials)
	if err := e.start(ctx); err != nil {
		e.Close()
		return nil, err
	}
	for _, warning := range e.Planner.ConfigurationWarnings(nil) {
		options.Log.Warn("a part of the configuration has no effect", zap.String("warning", e.Secrets.Redact(warning)))
	}
	options.Metrics.OldestWait(e.oldestWait)
	return e, nil
}

func (e *Engine) start(ctx context.Context) error {
	if err := e.readConfiguration(); err != nil {
		return badConfiguration(err)
	}
	if err := e.openMemories(ctx); err != nil {
		return err
	}
	e.connectParts()
	e.addWorkspaces()
	if err := e.addTools(); err != nil {
		return badConfiguration(err)
	}
	return e.Host.TakeOver(ctx, e.options.Cluster)
}

func badConfiguration(err error) error {
	return agent.Errorf(agent.CodeInvalidRequest, "configuration: %v", err)
}

// readConfiguration builds what follows from it alone.
func (e *Engine) readConfiguration() error {
	var badModels, badHooks, badServers error
	e.models, badModels = profile.NewSet(e.Config, e.options.Providers, e.Secrets)
	e.hooks, badHooks = hook.New(e.Config.Hooks, e.options.Hooks)
	serverSecret := func(ctx context.Context, scope agent.Scope, server string) (string, error) {
		return e.Secrets.Credential(ctx, agent.Credential{Scope: scope, Kind: agent.CredentialMCP, Name: server})
	}
	e.servers, badServers = mcp.NewPool(e.Config.MCPServers, serverSecret, e.options.Log)
	if badServers == nil {
		e.servers.UseOAuth(e.Config.Dir(config.SignIns), e.Secrets.Redactor.Add)
	}
	e.catalog = catalog.New(e.servers)
	e.repositories = &site.Repositories{Config: e.Config, Secrets: e.Secrets}
	return errors.Join(e.Config.Check(), badModels, badHooks, badServers)
}

// openMemories opens the store and the data directory.
func (e *Engine) openMemories(ctx context.Context) (err error) {
	if e.vault, err = snapshot.Open(e.Config.Dir(config.Checkpoints)); err != nil {
		return fmt.Errorf("data directory: %w", err)
	}
	if e.Store, err = store.Open(ctx, e.Config.Store); err != nil {
		return err
	}
	e.Store.Clock = e.options.Clock
	if e.Host, err = host.Open(e.Config.DataDir, e.Store); err != nil {
		return err
	}
	e.Presence, err = presence.Open(presence.Options{
		Store:   e.Store,
		Cluster: e.options.Cluster,
		Queue:   e.Config.TaskQueue,
		Dir:     e.Config.Dir(config.Workers),
		Silence: e.Config.Silence(),
		Log:     e.options.Log,
	})
	if err != nil {
		return fmt.Errorf("data directory: %w", err)
	}
	e.stops = stops.New(e.Store)
	e.live = live.NewBoard(e.Store, e.Presence.Alone, e.options.Log)
	e.journal, err = effect.Open(effect.Options{
		Store:     e.Store,
		Dir:       e.Config.Dir(config.Effects),
		Host:      e.Host.ID,
		Place:     e.Host.Place,
		Trails:    trail.New(e.Config.Dir(config.Trails), e.Store.ID),
		Stops:     e.stops,
		Redact:    e.Secrets.Redact,
		Wake:      e.options.Cluster.Wake,
		Warn:      e.options.Cluster.Warn,
		Recovered: e.options.Metrics.Recovered,
		Log:       e.options.Log,
	})
	return err
}

// Drain refuses new effects. Those under way go on.
func (e *Engine) Drain() { e.journal.Drain() }

// Leave lets go of the commands that are still running, for the next worker to collect, and gives up
// the model calls. Call it once.
func (e *Engine) Leave() {
	e.journal.Leave()
	e.endLife()
}

// Close stops the MCP servers and closes the store.
func (e *Engine) Close() {
	e.endLife()
	if e.Presence != nil {
		e.Presence.Close()
	}
	if e.servers != nil {
		e.servers.Close()
	}
	if e.Store != nil {
		e.Store.Close()
	}
}

// oldestWait is zero while nobody waits, and while the store cannot say.
func (e *Engine) oldestWait() time.Duration {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	waits, err := store.Get(ctx, e.Store, func(tx *store.Tx) []store.Wait { return tx.Waits(1) })
	if err != nil {
		e.options.Log.Warn("the oldest wait could not be read", e.Secrets.LogField(err))
	}
	if len(waits) == 0 {
		return 0
	}
	return time.Since(waits[0].Since)
}

// Identify says which host and store this worker has.
func (e *Engine) Identify(context.Context, task.Task, wire.None) (wire.Identity, error) {
	return wire.Identity{Host: e.Host.ID, Store: e.Store.ID}, nil
}

// PingHost answers a run that waits for this host.
func (e *Engine) PingHost(_ context.Context, _ task.Task, ref wire.Ref) (wire.None, error) {
	return wire.None{}, e.Runs.CheckStore(ref.Store)
}

// Notify makes one attempt to call the webhook.
func (e *Engine) Notify(ctx context.Context, _ task.Task, in wire.NotifyInput) (wire.None, error) {
	if e.Config.Webhook.URL == "" { // a run that was refused in preflight could not know
		return wire.None{}, nil
	}
	err := webhook.Send(ctx, e.Config.Webhook, in.Event, text.Digest(in.ID)[:32])
	if busy, asked := errors.AsType[*webhook.Busy](err); asked {
		return wire.None{}, &task.Later{Cause: err, Pause: busy.RetryAfter}
	}
	if errors.Is(err, agent.ErrRejected) {
		err = agent.Errorf(agent.CodeInvalidRequest, "%v", err)
	}
	return wire.None{}, err
}
