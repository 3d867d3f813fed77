//go:build crashpoints

package turn_test

import (
	"errors"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestCallIsChargedOnceThoughTheAcknowledgementOfItsCommitIsLost(t *testing.T) {
	reply := testsuite.Reply{Text: "done", CostUSD: 1}
	for name, c := range map[string]struct {
		replies []testsuite.Reply
		unknown int
	}{
		"a reply":         {replies: []testsuite.Reply{reply}},
		"a broken stream": {replies: []testsuite.Reply{{Text: "half", Cut: true}, reply}, unknown: 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, coretest.InOrder(c.replies...))
			run := w.Start(agent.Request{Prompt: "go"})
			var lost int
			loseTwo := func(point string) error {
				if point != "after-commit" || len(w.Model.Requests()) == 0 || lost == 2 {
					return nil
				}
				lost++
				return errors.New("the connection broke")
			}
			got := <-ask(crashpoint.WithGate(t.Context(), loseTwo), w.Engine, run, wire.AskModelInput{})
			expect.Equal(t, "lost acknowledgements", lost, 2)
			if c.unknown == 0 && !got.reply.Final {
				t.Errorf("the turn got %+v", got)
			}

			usage := run.End(agent.Succeeded).Usage
			w.WantRequests(len(c.replies))
			expect.Equal(t, "model calls", usage.ModelCalls, 1)
			expect.Equal(t, "unknown calls", usage.UnknownCalls, c.unknown)
			totals, err := w.Engine.Admin.SumUsage(t.Context(), w.Operator(), wire.UsageInput{})
			expect.NoError(t, err)
			var ledger float64
			for _, total := range totals.Items {
				ledger += total.Usage.CostUSD
			}
			expect.Equal(t, "the ledger's dollars", ledger, 1)
		})
	}
}
