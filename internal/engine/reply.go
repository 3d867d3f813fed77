package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// maxCallsPerReply keeps one reply's list of calls well inside Temporal's payload limit.
const maxCallsPerReply = 128

// recordReply appends a reply to the transcript, and decides what the run does about it.
func (r *run) recordReply(s *state, n int, call paidCall, got bought) store.Step {
	step := store.Step{Before: s.session.Head, Calls: got.calls}
	reply := got.reply
	message := reply.Message
	if reply.Tokens.PromptTokens > 0 {
		s.run.Counted = reply.Tokens.PromptTokens
		s.run.CountedMessages = len(call.request.Messages)
	}
	if reply.Finish != provider.Complete {
		// Calls may be half written, and reasoning that is cut off is refused if sent back.
		step.Calls = nil
		message.Calls = nil
		message.Opaque = nil
	}
	s.noteAnswerText(message.Text, reply.Finish)
	s.run.Step = n
	s.run.Turns++

	if message.Reasoning != "" {
		s.Emit(s.run, agent.EventReasoning, agent.EventData{Turn: n, Text: text.Ends(message.Reasoning, maxEventText)})
	}
	silent := strings.TrimSpace(message.Text) == "" && len(message.Calls) == 0
	if !silent {
		s.Append(&s.session, store.Entry{RunID: s.run.ID, Step: n, Messages: []chat.Message{message}})
		s.emitMessage(n, message)
	}
	if reply.Finish != provider.Complete || silent {
		step.Failure = s.urgeOn(reply.Finish)
	} else {
		s.run.Patience.Cuts = 0
		r.admitCalls(s, n, &step)
	}
	step.Reply.Usage = s.run.Usage
	s.PutStep(r.key, n, step)
	s.Emit(s.run, agent.EventUsage, agent.EventData{Turn: n, Usage: &s.run.Usage})
	return step
}

// noteAnswerText makes a reply's text the run's answer so far, or the rest of one that was cut off.
func (s *state) noteAnswerText(said string, finish provider.Finish) {
	result := &s.run.Result
	result.Output = nil
	switch {
	case finish == provider.Garbled:
		result.Text = ""
	case s.run.Patience.Cuts == 0:
		result.Text = said
	default:
		result.Text += said
	}
}

// urgeOn tells the model why its reply came to nothing, or fails the run if it keeps doing so.
func (s *state) urgeOn(finish provider.Finish) *agent.Error {
	var problem, advice, hint string
	switch finish {
	case provider.Cut:
		problem = "was cut off at the output limit"
		advice = "None of its tool calls ran. Go on from where it stopped, in smaller pieces."
	case provider.Garbled:
		problem = "was a tool call that could not be read as one"
		advice = "Nothing was run. Make the call through the function-calling interface, not as text, or give your answer."
		hint = "; a server of your own may need the model's chat template and tool parser"
	default:
		problem = "was empty"
		advice = "Make a tool call or give your answer."
	}
	if !s.run.Patience.Cut() {
		return agent.Errorf(agent.CodeNoProgress, "the model's reply %s %d times in a row%s", problem, s.run.Patience.Cuts, hint)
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
