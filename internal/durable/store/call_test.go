package store

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

var (
	longText = strings.Repeat("a long result. ", 100)
	payCall  = wire.Call{Step: 1, Kind: wire.KindTool, Tool: "pay"}
)

func TestResultIsStoredOnceHoweverManyRecordsHaveIt(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	owner := begin(t, s, Run{Key: "run"})
	marked := longText + "\x00 the end of it"
	result := tools.Result{Text: marked, Failed: true}
	message := chat.Message{Role: chat.Tool, Text: marked}
	expect.NoError(t, change(t, s, owner, func(tx *Tx, record *Run, _ *Session) {
		e := Effect{ID: payCall.ID("run"), RunKey: "run", Session: record.Session, Call: payCall}
		tx.MoveEffect(&e, Claimed, "")
		e.Receipt = &result
		tx.MoveEffect(&e, Settled, "")
		tx.WriteResult(*record, Answer{Call: payCall, Result: result})
	}))
	expect.NoError(t, change(t, s, owner, func(tx *Tx, _ *Run, session *Session) {
		tx.Append(session, Entry{Messages: []chat.Message{message}})
		tx.Append(session, Entry{Base: true, Messages: []chat.Message{{Role: chat.User, Text: "a summary"}, message}})
		tx.PutArtifact(session.ID, []byte(marked))
	}))
	write(t, s, func(tx *Tx) {
		session := tx.Session("session of run")
		wantEqual(t, "the receipt", tx.Effect(payCall.ID("run")).Receipt.Text, marked)
		wantEqual(t, "the call's result", tx.Call(payCall.ID("run")).Result.Text, marked)
		wantEqual(t, "the context", tx.Context(session, Context{}).Messages[1], message)
		wantEqual(t, "the artifacts", scalar[int](tx, `SELECT count(*) FROM artifacts`), 1)
		for _, table := range []string{"effects", "calls", "entries", "events"} {
			wantEqual(t, "the copies in "+table, scalar[int](tx, `SELECT count(*) FROM `+table+` WHERE body LIKE '%the end of it%'`), 0)
		}
	})
}

func TestResultWhoseTextIsLostOrAlteredIsCorruptAndNotBlank(t *testing.T) {
	t.Parallel()
	for _, damage := range []string{`DELETE FROM artifacts`, `UPDATE artifacts SET content = 'other'`} {
		s := open(t, location(t))
		expect.NoError(t, change(t, s, begin(t, s, Run{Key: "run"}), func(tx *Tx, record *Run, session *Session) {
			tx.WriteResult(*record, Answer{Call: payCall, Result: tools.Result{Text: longText}})
			tx.Append(session, Entry{Messages: []chat.Message{{Role: chat.Tool, Text: longText}}})
			tx.exec(damage)
		}))
		_, ofCall := Get(t.Context(), s, func(tx *Tx) Call { return tx.Call(payCall.ID("run")) })
		_, ofContext := Get(t.Context(), s, func(tx *Tx) Context { return tx.Context(tx.Session("session of run"), Context{}) })
		if code(ofCall) != agent.CodeSessionCorrupt || code(ofContext) != agent.CodeSessionCorrupt {
			t.Errorf("after %s: %v, and %v", damage, ofCall, ofContext)
		}
	}
}

func TestFirstResultStandsUnlessItIsRevisedBeforeTheModelIsTold(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	owner := begin(t, s, Run{Key: "run"})
	for _, step := range []struct {
		text    string
		revises bool
		closed  int
		stands  string
	}{
		{text: "first", stands: "first"},
		{text: "second", stands: "first"},
		{text: "revised", revises: true, stands: "revised"},
		{text: "too late", revises: true, closed: 1, stands: "revised"},
	} {
		expect.NoError(t, change(t, s, owner, func(tx *Tx, record *Run, _ *Session) {
			record.Closed = step.closed
			returned := tx.WriteResult(*record, Answer{Call: payCall, Result: tools.Result{Text: step.text}, Revises: step.revises})
			wantEqual(t, "what is returned for "+step.text, returned.Text, step.stands)
			wantEqual(t, "what is stored after "+step.text, tx.Call(payCall.ID("run")).Result.Text, step.stands)
		}))
	}
	wantEqual(t, "the events", len(get(t, s, func(tx *Tx) []agent.Event { return tx.Events("run", 0, 10) })), 1)
}

func TestFenceKeepsACallsResult(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	id := payCall.ID("run")
	expect.NoError(t, change(t, s, begin(t, s, Run{Key: "run"}), func(tx *Tx, record *Run, _ *Session) {
		tx.WriteResult(*record, Answer{Call: payCall, Result: tools.Result{Text: longText}})
	}))
	write(t, s, func(tx *Tx) {
		wantEqual(t, "the fence", tx.FenceCall("run", id, 3), 3)
		wantEqual(t, "a lower one", tx.FenceCall("run", id, 1), 3)
	})
	wantEqual(t, "the result", get(t, s, func(tx *Tx) Call { return tx.Call(id) }).Result.Text, longText)
}
