// Package admin serves clients that watch, read or operate: transcripts and files, rewind, sessions,
// sandboxes, hosts, usage, gc and doctor. Each of its operations can be repeated.
package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/decide"
	"github.com/reckon/reckon/internal/core/doctor"
	"github.com/reckon/reckon/internal/core/feed"
	"github.com/reckon/reckon/internal/core/host"
	"github.com/reckon/reckon/internal/core/live"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/sandbox"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/snapshot"
)

const (
	// pageBytes keeps a page, even as base64, under the size at which Temporal warns.
	pageBytes = 360 << 10
	pageItems = 200
)

// Admin serves the clients of one worker.
type Admin struct {
	Config     *config.Config
	Secrets    *config.Secrets
	Host       *host.Host
	Store      *store.Store
	Journal    *effect.Journal
	Vault      *snapshot.Vault
	Runs       *run.Keeper
	Sandboxes  *sandbox.Manager
	Live       *live.Board
	Feeds      *feed.Hub
	Cluster    task.Cluster
	Authorizer decide.Authorizer
	Doctor     *doctor.Doctor
}

// Caller is who asks, and the task through which they do.
type Caller struct {
	wire.Caller
	Task task.Task
}

// mustBeOperator refuses a client that is bound to a tenant what concerns all tenants.
func (c Caller) mustBeOperator() error {
	if c.Tenant != nil {
		return agent.Errorf(agent.CodeUnauthorized, "a client that is bound to a tenant cannot operate the deployment")
	}
	return nil
}

func (c Caller) mustSee(tenant string) error {
	if !c.Sees(tenant) {
		return agent.Errorf(agent.CodeUnauthorized, "the client is bound to tenant %q", *c.Tenant)
	}
	return nil
}

// narrow returns the tenant to which a list is confined, or nil.
func (c Caller) narrow(asked string) (*string, error) {
	if asked == "" {
		return c.Tenant, nil
	}
	return &asked, c.mustSee(asked)
}

// Elsewhere means that only this other host can serve the operation. Nothing was done.
type Elsewhere struct{ Host string }

func (e *Elsewhere) Error() string { return "the files are on host " + e.Host }

// mustBeOn returns nil on the given host, and for none.
func (a *Admin) mustBeOn(ctx context.Context, id string) error {
	if id == "" || id == a.Host.ID {
		return nil
	}
	return a.Store.Read(ctx, func(tx *store.Tx) error {
		if tx.HostRetired(id) {
			return agent.Errorf(agent.CodeHostLost, "host %s had the files, and has been retired", id)
		}
		return &Elsewhere{Host: id}
	})
}

func noSuchRun(id string) error {
	return agent.Errorf(agent.CodeNotFound, "the store has no run %q", id)
}

// lookUp finds a run, if it has been admitted. Another tenant's is refused as if there were none.
func (c Caller) lookUp(tx *store.Tx, name wire.RunName) (record store.Run, admitted bool, err error) {
	record, admitted = tx.FindRun(text.Printable(name.First))
	if !admitted || record.ID != name.ID {
		// A child's key is not its first execution's id, but no other run has a child's id.
		record, admitted = tx.FindLatestRun(text.Printable(name.ID))
		admitted = admitted && (name.First == "" || record.Parent != "")
	}
	switch {
	case admitted && !c.Sees(record.Scope.Tenant):
		err = noSuchRun(name.ID)
	case admitted && !tx.Kept(record.Key):
		err = agent.Errorf(agent.CodeNotFound, "the records of run %q have been deleted", name.ID)
	}
	return record, admitted, err
}

func (a *Admin) findRun(ctx context.Context, c Caller, name wire.RunName) (record store.Run, err error) {
	err = a.Store.Read(ctx, func(tx *store.Tx) (err error) {
		var admitted bool
		record, admitted, err = c.lookUp(tx, name)
		if err == nil && !admitted {
			return noSuchRun(name.ID)
		}
		return err
	})
	return record, err
}

// pageSize is how many items a page has at most.
func pageSize(paging wire.Paging) int {
	if paging.Limit <= 0 {
		return pageItems
	}
	return min(paging.Limit, pageItems)
}

// pageOf returns a page of values in the order of their keys.
func pageOf[T any](all map[string]T, paging wire.Paging) wire.Page[T] {
	var page wire.Page[T]
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return key <= paging.After })
	if size := pageSize(paging); len(keys) > size {
		keys = keys[:size]
		page.Next = keys[size-1]
	}
	for _, key := range keys {
		page.Items = append(page.Items, all[key])
	}
	return page
}
