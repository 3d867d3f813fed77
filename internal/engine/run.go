package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

// plan is what a run pins at its start. A worker restarted with other prompts or tools does
// not disturb it.
type plan struct {
	// Request has its preset applied.
	Request agent.Request `json:"request"`
	// Digest is that of the request as it was sent.
	Digest  string       `json:"digest,omitempty"`
	Session string       `json:"session"`
	Model   string       `json:"model"`
	System  string       `json:"system"`
	Tools   []tools.Spec `json:"tools"`
	// Deferred names the tools that the model is shown only once it has searched for them.
	Deferred []string       `json:"deferred,omitempty"`
	Skills   []prompt.Skill `json:"skills,omitempty"`
	Roles    []agent.Role   `json:"roles,omitempty"`
	Limits   policy.Amounts `json:"limits"`
	Timeout  time.Duration  `json:"timeout"`
	Warnings []string       `json:"warnings,omitempty"`

	// A local workspace is Root on Host. A remote one is the sandbox of the session Sandbox.
	Host     string           `json:"host,omitempty"`
	Root     string           `json:"root,omitempty"`
	Sandbox  string           `json:"sandbox,omitempty"`
	Writable workspace.Limits `json:"writable"`

	// The rest is set for a child. Baseline is the artifact that an explorer's citations are
	// checked against.
	Parent   string `json:"parent,omitempty"`
	Role     string `json:"role,omitempty"`
	Depth    int    `json:"depth,omitempty"`
	Baseline string `json:"baseline,omitempty"`

	validators sync.Map // tool name to *schema.Validator
}

func (p *plan) spec(name string) (tools.Spec, bool) {
	if i := slices.IndexFunc(p.Tools, func(s tools.Spec) bool { return s.Name == name }); i >= 0 {
		return p.Tools[i], true
	}
	return tools.Spec{}, false
}

func (p *plan) toolNames() []string {
	names := make([]string, len(p.Tools))
	for i, spec := range p.Tools {
		names[i] = spec.Name
	}
	return names
}

// inDataDir reports whether the workspace is one that the worker has made on this host.
func (r *run) inDataDir() bool {
	return r.plan.Host == r.Host && strings.HasPrefix(r.plan.Root, r.dir()+string(filepath.Separator))
}

func (p *plan) hasWorkspace() bool { return p.Root != "" || p.Sandbox != "" }

// run is the engine at work on one run, for one task.
type run struct {
	*Engine
	task Task
	key  string
	plan *plan
}

// resume loads the run that a task belongs to.
func (e *Engine) resume(ctx context.Context, task Task, ref wire.Ref) (*run, error) {
	if err := e.serves(ref.Store); err != nil {
		return nil, err
	}
	p, err := e.loadPlan(ctx, ref.Key)
	if err == nil && p == nil {
		err = e.whyMissing(ctx, ref.Key, task.Position)
	}
	return &run{e, task, ref.Key, p}, err
}

// whyMissing tells a run that was deleted from one that the store has lost.
func (e *Engine) whyMissing(ctx context.Context, key string, position *store.Position) error {
	return e.Store.Read(ctx, func(tx *store.Tx) error {
		if tx.Lacks(key, position.Marks()...) {
			return store.ErrBehind
		}
		return store.ErrDeleted
	})
}

// about loads a run that the task does not belong to.
func (e *Engine) about(ctx context.Context, key string) (*run, error) {
	return e.resume(ctx, Task{}, wire.Ref{Key: key})
}

func (e *Engine) serves(storeID string) error {
	if storeID != "" && storeID != e.Store.ID {
		return fmt.Errorf("%w: the run is in store %s, and the worker on host %s uses store %s", ErrOtherStore, storeID, e.Host, e.Store.ID)
	}
	return nil
}

// loadPlan returns nil for a run that has none yet.
func (e *Engine) loadPlan(ctx context.Context, key string) (*plan, error) {
	if p, cached := e.plans.Get(key); cached {
		return p, nil
	}
	encoded, err := store.Get(ctx, e.Store, func(tx *store.Tx) json.RawMessage {
		encoded, _ := tx.Plan(key)
		return encoded
	})
	if err != nil || encoded == nil {
		return nil, err
	}
	p := new(plan)
	if err := json.Unmarshal(encoded, p); err != nil {
		return nil, agent.Errorf(agent.CodeSessionCorrupt, "the run's plan cannot be read: %v", err)
	}
	e.plans.Add(key, p)
	return p, nil
}

func (r *run) owner() store.Owner {
	return store.Owner{Key: r.key, Execution: r.task.Execution, Position: r.task.Position}
}

// state is a run's records inside a transaction that may change them.
type state struct {
	*store.Tx
	run     store.Run
	session store.Session
}

// change runs do on the run and its session, if the task may still work on them, and stores both.
func (r *run) change(ctx context.Context, do func(*state) error) error {
	return r.Store.Write(ctx, func(tx *store.Tx) (err error) {
		s := &state{Tx: tx}
		if s.run, s.session, err = tx.Own(r.owner()); err != nil {
			return err
		}
		if r.task.Position == nil && !s.run.Gap {
			return store.ErrBehind // it has lost the record of the gap, too
		}
		if err := do(s); err != nil {
			return err
		}
		s.run.Mark = tx.Mark(r.key)
		s.save()
		return nil
	})
}

// leaveMark gives the task a mark to return, though it has nothing else to commit.
func (r *run) leaveMark(ctx context.Context) error {
	return r.change(ctx, func(*state) error { return nil })
}

func (s *state) save() {
	s.PutRun(s.run)
	s.PutSession(s.session)
}

// record reads the run's record and its session's.
func (r *run) record(ctx context.Context) (record store.Run, session store.Session, err error) {
	err = r.Store.Read(ctx, func(tx *store.Tx) error {
		record, _ = tx.Run(r.key)
		session, _ = tx.Session(r.plan.Session)
		return nil
	})
	return record, session, err
}

// asJSON returns a model's arguments as they are if they are JSON, and otherwise as a string.
func asJSON(arguments string) json.RawMessage {
	if json.Valid([]byte(arguments)) {
		return json.RawMessage(arguments)
	}
	return mustJSON(arguments)
}

func mustJSON[T any](value T) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
