package client

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

func TestOperationThatNoWorkerTakesIsWithdrawn(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.unserved = true
		err := New(s).DeleteSession(t.Context(), agent.Scope{Session: "chat"})
		if !errors.Is(err, ErrNoWorker) || strings.Contains(err.Error(), "may still") {
			t.Errorf("the error is %v", err)
		}
		equal(t, "changes", s.changes, []string{"terminate"})
	})
}

func TestOperationThatCannotBeWithdrawnSaysThatItMayStillHappen(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.unserved = true
		s.terminateErr = serviceerror.NewUnavailable("down")
		err := New(s).DeleteSession(t.Context(), agent.Scope{Session: "chat"})
		if !errors.Is(err, ErrNoWorker) || !strings.Contains(err.Error(), "may still carry it out") {
			t.Errorf("the error is %v", err)
		}
	})
}

func TestBoundClientNamesItsTenantToTheConsole(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		var got wire.Inquiry[wire.ForkInput]
		s.console[string(wire.ForkSession)] = func(inquiry any) (any, error) {
			got = inquiry.(wire.Inquiry[wire.ForkInput])
			return nil, nil
		}
		err := New(s, WithTenant("acme")).ForkSession(t.Context(), agent.Scope{Session: "a"}, agent.Scope{Tenant: "other", Session: "b"})
		wantCode(t, "fork", err, "")
		equal(t, "caller", got.Tenant, new("acme"))
		equal(t, "input", got.Input, wire.ForkInput{From: agent.Scope{Tenant: "acme", Session: "a"}, To: agent.Scope{Tenant: "other", Session: "b"}})
	})
}

// serveChunks gives the pieces of a stream in turn, and then the error if there is one.
func serveChunks(s *server, op wire.ConsoleOp[wire.ReadInput, wire.Chunk], last error, pieces ...string) {
	serve(s, op, func(in wire.ReadInput) (wire.Chunk, error) {
		at := in.From.Entry
		if at == len(pieces) {
			return wire.Chunk{}, last
		}
		return wire.Chunk{Data: []byte(pieces[at]), Next: &wire.Position{Entry: at + 1}}, nil
	})
}

func TestFileIsJoinedFromChunksOfOneConsole(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		serveChunks(s, wire.ReadFile, nil, "one ", "", "two")
		content, err := New(s).Get("forgotten").File(t.Context(), "a.txt")
		wantCode(t, "read", err, "")
		equal(t, "content", string(content), "one two")
		equal(t, "consoles", len(slices.Compact(s.consoles)), 1)
	})
}

func TestStreamThatBreaksOffIsAnError(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		changed := agent.Errorf(agent.CodeConflict, "it has changed")
		serveChunks(s, wire.ReadDiff, changed, "half")
		_, err := New(s).Get("fix").Diff(t.Context())
		wantCode(t, "diff", err, agent.CodeConflict)

		serveChunks(s, wire.ReadTranscript, changed, `{"text":"on`, "e\"}\n{\"text\":")
		messages, err := drain(New(s).Get("fix").Transcript(t.Context()))
		wantCode(t, "transcript", err, agent.CodeConflict)
		equal(t, "messages", messages, []agent.Message{{Text: "one"}})
	})
}

func TestPagesAreFetchedOnlyAsFarAsTheyAreRead(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		serve(s, wire.ListHosts, func(after string) (wire.Page[agent.Host], error) {
			return wire.Page[agent.Host]{Items: []agent.Host{{ID: after + "h"}}, Next: after + "h"}, nil
		})
		for host, err := range New(s).Hosts(t.Context()) {
			wantCode(t, "page", err, "")
			if host.ID == "hhh" {
				break
			}
		}
		equal(t, "pages", len(s.consoles), 3)
	})
}

func TestRetiringAHostAlsoTellsRunsThatItHasNotAdmitted(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		s.add("known", open, &agent.Status{State: agent.StateWaitingForHost, Host: "a"})
		s.add("unadmitted", open, &agent.Status{State: agent.StateWaitingForHost, Host: "a"})
		s.add("elsewhere", open, &agent.Status{State: agent.StateWaitingForHost, Host: "b"})
		serve(s, wire.RetireHost, func(agent.HostLoss) ([]string, error) { return []string{"known", "closed"}, nil })
		told, err := New(s).RetireHost(t.Context(), agent.HostLoss{Host: "a"})
		wantCode(t, "retire", err, "")
		equal(t, "told", told, []string{"known", "unadmitted"})
		equal(t, "changes", s.changes, []string{"host_lost known", "host_lost unadmitted"})
	})
}

func TestCollectSumsTheHostsAndSkipsOneThatIsAway(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		serveList(s, wire.ListHosts, agent.Host{ID: "a"}, agent.Host{ID: "away"}, agent.Host{ID: "old", Retired: &agent.HostLoss{}}, agent.Host{ID: "b"})
		serve(s, wire.CollectRecords, func(wire.CollectInput) (agent.Collected, error) { return agent.Collected{Runs: 4}, nil })
		serve(s, wire.CollectFiles, func(in wire.CollectInput) (agent.Collected, error) {
			equal(t, "before", in.Before, time.Now().Add(-time.Hour))
			equal(t, "dry run", in.DryRun, true)
			if in.Host == "away" {
				return agent.Collected{}, agent.Errorf(agent.CodeHostLost, "no answer")
			}
			return agent.Collected{Paths: 1, Bytes: 10}, nil
		})
		total, err := New(s).Collect(t.Context(), agent.Collection{OlderThan: agent.Duration(time.Hour), DryRun: true})
		wantCode(t, "collect", err, "")
		equal(t, "total", total, agent.Collected{Runs: 4, Paths: 2, Bytes: 20, Skipped: []string{"host away: host_lost: no answer"}})

		_, err = New(s).Collect(t.Context(), agent.Collection{OlderThan: -1})
		wantCode(t, "a negative age", err, agent.CodeInvalidRequest)
	})
}

func TestDiagnosisFindsWorkersWithDifferentStores(t *testing.T) {
	withServer(t, func(t *testing.T, s *server) {
		serve(s, wire.Census, func(wire.None) ([]wire.Identity, error) {
			return []wire.Identity{{Host: "b", Store: "1"}, {Host: "a", Store: "1"}, {Host: "b", Store: "2"}}, nil
		})
		serve(s, wire.Examine, func(host string) ([]agent.Diagnosis, error) {
			if host == "b" {
				return nil, agent.Errorf(agent.CodeHostLost, "no answer")
			}
			return []agent.Diagnosis{{Check: "disk", Health: agent.HealthWarning}}, nil
		})
		found, err := New(s).Diagnose(t.Context())
		wantCode(t, "diagnose", err, "")
		var lines []string
		for _, finding := range found {
			lines = append(lines, finding.Check+": "+string(finding.Health))
		}
		equal(t, "findings", lines, []string{"temporal: ok", "workers: failing", "disk on a: warning", "host b: failing"})

		_, err = New(s, WithTenant("acme")).Diagnose(t.Context())
		wantCode(t, "for a tenant", err, agent.CodeUnauthorized)
	})
}
