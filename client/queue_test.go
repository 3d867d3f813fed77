package client

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

func TestWhatConcernsOneRunGoesToItsQueue(t *testing.T) {
	const private = wire.PrivatePrefix + "a"
	for name, c := range map[string]struct {
		run, client, idle string
		ended             bool
		want              string
	}{
		"open":                       {run: "shop", client: "reckon", want: "shop"},
		"ended":                      {run: "shop", client: "reckon", ended: true, want: "shop"},
		"open, with no worker":       {run: "shop", client: "reckon", idle: "shop", want: "shop"},
		"ended, with no worker":      {run: "shop", client: "reckon", idle: "shop", ended: true, want: "reckon"},
		"a command's, open":          {run: private, client: "reckon", want: private},
		"a command's, ended":         {run: private, client: "reckon", ended: true, want: "reckon"},
		"read by a command":          {run: "shop", client: private, want: "shop"},
		"read by a command's worker": {run: "shop", client: private, idle: "shop", want: private},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, func(t *testing.T, s *server) {
				run := s.add("fix", open, nil)
				run.queue = c.run
				if c.ended {
					run.status = completed
				}
				s.idle = c.idle
				console, _, err := New(s, WithTaskQueue(c.client)).Get("fix").locate(t.Context())
				wantCode(t, "locate", err, "")
				equal(t, "queue", console.client.queue, c.want)
			})
		})
	}
}

func TestLateVerdictGoesToTheRunsQueue(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("fix", failed, nil).queue = "shop"
		wantCode(t, "verdict", New(s).Get("fix").Reconcile(t.Context(), agent.Reconciliation{}), "")
		equal(t, "changes", s.changes, []string{"start ReconcileRun on shop"})
	})
}

func TestDecisionWithNoWorkerIsNotSent(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.unserved = true
		s.add("open", open, nil).queue = "shop"
		s.add("ended", failed, nil).queue = "shop"
		for _, id := range []string{"open", "ended"} {
			err := New(s).Get(id).Reconcile(t.Context(), agent.Reconciliation{})
			wantNoWorker(t, err, `"shop"`, "nothing was sent")
		}
		wantCode(t, "approval of an ended run", New(s).Get("ended").Approve(t.Context(), agent.Approval{}), agent.CodeRunClosed)
		equal(t, "changes", s.changes, nil)
	})
}

func TestDecisionForAWorkerThatHasJustDiedMayStillTakeEffect(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("fix", open, nil)
		s.idle = agent.DefaultTaskQueue
		s.died = time.Now()
		err := New(s).Get("fix").Approve(t.Context(), agent.Approval{Approved: true})
		wantNoWorker(t, err, "may when a worker returns")
		equal(t, "the wait", time.Since(s.died), busySilence)
	})
}

func TestEndedRunIsReadOnTheClientsQueueOnceItsOwnWorkerProvesDead(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("fix", completed, nil).queue = "shop"
		s.idle = "shop"
		s.died = time.Now()
		serveChunks(s, wire.ReadDiff, nil, "a", "b")
		serveChunks(s, wire.ReadFile, agent.Errorf(agent.CodeNotFound, "there is no such run"))
		patch, err := New(s).Get("fix").Diff(t.Context())
		wantCode(t, "diff", err, "")
		equal(t, "patch", string(patch), "ab")
		equal(t, "the wait", time.Since(s.died), busySilence)

		_, err = New(s).Get("fix").File(t.Context(), "a")
		wantNoWorker(t, err, `"shop"`, "no such run")
	})
}

func TestEditThatIsNoObjectIsNotSent(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("fix", open, nil)
		for _, edit := range []agent.Arguments{"null", "{", " "} {
			wantCode(t, string(edit), New(s).Get("fix").Approve(t.Context(), agent.Approval{Approved: true, Arguments: edit}), agent.CodeMalformed)
		}
	})
}

func wantNoWorker(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !errors.Is(err, ErrNoWorker) || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %v, want ErrNoWorker with %q", err, part)
		}
	}
}
