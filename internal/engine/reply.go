package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/chat"
	"github.com/reckon/reckon/internal/llm"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// maxCallsPerReply keeps one reply's list of calls well inside Temporal's payload limit.
const maxCallsPerReply = 128

// recordReply appends a reply to the transcript, and decides what the run does about it.
func (r *run) recordReply(s *state, n int, call paidCall, reply llm.Reply) store.Step {
	step, message := store.Step{Before: s.session.Head}, reply.Message
	if reply.Counted {
		s.run.Counted, s.run.CountedMessages = reply.Tokens.PromptTokens, len(call.request.Messages)
	}
	if reply.Cut {
		// Calls may be half written, and reasoning that is cut off is refused if sent back.
		message = chat.Message{Role: chat.Assistant, Text: message.Text}
	}
	if s.run.Patience.Cuts == 0 {
		s.run.Result.Text = ""
	}
	s.run.Result.Text, s.run.Result.Output = s.run.Result.Text+message.Text, nil
	s.run.Step = n
	step.Calls = r.plan.mendCalls(message.Calls)
	s.run.Turns++

	silent := strings.TrimSpace(message.Text) == "" && len(message.Calls) == 0
	if !silent {
		s.Append(&s.session, store.Entry{RunID: s.run.ID, Step: n, Messages: []chat.Message{message}})
		s.emitMessage(n, message)
	}
	if reply.Cut || silent {
		step.Failure = s.urgeOn(reply.Cut)
	} else {
		s.run.Patience.Cuts = 0
		r.admitCalls(s, n, &step)
	}
	step.Reply.Usage = s.run.Usage
	s.PutStep(r.key, n, step)
	s.Emit(s.run, agent.EventUsage, agent.EventData{Turn: n, Usage: &s.run.Usage})
	return step
}

func (s *state) urgeOn(cut bool) *agent.Error {
	problem, advice := "was empty", "Make a tool call or give your answer."
	if cut {
		problem, advice = "was cut off at the output limit", "None of its tool calls ran. Go on from where it stopped, in smaller pieces."
	}
	if !s.run.Patience.Cut() {
		return agent.Errorf(agent.CodeNoProgress, "the model's reply %s %d times in a row", problem, s.run.Patience.Cuts)
	}
	s.tell(fmt.Sprint("cut ", s.run.Step), "Your reply "+problem+". "+advice)
	return nil
}

// admitCalls lets a reply's calls through, all or none.
func (r *run) admitCalls(s *state, n int, step *store.Step) {
	if step.Failure = policy.MayCall(r.unspent(s), len(step.Calls)); step.Failure != nil {
		step.Withheld = step.Failure.Reason
		return
	}
	if short := policy.MayCall(s.run.Left(r.plan.Limits), len(step.Calls)); short != nil {
		step.Withheld = short.Reason + " until your children end. Make fewer calls, or give an answer, which waits for them"
		return
	}
	if len(step.Calls) > maxCallsPerReply {
		step.Withheld = fmt.Sprintf("a reply may have %d calls at most", maxCallsPerReply)
		return
	}
	step.Reply.Final = len(step.Calls) == 0
	for i, made := range step.Calls {
		// A tool outside the run's set is only ever refused, which is as safe to repeat as a read.
		call := wire.Call{Step: n, Kind: wire.KindTool, Index: i, Tool: text.Line(made.Name, 64), Class: agent.ClassRead, Timeout: time.Minute}
		if spec, offered := r.plan.spec(made.Name); offered {
			call.Class, call.Timeout, call.InWorkspace = spec.Class, spec.Timeout, spec.InWorkspace
			call.Concurrent = made.Name == delegate && r.plan.delegatesConcurrently(made.Arguments)
			step.Reply.Final = step.Reply.Final || made.Name == submitResult
			r.allowForHooks(&call)
		}
		call.Summary = r.summary(call.Tool, made.Arguments)
		step.Reply.Calls = append(step.Reply.Calls, call)
	}
	if len(step.Calls) > 0 {
		s.Charge(&s.run, agent.Usage{ToolCalls: len(step.Calls)})
	}
}

// summary names a call by its tool and its most telling argument.
func (r *run) summary(tool, arguments string) string {
	var in struct{ Command, Pattern, Path, Task, Question, Code string }
	_ = json.Unmarshal([]byte(arguments), &in)
	if slices.Contains([]string{"", "{}"}, strings.TrimSpace(arguments)) {
		return tool
	}
	return text.Line(r.Redact(tool+": "+text.Head(cmp.Or(in.Command, in.Pattern, in.Path, in.Task, in.Question, in.Code, arguments), 4<<10)), 160)
}
