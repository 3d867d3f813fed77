package workflows

import (
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

func TestAnswerWaitsForAMessageThatIsOnItsWayToTheStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.takes[string(wire.Conclude)] = 10 * time.Second
	w.takes[string(wire.Receive)] = time.Minute
	w.signalAt(time.Second, wire.SignalSteer, agent.Steer{Text: "one", Key: "1"})
	w.signalAt(2*time.Second, wire.SignalSteer, agent.Steer{Text: "two", Key: "2"})
	w.run("")
	asked := inputsOf(w, wire.AskModel)
	equal(t, "turns", len(asked), 2)
	equal(t, "the second turn's inbox", asked[1].Inbox, []agent.Steer{{Text: "one", Key: "1"}, {Text: "two", Key: "2"}})
}

func TestMessageThatTheStoreHasHadCostsNoTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.takes[string(wire.AskModel)] = time.Minute
	script(w, wire.Receive, wire.ReceiveOutput{Repeat: true}, wire.ReceiveOutput{Refusal: agent.Errorf(agent.CodeIDConflict, "taken")})
	repeat := updateAt[agent.Ack](w, time.Second, wire.SignalSteer, agent.Steer{Text: "one", IdempotencyKey: "k"})
	other := updateAt[agent.Ack](w, 2*time.Second, wire.SignalSteer, agent.Steer{Text: "two", IdempotencyKey: "k"})
	w.run("")
	equal(t, "the repeat is accepted", repeat.Accepted, true)
	equal(t, "another text", other.Code, agent.CodeIDConflict)
	equal(t, "turns", len(inputsOf(w, wire.AskModel)), 1)
}
