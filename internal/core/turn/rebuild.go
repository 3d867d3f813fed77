package turn

import (
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/text"
)

// No request is stored. Each turn notes the little that the plan and the transcript do not say of it,
// so whatever else comes to shape a request must be noted in asked, and heeded in Rebuild.

func asked(s *run.State, call paidCall, got bought) *store.Asked {
	return &store.Asked{Profile: call.model.Name, Revealed: s.Run.Revealed, Trial: call.trial, Form: got.reply.Form}
}

// noteUnanswered keeps a request that failed, which is often the one that somebody wants to see. A
// trial's is left out, since its recap reaches the transcript only with a reply.
func noteUnanswered(s *run.State, call paidCall, got bought) {
	if got.reply.Form.Digest != "" && !call.trial {
		s.Run.Unanswered = &store.TurnStart{Head: call.head, Asked: asked(s, call, got)}
	}
}

// Rebuild returns what a model was shown at the start of a turn, under the plan that the run then had.
func Rebuild(tx *store.Tx, storeID string, p *plan.Plan, head string, how store.Asked) chat.Request {
	session := store.Session{ID: p.Session, Head: head}
	request := p.Preamble(how.Revealed)
	request.Messages = tx.Context(session, store.Context{}).Messages
	if !how.Trial {
		request.Messages = prompt.LimitFiles(request.Messages)
	}
	request.CacheKey = cacheKey(storeID, session.ID)
	return withFiles(&run.State{Tx: tx, Session: session}, request)
}

func cacheKey(storeID, session string) string { return text.Digest(storeID + session)[:32] }
