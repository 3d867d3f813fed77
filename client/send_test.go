package client

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

var toSession = agent.Request{Prompt: "Also this.", Scope: agent.Scope{Session: "chat"}}

// routes has the store give the routes in turn, and the last from then on.
func routes(s *server, all ...wire.Route) {
	s.started = func(run *execution) { run.memo = &agent.Status{} }
	serve(s, wire.RouteMessage, func(wire.RouteInput) (wire.Route, error) {
		route := all[0]
		if len(all) > 1 {
			all = all[1:]
		}
		return route, nil
	})
}

func wantSent(t *testing.T, s *server, request agent.Request, id string, changes ...string) {
	t.Helper()
	run, err := New(s).Send(t.Context(), request)
	wantCode(t, "send", err, "")
	equal(t, "run", run.ID(), id)
	equal(t, "changes", s.changes, changes)
}

func TestSendChangesNothingForAMessageThatWasDelivered(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		routes(s, wire.Route{Delivered: "old"})
		wantSent(t, s, toSession, "old")
	})
}

func TestSenderWhoLosesTheNextRunSteersIt(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("next", open, &agent.Status{}).input = []any{toSession}
		routes(s, wire.Route{Next: "next"}, wire.Route{Live: "next"})
		wantSent(t, s, toSession, "next", "steer next")
	})
}

func TestSendGoesOnWhenAPlainStartTakesTheSessionFirst(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("live", open, nil)
		routes(s, wire.Route{Next: "next"}, wire.Route{Live: "live"})
		s.started = func(run *execution) {
			run.status = failed
			run.memo = &agent.Status{Result: &agent.Result{Error: &agent.Error{Code: agent.CodeSessionBusy}}}
		}
		wantSent(t, s, toSession, "live", "start AgentRun on reckon", "steer live")
	})
}

func TestSendStartsTheNextRunOnceTheClosingOneHasEnded(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.succeedAfter(time.Minute, s.add("live", open, nil))
		s.ack = agent.Ack{Code: agent.CodeRunClosed}
		routes(s, wire.Route{Live: "live"}, wire.Route{Next: "next"})
		began := time.Now()
		wantSent(t, s, toSession, "next", "steer live", "start AgentRun on reckon")
		equal(t, "time", time.Since(began).Round(time.Second), time.Minute)
	})
}

func TestWhatCannotBeSteeredWaitsForTheNextRun(t *testing.T) {
	for name, change := range map[string]func(*agent.Request){
		"image":      func(r *agent.Request) { r.Images = []string{"data:image/png;base64,"} },
		"attachment": func(r *agent.Request) { r.Attachments = []agent.Attachment{{URL: "data:application/pdf;base64,"}} },
		"long":       func(r *agent.Request) { r.Prompt = strings.Repeat("x", 65<<10) },
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, func(t *testing.T, s *server) {
				s.succeedAfter(time.Minute, s.add("live", open, nil))
				routes(s, wire.Route{Live: "live"}, wire.Route{Next: "next"})
				request := toSession
				change(&request)
				wantSent(t, s, request, "next", "start AgentRun on reckon")
			})
		})
	}
}

func TestSendEndsWithTheErrorOfItsContext(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		routes(s, wire.Route{})
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errors.New("a cause"))
		defer cancel()
		if _, err := New(s).Send(ctx, toSession); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the error is %v", err)
		}
	})
}
