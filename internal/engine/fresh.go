package engine

import (
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/wire"
)

// A conversation that a provider refuses would fail every later run of its session. So the
// session goes on in a fresh branch, which opens with a recap. That loses detail, and so needs
// evidence against the conversation: the provider's word, or else a trial. For a trial, a run
// that is refused just as the last one was sends the recap in place of the conversation, and
// the branch begins only if that gets a reply.

const (
	// recalledEntries bounds how much of a transcript a recap is made from.
	recalledEntries = 1000

	willStartFresh = "the conversation cannot go on as it is, so the session's next run starts a fresh branch, with a recap of what was asked and done"
	startedFresh   = "the session's conversation could not go on, so this run started a fresh branch, with a recap of what was asked and done"
)

func blameFor(kind provider.Kind) store.Blame {
	switch kind {
	case provider.BadContent:
		return store.BlameConversation
	case provider.Rejected:
		return store.BlameUnknown
	}
	return ""
}

// unlessWorthATrial returns next, or begins a trial in place of its failure.
func (s *state) unlessWorthATrial(next move) move {
	if next.failure == nil || s.run.Blame != store.BlameUnknown || !s.session.Suspect || s.run.Trial {
		return next
	}
	s.run.Trial = true
	s.run.Outage.Troubles = nil
	s.forgetCount()
	return move{}
}

// freshMessages returns the recap, and what the run has said since it began.
func (r *run) freshMessages(s *state) []chat.Message {
	messages := r.recap(s, s.run.Began)
	for _, entry := range s.Entries(s.session.ID, s.session.Head, s.run.Began) {
		messages = append(messages, entry.Messages...)
	}
	return messages
}

// endTrial is called when a model has replied.
func (r *run) endTrial(s *state) {
	if s.run.Trial {
		s.startFresh(r.freshMessages(s))
	}
	s.run.Trial = false
	s.run.Blame = ""
	s.session.Suspect = false
}

func (s *state) startFresh(messages []chat.Message) {
	s.Append(&s.session, store.Entry{RunID: s.run.ID, Base: true, Fresh: true, Messages: messages})
	s.session.Fresh = false
	s.session.Suspect = false
	s.session.Guides = slices.DeleteFunc(s.session.Guides, func(file string) bool { return !prompt.HasGuide(messages, file) })
	s.ForgetSeen(s.session.ID)
	s.warn(startedFresh)
}

// judgeConversation decides, as a run ends, how its session goes on. It returns the reason with
// that said.
func (s *state) judgeConversation(reason *agent.Error) *agent.Error {
	blame := s.run.Blame
	if s.run.Trial {
		blame = store.BlameUnknown // the conversation was not even sent
	}
	s.run.Blame = ""
	s.run.Trial = false
	if reason == nil || reason.Code != agent.CodeModelRejected && reason.Code != agent.CodeContextOverflow {
		return reason
	}
	s.session.Suspect = blame != store.BlameConversation
	s.session.Fresh = blame == store.BlameConversation
	if !s.session.Fresh || s.run.Scope.Session == "" {
		return reason
	}
	s.warn(willStartFresh)
	return agent.Errorf(reason.Code, "%s; %s", reason.Reason, willStartFresh)
}

// recap returns the opening of a fresh branch, for the conversation up to head.
func (r *run) recap(s *state, head string) []chat.Message {
	recap := prompt.Recap{Effects: standingEffects(s.Tx, s.session), Todo: s.session.Todo}
	lineage := s.Lineage(s.session.ID, head)
	for _, hash := range lineage[max(len(lineage)-recalledEntries, 0):] {
		switch entry := s.Entry(s.session.ID, hash); {
		case entry.StartsFresh():
			recap.StartFresh()
		case entry.Base:
			recap.Summarized(entry.Summary)
		default:
			recap.Add(entry.Messages)
		}
	}
	return []chat.Message{recap.Message(r.window())}
}

// standingEffects lists what a session's runs and their children may have changed, oldest first.
func standingEffects(tx *store.Tx, session store.Session) []prompt.Effect {
	return standingAfter(tx, session, tx.SessionRuns(session.ID)...)
}

// rememberEffects keeps for a session's recaps what a run did, before its records are deleted.
func rememberEffects(tx *store.Tx, run store.Run) {
	if session, kept := tx.Session(run.Session); kept {
		session.Forebears = prompt.LatestEffects(standingAfter(tx, session, run))
		tx.PutSession(session)
	}
}

func standingAfter(tx *store.Tx, session store.Session, runs ...store.Run) []prompt.Effect {
	var effects []store.Effect
	for _, run := range runs {
		effects = append(effects, tx.RunEffects(run.Key)...)
	}
	standing := slices.Clone(session.Forebears)
	for _, e := range withChildren(tx, effects) {
		byHook := e.Call.Kind == wire.KindHook || e.Tool != e.Call.Tool
		inCopy := e.Session != session.ID && slices.Contains(fileTools, e.Tool)
		if mayHaveApplied(e) && !byHook && !inCopy && !e.Undone {
			standing = append(standing, prompt.NewEffect(e.Tool, e.Arguments, effectOutcome(e)))
		}
	}
	return standing
}

// withChildren returns effects and those of the children that they started, oldest first.
func withChildren(tx *store.Tx, effects []store.Effect) []store.Effect {
	for i := 0; i < len(effects); i++ {
		effects = append(effects, tx.RunEffects(effects[i].ID)...) // a child's key is its delegate's id
	}
	slices.SortStableFunc(effects, func(a, b store.Effect) int { return a.Started.Compare(b.Started) })
	return effects
}

func effectOutcome(e store.Effect) agent.Outcome {
	switch {
	case e.Open() || e.Decision != nil && e.Decision.Verdict == agent.VerdictAbandon:
		return agent.Unknown
	case effect.Result(e).Failed:
		return agent.Failed
	}
	return agent.Succeeded
}
