package admin

import (
	"context"
	"errors"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/system/disk"
	"github.com/reckon/reckon/internal/wire"
)

// ListSessions returns a page of the named sessions, without those of children.
func (a *Admin) ListSessions(ctx context.Context, c Caller, after string) (wire.Page[agent.Session], error) {
	return store.Get(ctx, a.Store, func(tx *store.Tx) (page wire.Page[agent.Session]) {
		sessions := tx.Sessions(c.Tenant, after, pageItems)
		for _, session := range sessions {
			owner, owned := tx.FindRun(session.Owner)
			if session.Scope.Session == "" || owned && owner.Parent != "" {
				continue
			}
			page.Items = append(page.Items, agent.Session{
				Scope:       session.Scope,
				Updated:     session.Updated,
				Host:        session.Host,
				RunID:       owner.ID,
				Live:        owned && owner.Live(),
				OpenEffects: len(tx.OpenEffectsUnder(session.ID)),
			})
		}
		if len(sessions) == pageItems {
			page.Next = sessions[pageItems-1].ID
		}
		return page
	})
}

func (c Caller) sessionID(scope agent.Scope) (string, error) {
	if scope.Session == "" {
		return "", plan.Invalid("the scope names no session")
	}
	return store.SessionID(scope, ""), c.mustSee(scope.Tenant)
}

func noSuchSession(scope agent.Scope) error {
	return agent.Errorf(agent.CodeNotFound, "there is no session %q in project %q of tenant %q", scope.Session, scope.Project, scope.Tenant)
}

// ForkSession makes a session that has another's conversation, and none of its files.
func (a *Admin) ForkSession(ctx context.Context, c Caller, in wire.ForkInput) (wire.None, error) {
	return a.fork(ctx, c, in, func(_ *store.Tx, source store.Session) (store.Session, error) { return source, nil })
}

// fork copies a session as view has it.
func (a *Admin) fork(ctx context.Context, c Caller, in wire.ForkInput, view func(*store.Tx, store.Session) (store.Session, error)) (wire.None, error) {
	from, err := c.sessionID(in.From)
	if err != nil {
		return wire.None{}, err
	}
	to, err := c.sessionID(in.To)
	if err != nil {
		return wire.None{}, err
	}
	if _, err := config.Validated(agent.Request{Prompt: "fork", Scope: in.To}); err != nil {
		return wire.None{}, err
	}
	if err := a.refuseIfBehind(ctx, from); err != nil {
		return wire.None{}, err
	}
	return wire.None{}, a.writeUnhindered(ctx, func(tx *store.Tx) error {
		tx.Lock(min(from, to))
		tx.Lock(max(from, to))
		source, found := tx.FindSession(from)
		if !found {
			return noSuchSession(in.From)
		}
		source, err := view(tx, source)
		if err != nil {
			return err
		}
		if fork, taken := tx.FindSession(to); taken {
			if repeated := to != from && fork.Owner == "" && fork.Head == source.Head; repeated {
				return nil
			}
			return agent.Errorf(agent.CodeConflict, "session %q exists already; choose another name, or delete it", in.To.Session)
		}
		if err := c.mustBeAtRest(tx, source); err != nil {
			return err
		}
		tx.CopyTranscript(from, to)
		tx.PutSession(store.Session{
			ID:        to,
			Scope:     in.To,
			Head:      source.Head,
			Fresh:     source.Fresh,
			Todo:      source.Todo,
			Agent:     source.Agent,
			Unheard:   source.Unheard,
			Forebears: prompt.LatestEffects(a.Runs.StandingEffects(tx, source, tx.SessionRuns(from)...)),
		})
		return nil
	})
}

// DeleteSession deletes a session with its runs, its children's sessions, its sandbox and the
// directories that the worker made for it. The usage ledger stays.
func (a *Admin) DeleteSession(ctx context.Context, c Caller, scope agent.Scope) (wire.None, error) {
	id, err := c.sessionID(scope)
	if err != nil {
		return wire.None{}, err
	}
	found, err := a.deleteSession(ctx, c, id)
	if err == nil && !found && c.Task.Attempt == 1 {
		err = noSuchSession(scope)
	}
	return wire.None{}, err
}

func (a *Admin) deleteSession(ctx context.Context, c Caller, id string) (found bool, err error) {
	var session store.Session
	var hasSandbox bool
	err = a.Store.Read(ctx, func(tx *store.Tx) error {
		box, made := tx.FindSandbox(id)
		hasSandbox = made && box.Phase != wire.PhaseClosed
		session, found = tx.FindSession(id)
		if !found {
			return nil
		}
		return c.mustSee(session.Scope.Tenant)
	})
	if err == nil && found {
		err = a.deleteWithFiles(ctx, c, session)
	}
	if err == nil && hasSandbox {
		err = a.Sandboxes.StandIn(ctx, id)
	}
	return found, err
}

// deleteWithFiles removes the files first, so that a later session of the same name cannot find them.
func (a *Admin) deleteWithFiles(ctx context.Context, c Caller, session store.Session) error {
	err := a.mustBeOn(ctx, session.Host)
	refusal, refused := errors.AsType[*agent.Error](err)
	if retired := refused && refusal.Code == agent.CodeHostLost; err != nil && !retired {
		return err
	}
	work := func() error { return a.removeFiles(ctx, session.ID) }
	return a.whileHolding(ctx, c, hold{session: session.ID, work: work, commit: a.deleteRecords})
}

func (a *Admin) removeFiles(ctx context.Context, session string) error {
	runs, err := store.Get(ctx, a.Store, func(tx *store.Tx) []store.Run { return tx.WithDescendants(tx.SessionRuns(session)...) })
	dirs := a.Config.SessionDirs(session)
	for _, record := range runs {
		if record.Parent != "" {
			dirs = append(dirs, a.dirsOf(record)...)
		}
	}
	for _, dir := range dirs {
		err = errors.Join(err, disk.RemoveTree(dir))
	}
	return err
}

// dirsOf returns the directories that go with a run and its session.
func (a *Admin) dirsOf(record store.Run) []string {
	return append(a.Config.SessionDirs(record.Session), a.Config.CopyDir(record.Key))
}

func (a *Admin) deleteRecords(tx *store.Tx, session store.Session) {
	tx.PutSession(session) // its sandbox is charged to its last run
	if box, made := tx.FindSandbox(session.ID); made && box.Phase == wire.PhaseReady {
		beginClosing(tx, &box)
	}
	deleteRuns(tx, tx.SessionRuns(session.ID)...)
	tx.DeleteSession(session.ID)
	a.Runs.ForgetContext(session.ID)
}

// isContinued reports whether a later child has taken over a child's session.
func isContinued(tx *store.Tx, child store.Run) bool {
	holder, held := tx.FindHolder(child.Session)
	return held && holder.Key != child.Key && tx.Kept(holder.Key)
}

// deleteRuns deletes runs with their descendants, and the sessions of those.
func deleteRuns(tx *store.Tx, runs ...store.Run) {
	for _, record := range tx.WithDescendants(runs...) {
		tx.DeleteRun(record)
		if record.Parent != "" && !isContinued(tx, record) {
			tx.DeleteSession(record.Session)
		}
	}
}
