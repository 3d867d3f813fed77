package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// Erase removes a session's or a tenant's content from the store, the hosts' data directories and
// Temporal. Usage stays, and so does a record of each effect with no content. It leaves a session in
// which anything is under way or in doubt, and is safe to repeat. It is complete once Left is empty.
func (c *Client) Erase(ctx context.Context, what agent.Erasure) (agent.Erased, error) {
	// The client's own tenant does not count: a session's name that is empty by mistake would erase it all.
	if scope := what.Scope; scope.Session == "" && (scope.Tenant == "" || scope.Project != "") {
		return agent.Erased{}, agent.Errorf(agent.CodeInvalidRequest, "an erasure names a session, or a tenant alone")
	}
	what.Scope = c.scoped(what.Scope)
	return c.via.erase(ctx, c, what)
}

// eraser is one erasure.
type eraser struct {
	client *Client
	scope  agent.Scope
	// emptied is when the store had lost the content, so that no later console can have any.
	began, emptied time.Time
	total          agent.Erased

	// sessions have gone from the store, with runs. spared has the ids of the runs of those that have not.
	sessions []string
	runs     []wire.RunTrace
	spared   map[string]bool
}

func (viaTemporal) erase(ctx context.Context, c *Client, what agent.Erasure) (agent.Erased, error) {
	e := &eraser{client: c, scope: what.Scope, began: time.Now(), total: agent.Erased{Left: []string{}}, spared: map[string]bool{}}
	var found []wire.Erasable
	for session, err := range pages(ctx, c, wire.ListErasable, func(after string) wire.ErasableInput { return wire.ErasableInput{Scope: e.scope, After: after} }) {
		if err != nil {
			return e.total, err
		}
		found = append(found, session)
	}
	for _, session := range found {
		if err := e.eraseSession(ctx, session, what.DryRun); err != nil {
			return e.total, err
		}
	}
	e.emptied = time.Now()
	unadmitted, err := e.findUnadmitted(ctx)
	e.runs = append(e.runs, unadmitted...)
	e.total.Sessions = len(e.sessions)
	e.total.Runs = len(e.runs)
	if err != nil || what.DryRun || e.total.Sessions+e.total.Runs == 0 {
		return e.total, err
	}
	return e.total, e.eraseElsewhere(ctx)
}

// eraseSession fails an erasure of one session at a refusal, and lets that of a tenant go on.
func (e *eraser) eraseSession(ctx context.Context, session wire.Erasable, dryRun bool) (err error) {
	if !dryRun {
		_, err = ask(ctx, e.client.console(), wire.EraseSession, session.Session)
	}
	if refusal, refused := errors.AsType[*agent.Error](err); refused && e.scope.Session == "" {
		e.leave("a session: %s", refusal.Reason)
		for _, run := range session.Runs {
			e.spared[run.ID] = true
		}
		return nil
	}
	e.sessions = append(e.sessions, session.Session)
	e.runs = append(e.runs, session.Runs...)
	return err
}

func (e *eraser) leave(format string, args ...any) {
	e.total.Left = append(e.total.Left, fmt.Sprintf(format, args...))
}

// eraseElsewhere rewrites the databases last, since the consoles before it may have had content.
func (e *eraser) eraseElsewhere(ctx context.Context) error {
	hosts, err := e.eraseFiles(ctx)
	if err != nil {
		return err
	}
	if err := e.eraseHistories(ctx); err != nil {
		return err
	}
	for _, host := range hosts {
		if _, err := ask(ctx, e.client.console(), wire.Scrub, host); err != nil {
			e.leave("free space in the databases, on host %s: %v", host, err)
		}
	}
	return ctx.Err()
}

// eraseFiles returns the hosts that have answered.
func (e *eraser) eraseFiles(ctx context.Context) (answered []string, err error) {
	const sessionsAtOnce = 2000
	operator := *e.client
	operator.tenant = nil // which hosts there are is not passed on, unless one is away
	for host, err := range operator.Hosts(ctx) {
		if err != nil {
			return nil, err
		}
		if host.Retired != nil {
			continue
		}
		for some := range slices.Chunk(e.sessions, sessionsAtOnce) {
			if _, err = ask(ctx, e.client.console(), wire.EraseFiles, wire.EraseFilesInput{Host: host.ID, Tenant: e.scope.Tenant, Sessions: some}); err != nil {
				break
			}
		}
		if err != nil {
			e.leave("files on host %s: %v", host.ID, err)
		} else {
			answered = append(answered, host.ID)
		}
	}
	return answered, nil
}
