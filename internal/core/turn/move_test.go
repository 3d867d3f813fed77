package turn_test

import (
	"errors"
	"testing"
	"time"

	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/durable/trail"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestRunWhoseStoreHasLostAClaimGetsNoTurnAndNoCompaction(t *testing.T) {
	for name, c := range map[string]struct {
		ahead    *wire.Ahead
		compacts bool
	}{
		"a turn": {},
		"a turn whose call ran in another process": {ahead: &wire.Ahead{Count: 1}},
		"a compaction": {compacts: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := setUp(t, testsuite.Script(testsuite.Use("refund", order{"A17"}), testsuite.Say("done")), coretest.WithTools(refunds("paid")))
			r := w.Start(coretest.InSession("go"))
			ref := r.Opened.Ref
			first, err := coretest.Do(r, w.Engine.Asker.AskModel, wire.AskModelInput{Ref: ref, Step: 1})
			expect.NoError(t, err)
			_, err = coretest.Do(r, w.Engine.Dispatcher.CallTool, wire.CallToolInput{Ref: ref, Call: first.Calls[0], Attempt: 1})
			expect.NoError(t, err)
			var session string
			w.Read(func(tx *store.Tx) { session = tx.Run(r.Key).Session })
			trails := trail.New(w.Engine.Config.Dir(config.Trails), w.Engine.Store.ID)
			expect.NoError(t, trails.Append(session, trail.Entry{Mark: "lost", RunKey: r.Key, RunID: r.ID, Time: time.Now()}))
			w.Restart()

			asker := w.Engine.Asker
			serve := asker.AskModel
			if c.compacts {
				serve = asker.Compact
			}
			got, err := coretest.Do(r, serve, wire.AskModelInput{Ref: ref, Step: 2, Ahead: c.ahead})
			if !errors.Is(err, store.ErrBehind) {
				t.Errorf("got %+v, %v; want %v", got, err, store.ErrBehind)
			}
			w.WantRequests(1)
		})
	}
}
