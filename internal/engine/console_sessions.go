package engine

import (
	"context"
	"errors"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/wire"
)

// ListSessions returns a page of the named sessions, without those of children.
func (c Console) ListSessions(ctx context.Context, after string) (wire.Page[agent.Session], error) {
	return store.Get(ctx, c.Store, func(tx *store.Tx) (page wire.Page[agent.Session]) {
		sessions := tx.Sessions(c.Caller.Tenant, after, pageItems)
		for _, session := range sessions {
			if owner, _ := tx.Run(session.Owner); session.Scope.Session != "" && owner.Parent == "" {
				page.Items = append(page.Items, agent.Session{
					Scope: session.Scope, Updated: session.Updated, Host: session.Host,
					RunID: owner.ID, Live: owner.ID != "" && owner.Live(), OpenEffects: len(tx.OpenEffectsUnder(session.ID)),
				})
			}
		}
		if len(sessions) == pageItems {
			page.Next = sessions[pageItems-1].ID
		}
		return page
	})
}

func (c Console) sessionID(scope agent.Scope) (string, error) {
	if scope.Session == "" {
		return "", invalid("the scope names no session")
	}
	if !c.Caller.Sees(scope.Tenant) {
		return "", agent.Errorf(agent.CodeUnauthorized, "the client is bound to tenant %q", *c.Caller.Tenant)
	}
	return store.SessionID(scope, ""), nil
}

func noSuchSession(scope agent.Scope) error {
	return agent.Errorf(agent.CodeNotFound, "there is no session %q in project %q of tenant %q", scope.Session, scope.Project, scope.Tenant)
}

// ForkSession makes a session that has another's conversation, and none of its files.
func (c Console) ForkSession(ctx context.Context, in wire.ForkInput) (wire.None, error) {
	from, err := c.sessionID(in.From)
	if err != nil {
		return wire.None{}, err
	}
	to, err := c.sessionID(in.To)
	if err != nil {
		return wire.None{}, err
	}
	if _, err := recheck(agent.Request{Prompt: "fork", Scope: in.To}); err != nil {
		return wire.None{}, err
	}
	if err := c.refuseIfBehind(ctx, from); err != nil {
		return wire.None{}, err
	}
	return wire.None{}, c.unhindered(ctx, func(tx *store.Tx) error {
		tx.Lock(min(from, to))
		tx.Lock(max(from, to))
		source, found := tx.Session(from)
		if !found {
			return noSuchSession(in.From)
		}
		if fork, taken := tx.Session(to); taken && to != from && fork.Owner == "" && fork.Head == source.Head {
			return nil // a repeat
		} else if taken {
			return agent.Errorf(agent.CodeConflict, "session %q exists already; choose another name, or delete it", in.To.Session)
		}
		if err := c.atRest(tx, source); err != nil {
			return err
		}
		tx.CopyTranscript(from, to)
		tx.PutSession(store.Session{
			ID: to, Scope: in.To, Head: source.Head, Fresh: source.Fresh, Todo: source.Todo, Unheard: source.Unheard,
			Forebears: prompt.LatestEffects(standingEffects(tx, source)),
		})
		return nil
	})
}

// DeleteSession deletes a session with its runs, its children's sessions, its sandbox and the
// directories that the worker made for it. The usage ledger stays.
func (c Console) DeleteSession(ctx context.Context, scope agent.Scope) (wire.None, error) {
	id, err := c.sessionID(scope)
	if err != nil {
		return wire.None{}, err
	}
	var (
		session store.Session
		sandbox store.Sandbox
		found   bool
	)
	err = c.Store.Read(ctx, func(tx *store.Tx) error {
		sandbox, _ = tx.Sandbox(id)
		if session, found = tx.Session(id); !found && c.Task.Attempt == 1 {
			return noSuchSession(scope)
		}
		return nil
	})
	if err == nil && found {
		err = c.erase(ctx, session)
	}
	if err == nil && sandbox.Generation > 0 && sandbox.Phase != wire.PhaseClosed {
		err = c.standIn(ctx, id)
	}
	return wire.None{}, err
}

// erase removes the files first, so that a later session of the same name cannot find them.
func (c Console) erase(ctx context.Context, session store.Session) error {
	err := c.at(ctx, session.Host)
	if refusal, refused := errors.AsType[*agent.Error](err); err != nil && (!refused || refusal.Code != agent.CodeHostLost) {
		return err
	}
	return c.hold(ctx, session.ID, "", func() error {
		runs, err := store.Get(ctx, c.Store, func(tx *store.Tx) []store.Run { return lineOf(tx, tx.SessionRuns(session.ID)...) })
		paths := c.sessionDirs(session.ID)
		for _, run := range runs {
			if run.Parent != "" {
				paths = append(append(paths, c.sessionDirs(run.Session)...), c.copyDir(run.Key))
			}
		}
		for _, path := range paths {
			err = errors.Join(err, removeTree(path))
		}
		return err
	}, func(tx *store.Tx, session store.Session) {
		if sandbox, _ := tx.Sandbox(session.ID); sandbox.Phase == wire.PhaseReady {
			sandbox.ChargeTo(tx, sessionHolder(tx, session.ID))
			sandbox.Phase = wire.PhaseClosing
			tx.PutSandbox(sandbox)
		}
		deleteRuns(tx, tx.SessionRuns(session.ID)...)
		tx.DeleteSession(session.ID)
		c.contexts.Remove(session.ID)
	})
}

// deleteRuns deletes runs with their descendants, and the sessions of those.
func deleteRuns(tx *store.Tx, runs ...store.Run) {
	for _, run := range lineOf(tx, runs...) {
		if tx.DeleteRun(run); run.Parent != "" {
			tx.DeleteSession(run.Session)
		}
	}
}
