// Package run admits, owns and ends runs. A [Keeper] hands each task the [Run] that it works on,
// once Temporal, the store and the data directory agree on how far that has come. [Run.Change] then
// gives the task the run's records, for as long as its execution may change them.
package run

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/live"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/system/cache"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// How many bytes of plans and of contexts a worker keeps in memory.
const (
	cachedPlans    = 64 << 20
	cachedContexts = 256 << 20
)

// Options are what a [Keeper] works with.
type Options struct {
	Config  *config.Config
	Secrets *config.Secrets
	// Host is the id of this worker's data directory.
	Host    string
	Store   *store.Store
	Journal *effect.Journal
	Cluster task.Cluster
	Sites   *site.Backends
	Models  *profile.Set
	Live    *live.Board
	// Traits returns those of the tool behind a call.
	Traits  func(wire.Call) tools.Traits
	Metrics *telemetry.Metrics
}

// Keeper looks after the runs of one worker.
type Keeper struct {
	config  *config.Config
	secrets *config.Secrets
	host    string
	store   *store.Store
	journal *effect.Journal
	cluster task.Cluster
	sites   *site.Backends
	models  *profile.Set
	live    *live.Board
	traits  func(wire.Call) tools.Traits
	metrics *telemetry.Metrics

	plans    *cache.Cache[*plan.Plan]    // by run key, or a handoff's by digest
	contexts *cache.Cache[store.Context] // by session
}

// NewKeeper returns a keeper with empty caches.
func NewKeeper(o Options) *Keeper {
	return &Keeper{
		config:   o.Config,
		secrets:  o.Secrets,
		host:     o.Host,
		store:    o.Store,
		journal:  o.Journal,
		cluster:  o.Cluster,
		sites:    o.Sites,
		models:   o.Models,
		live:     o.Live,
		traits:   o.Traits,
		metrics:  o.Metrics,
		plans:    cache.New[*plan.Plan](cachedPlans),
		contexts: cache.New[store.Context](cachedContexts),
	}
}

// CheckStore returns [task.ErrOtherStore] unless a run is in this worker's store. No id means any store.
func (k *Keeper) CheckStore(id string) error {
	if id != "" && id != k.store.ID {
		return fmt.Errorf("%w: the run is in store %s, and the worker on host %s uses store %s", task.ErrOtherStore, id, k.host, k.store.ID)
	}
	return nil
}

// Handle returns a task's handle on a run, and checks nothing.
func (k *Keeper) Handle(t task.Task, key string, p *plan.Plan) *Run {
	return &Run{Key: key, Plan: p, Task: t, Store: k.store, keeper: k}
}

// Load returns the run that a task belongs to. To take it further, see [Run.Enter].
func (k *Keeper) Load(ctx context.Context, t task.Task, ref wire.Ref) (*Run, error) {
	if err := k.CheckStore(ref.Store); err != nil {
		return nil, err
	}
	p, err := k.currentPlan(ctx, ref.Key)
	if err != nil {
		return nil, err
	}
	if p == nil {
		return nil, k.whyMissing(ctx, ref.Key, t.Position)
	}
	return k.Handle(t, ref.Key, p), nil
}

// Visit returns a run for work that is no task of its own, and so cannot use [Run.Change].
func (k *Keeper) Visit(ctx context.Context, key string) (*Run, error) {
	return k.Load(ctx, task.Task{}, wire.Ref{Key: key})
}

// whyMissing tells a run that was deleted from one that the store has lost.
func (k *Keeper) whyMissing(ctx context.Context, key string, position *store.Position) error {
	return k.store.Read(ctx, func(tx *store.Tx) error {
		if tx.Lacks(key, position.Marks()...) {
			return store.ErrBehind
		}
		return store.ErrDeleted
	})
}

// FindPlan returns the plan that a run began with, or nil if it has none yet.
func (k *Keeper) FindPlan(ctx context.Context, key string) (*plan.Plan, error) {
	if p, cached := k.plans.Get(key); cached {
		return p, nil
	}
	var encoded json.RawMessage
	var found bool
	err := k.store.Read(ctx, func(tx *store.Tx) error {
		encoded, found = tx.FindPlan(key)
		return nil
	})
	if err != nil || !found {
		return nil, err
	}
	return k.cachePlan(key, encoded)
}

func (k *Keeper) cachePlan(key string, encoded json.RawMessage) (*plan.Plan, error) {
	p := new(plan.Plan)
	if err := json.Unmarshal(encoded, p); err != nil {
		return nil, agent.Errorf(agent.CodeSessionCorrupt, "the run's plan cannot be read: %v", err)
	}
	if p.Replay != nil {
		p.Tools = p.Replay.Tools
	}
	for i, spec := range p.Tools {
		p.Tools[i].Traits = k.traits(wire.Call{Kind: wire.KindTool, Tool: spec.Name})
	}
	k.plans.Add(key, p, 2*len(encoded)) // with room for its compiled schemas
	return p, nil
}

// ForgetContext drops a session's conversation from memory.
func (k *Keeper) ForgetContext(session string) { k.contexts.Remove(session) }

// TraitsOf returns those of an effect's tool. A hook has none.
func (k *Keeper) TraitsOf(e store.Effect) tools.Traits {
	if e.ByHook() {
		return tools.Traits{}
	}
	return k.traits(e.Call)
}
