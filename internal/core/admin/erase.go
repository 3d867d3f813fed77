package admin

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/devserver/instance"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/system/disk"
	"github.com/reckon/reckon/internal/wire"
)

// An erasure goes through the store, the hosts, Temporal, and last the databases' files. The client leads it,
// and can begin again at any point, since the store keeps a trace of each run.

// ListErasable returns a page of the sessions that a scope covers.
func (a *Admin) ListErasable(ctx context.Context, c Caller, in wire.ErasableInput) (wire.Page[wire.Erasable], error) {
	scope := in.Scope
	var page wire.Page[wire.Erasable]
	if err := c.mustSee(scope.Tenant); err != nil {
		return page, err
	}
	err := a.Store.Read(ctx, func(tx *store.Tx) error {
		ids := []string{store.SessionID(scope, "")}
		if scope.Session == "" {
			ids = tx.TenantSessions(scope.Tenant, in.After, pageItems)
		}
		var size int
		for i, id := range ids {
			item := erasable(tx, id)
			if _, kept := tx.FindSession(id); kept || len(item.Runs) > 0 {
				page.Items = append(page.Items, item)
			}
			size += len(plainjson.Must(item))
			if scope.Session == "" && (size > pageBytes || i == pageItems-1) {
				page.Next = id
				break
			}
		}
		return nil
	})
	return page, err
}

func erasable(tx *store.Tx, session string) wire.Erasable {
	item := wire.Erasable{Session: session}
	for _, record := range tx.Traces(session) {
		if !run.IsHold(record.ID) {
			item.Runs = append(item.Runs, wire.RunTrace{ID: record.ID, Executions: record.Executions})
		}
	}
	return item
}

// EraseSession deletes a session by its id, unless that has been done.
func (a *Admin) EraseSession(ctx context.Context, c Caller, id string) (wire.None, error) {
	_, err := a.deleteSession(ctx, c, id)
	return wire.None{}, err
}

// EraseFiles removes what a host has of sessions that the store no longer does.
func (a *Admin) EraseFiles(ctx context.Context, c Caller, in wire.EraseFilesInput) (wire.None, error) {
	if err := cmp.Or(c.mustSee(in.Tenant), a.mustBeOn(ctx, in.Host)); err != nil {
		return wire.None{}, err
	}
	dirs, err := store.Get(ctx, a.Store, func(tx *store.Tx) []string { return a.dirsOfErased(tx, in) })
	for _, dir := range dirs {
		err = errors.Join(err, disk.RemoveTree(dir))
	}
	return wire.None{}, errors.Join(err, a.eraseCheckpoints(ctx))
}

func (a *Admin) dirsOfErased(tx *store.Tx, in wire.EraseFilesInput) (dirs []string) {
	for _, session := range in.Sessions {
		if _, again := tx.FindSession(session); again {
			continue // a new run has taken the name
		}
		for _, record := range tx.Traces(session) {
			if record.Scope.Tenant == in.Tenant {
				dirs = append(dirs, a.dirsOf(record)...)
			}
		}
	}
	// The copies of a tenant's repositories serve all its sessions.
	if len(tx.Sessions(&in.Tenant, "", 1)) == 0 {
		dirs = append(dirs, a.Config.RepositoryDir(in.Tenant))
	}
	return dirs
}

// eraseCheckpoints keeps only those that a run has on record, and each live run's last, which it may be about to record.
func (a *Admin) eraseCheckpoints(ctx context.Context) error {
	began := time.Now()
	live, err := store.Get(ctx, a.Store, (*store.Tx).LiveRuns)
	if err != nil {
		return err
	}
	s := a.newSurvey(wire.CollectInput{})
	for _, record := range live {
		if record.Host == a.Host.ID && record.Lease != "" {
			s.checkpoints = append(s.checkpoints, a.Vault.Latest(record.Lease))
		}
	}
	if err := s.readKeptRuns(ctx); err != nil {
		return err
	}
	_, err = a.Vault.CollectBefore(s.keptCheckpoints(), began, false)
	return err
}

// Scrub removes what deleted rows have left in the store's files and, if this host has the embedded server, in its database.
func (a *Admin) Scrub(ctx context.Context, _ Caller, host string) (wire.None, error) {
	if err := a.mustBeOn(ctx, host); err != nil {
		return wire.None{}, err
	}
	if err := a.Store.Scrub(ctx); err != nil {
		return wire.None{}, err
	}
	database := instance.Database(a.Config.DataDir)
	if _, err := os.Stat(database); errors.Is(err, fs.ErrNotExist) {
		return wire.None{}, nil
	}
	return wire.None{}, store.ScrubFile(ctx, database)
}
