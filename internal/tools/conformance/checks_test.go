//go:build linux

package conformance

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
)

func TestFailedChecksOutputIsKeptUpToItsLimit(t *testing.T) {
	for name, c := range map[string]struct {
		command string
		want    []string
	}{
		"within it": {"seq 500000; false", []string{"\n250000\n", "\n500000\n"}},
		"past it":   {"seq 1700000; false", []string{"\n1150000\n", "bytes left out", "\n1700000\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, cast{}, func(s *stage) {
				request := s.lead()
				request.Checks = []agent.Check{{Name: "long", Command: c.command}}
				request.Budget.MaxTurns = new(2)
				r := s.Start(request)
				id := r.End(agent.Failed).Checks[0].Artifact
				messages := s.LastRequest().Messages
				expect.Contains(s.t, messages[len(messages)-1].Text, "read_artifact, id "+id)
				var output []byte
				s.Read(func(tx *store.Tx) { output, _ = tx.FindArtifact(tx.Run(r.Key).Session, id) })
				for _, want := range c.want {
					if !strings.Contains(string(output), want) {
						s.t.Errorf("the artifact's %d bytes lack %q", len(output), want)
					}
				}
			})
		})
	}
}
