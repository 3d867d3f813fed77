package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// maxShownArguments is how much of a call's arguments a result has, and maxQuotedArguments an error.
	maxShownArguments  = 16 << 10
	maxQuotedArguments = 1500
	// maxShownDepth keeps a result, with the arguments in it, within what JSON decoders take.
	maxShownDepth = 256
)

// player moves a replay through its record, within one transaction.
type player struct {
	run   *run.Run
	state *run.State
	place *store.ReplayPlace
	// plan is that of the agent whose turn the replay has come to.
	plan *plan.Plan
	// turn is the recorded one that the replay has come to, or nil past the last.
	turn *pastTurn
}

func newPlayer(r *run.Run, s *run.State) *player {
	p := &player{run: r, state: s, place: s.Run.Replay, plan: r.Plan}
	p.load()
	p.catchUp()
	return p
}

func (p *player) load() {
	p.turn = nil
	if turns := p.run.Plan.Replay.Turns; p.place.Passed < len(turns) {
		p.turn = new(loadTurn(p.state.Tx, p.plan, turns[p.place.Passed]))
	}
}

// catchUp passes the turns that wait for nothing more from the model.
func (p *player) catchUp() {
	for p.turn != nil && len(p.due()) == 0 && !p.turn.awaitsAnswer() {
		p.pass()
	}
}

// pass leaves a turn behind, and tells the model what the past one heard after it.
func (p *player) pass() {
	s := p.state
	for i, message := range p.turn.news {
		s.Tx.Tell(s.Run.Key, fmt.Sprint("recorded ", p.turn.Number, i), message)
	}
	if p.turn.todo != nil {
		s.Session.Todo = *p.turn.todo
		s.Session.TodoChanged = true
	}
	if next := p.turn.HandsTo; next != nil {
		p.plan = p.plan.ReplayAs(*next)
		s.SwitchPlan(p.plan, false)
		p.plan.Tools = next.Tools // as a plan has them once it is loaded
	}
	p.place.Passed++
	p.place.Matched = nil
	p.load()
}

func (p *player) due() []int {
	if p.turn == nil {
		return nil
	}
	return due(p.plan, p.turn.calls, p.place.Matched)
}

// AnswerCalls gives each call of a new step its recorded result, and fails the step at the first that
// has none. It shares the transaction that stores the reply, and leaves the workflow nothing to dispatch.
func AnswerCalls(r *run.Run, s *run.State, step *store.Step) {
	p := newPlayer(r, s)
	step.Reply.Final = len(step.Calls) == 0
	for i, call := range step.Calls {
		if isAnswer(r.Plan, call) {
			step.Reply.Final = true
			p.tell(i, call, judgeOutput(r.Plan, call))
			continue
		}
		result, recorded := p.match(call)
		if !recorded {
			step.Failure = p.diverge(&call)
			step.Withheld = "the replay has stopped at a call that differs from the record"
			return
		}
		p.tell(i, call, result)
		p.catchUp()
	}
}

// match uses up the recorded call that is due and equal to this one.
func (p *player) match(call chat.Call) (result tools.Result, recorded bool) {
	for _, at := range p.due() {
		past := p.turn.calls[at]
		told, answered := p.turn.results[past.ID]
		if !answered || !sameCall(call, past) {
			continue
		}
		p.place.Matched = append(p.place.Matched, at)
		if call.Name == plan.ToolSearch {
			p.state.Run.Revealed = p.turn.Revealed
			p.state.ForgetCount()
		}
		return tools.Result{Text: told.Text, Media: told.Media, Failed: told.Failed, Keep: told.Keep}, true
	}
	return tools.Result{}, false
}

func judgeOutput(p *plan.Plan, call chat.Call) tools.Result {
	spec, _ := p.Spec(call.Name)
	if err := p.CheckArguments(spec, []byte(call.Arguments)); err != nil {
		return tools.Result{Text: "The result does not match the schema: " + err.Error(), Failed: true}
	}
	return tools.Result{Text: "The result is recorded."}
}

func (p *player) tell(index int, made chat.Call, result tools.Result) {
	s := p.state
	call := wire.Call{Step: s.Run.Step, Kind: wire.KindTool, Index: index, Tool: text.Line(made.Name, 64)}
	summary := text.Line(p.run.Redact(call.Tool+" (not run): "+text.Head(made.Arguments, 4<<10)), 160)
	s.Tx.Emit(s.Run, agent.EventToolStarted, agent.EventData{Turn: call.Step, ID: call.ID(s.Run.Key), Tool: call.Tool, Text: summary})
	s.Tx.WriteResult(s.Run, store.Answer{Call: call, Result: p.run.Clean(result), Reviewed: true})
}

// WeighAnswer holds the last step's answer against the record, and can be repeated. It reports whether
// the model has more to hear, and fails if the past run had calls still to make.
func WeighAnswer(r *run.Run, s *run.State) (resume bool, failure *agent.Error) {
	p := newPlayer(r, s)
	switch {
	case p.turn == nil, p.place.Answered == s.Run.Step:
	case len(p.due()) > 0:
		return false, p.diverge(nil)
	default:
		p.place.Answered = s.Run.Step
		p.pass()
		p.catchUp()
	}
	return len(s.Tx.Untold(r.Key)) > 0, nil
}

// diverge puts in the result what the model did, which is nil for an answer, beside what was due.
func (p *player) diverge(made *chat.Call) *agent.Error {
	past := p.run.Plan.Replay
	found := agent.Divergence{Turn: p.state.Run.Step}
	did := "an answer"
	if made != nil {
		found.Call = p.show(*made)
		did = quote(found.Call)
	}

	expected := "no more calls"
	if len(past.Turns) > 0 {
		found.RecordedTurn = past.Turns[min(p.place.Passed, len(past.Turns)-1)].Number
	}
	if due := p.due(); len(due) > 0 {
		sameTool := slices.IndexFunc(due, func(at int) bool { return made != nil && p.turn.calls[at].Name == made.Name })
		found.Recorded = p.show(p.turn.calls[due[max(sameTool, 0)]])
		expected = quote(found.Recorded)
	} else if p.turn != nil {
		expected = "an answer"
	}

	p.state.Run.Result.Divergence = &found
	return agent.Errorf(agent.CodeReplayDiverged, "the replay's turn %d differs from turn %d of run %s\nreplayed: %s\nrecorded: %s",
		found.Turn, found.RecordedTurn, past.RunID, did, expected)
}

func (p *player) show(call chat.Call) *agent.ToolCall {
	call.Arguments = p.run.Redact(cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
	shown := &agent.ToolCall{ID: text.Line(call.ID, 200), Name: text.Line(p.run.Redact(call.Name), 64), Arguments: call.ArgumentsAsJSON()}
	if len(call.Arguments) > maxShownArguments || plainjson.Depth(shown.Arguments) > maxShownDepth {
		shown.Arguments = plainjson.Must(text.Ends(call.Arguments, maxShownArguments))
	}
	return shown
}

func quote(call *agent.ToolCall) string {
	return call.Name + " " + text.Line(string(call.Arguments), maxQuotedArguments)
}
