package run

import (
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/wire"
)

// A conversation that a provider refuses would fail every later run of its session. So the
// session goes on in a fresh branch, which opens with a recap. That loses detail, and so needs
// evidence against the conversation: the provider's word, or else a trial, which package turn holds.

const (
	// recalledEntries bounds how much of a transcript a recap is made from.
	recalledEntries = 1000

	willStartFresh = "the conversation cannot go on as it is, so the session's next run starts a fresh branch, with a recap of what was asked and done"
	startedFresh   = "the session's conversation could not go on, so this run started a fresh branch, with a recap of what was asked and done"
)

// StartFresh begins a branch of the transcript that has only these messages.
func (s *State) StartFresh(messages []chat.Message) {
	s.Tx.Append(&s.Session, store.Entry{RunID: s.Run.ID, Base: true, Fresh: true, Messages: messages})
	s.Session.Fresh = false
	s.Session.Suspect = false
	s.KeepGuidesIn(messages)
	s.Tx.ForgetSeen(s.Session.ID)
	s.Warn(startedFresh)
}

// judgeConversation decides, as a run ends, how its session goes on. It returns the reason with
// that said.
func (s *State) judgeConversation(reason *agent.Error) *agent.Error {
	blame := s.Run.Blame
	if s.Run.Trial {
		blame = store.BlameUnknown // the conversation was not even sent
	}
	s.Run.Blame = ""
	s.Run.Trial = false
	if reason == nil || blame == store.BlameHook || reason.Code != agent.CodeModelRejected && reason.Code != agent.CodeContextOverflow {
		return reason
	}
	s.Session.Suspect = blame != store.BlameConversation
	s.Session.Fresh = blame == store.BlameConversation
	if !s.Session.Fresh || s.Run.Scope.Session == "" {
		return reason
	}
	s.Warn(willStartFresh)
	return agent.Errorf(reason.Code, "%s; %s", reason.Reason, willStartFresh)
}

// Recap returns the opening of a fresh branch, for the conversation up to head.
func (r *Run) Recap(s *State, head string) []chat.Message {
	effects := r.keeper.StandingEffects(s.Tx, s.Session, s.Tx.SessionRuns(s.Session.ID)...)
	recap := prompt.Recap{Effects: effects, Todo: s.Session.Todo, UnderWay: s.UnderWay()}
	lineage := s.Tx.Lineage(s.Session.ID, head)
	for _, hash := range lineage[max(len(lineage)-recalledEntries, 0):] {
		entry := s.Tx.Entry(s.Session.ID, hash)
		switch {
		case entry.StartsFresh():
			recap.StartFresh()
		case entry.Base:
			recap.Summarized(entry.Summary)
		default:
			recap.Add(entry.Messages)
		}
	}
	return []chat.Message{recap.Message(r.keeper.models.Window(r.Plan.Model))}
}

// StandingEffects lists what a session's forebears, some of its runs and their children may have
// changed, oldest first.
func (k *Keeper) StandingEffects(tx *store.Tx, session store.Session, runs ...store.Run) []prompt.Effect {
	var effects []store.Effect
	for _, record := range runs {
		effects = append(effects, tx.RunEffects(record.Key)...)
	}
	return slices.Concat(session.Forebears, k.StandingAmong(session, tx.WithChildren(effects)))
}

// StandingAmong picks, from effects of a session's runs and their children, those that may have changed
// something.
func (k *Keeper) StandingAmong(session store.Session, effects []store.Effect) []prompt.Effect {
	var standing []prompt.Effect
	for _, e := range effects {
		byHook := e.Call.Kind == wire.KindHook || e.ByHook()
		inCopy := e.Session != session.ID && k.TraitsOf(e).FilesOnly
		if effect.MayHaveApplied(e) && !byHook && !inCopy && !e.Undone {
			standing = append(standing, prompt.NewEffect(e.Tool, e.Arguments, outcomeOf(e)))
		}
	}
	return standing
}

func outcomeOf(e store.Effect) agent.Outcome {
	switch {
	case e.Open() || e.Abandoned():
		return agent.Unknown
	case effect.Result(e).Failed:
		return agent.Failed
	}
	return agent.Succeeded
}
