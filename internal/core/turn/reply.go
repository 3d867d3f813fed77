package turn

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/core/replay"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// These keep one reply's list of calls, and a status that shows those that wait, well inside Temporal's
// payload limit.
const (
	maxCallsPerReply = 128
	maxWaitingBytes  = 256 << 10
)

// recordReply appends a reply to the transcript, and decides what the run does about it.
func (t *turn) recordReply(s *run.State, call paidCall, got bought) store.Step {
	number := t.in.Step
	step := store.Step{Before: s.Session.Head, Asked: asked(s, call, got), Calls: got.calls}
	step.Reply.Aside = len(s.Run.Postponed) > 0
	reply := got.reply
	message := reply.Message
	if reply.Tokens.PromptTokens > 0 {
		s.Run.Counted = reply.Tokens.PromptTokens
		s.Run.CountedMessages = len(call.request.Messages)
	}
	if reply.Finish != provider.Complete {
		// Calls may be half written, and reasoning that is cut off is refused if sent back.
		step.Calls = nil
		message.Calls = nil
		message.Opaque = nil
	}
	noteAnswerText(s, message.Text, reply.Finish)
	s.Run.Step = number
	s.Run.Turns++
	s.Run.Unanswered = nil
	if message.Reasoning != "" {
		s.Tx.Emit(s.Run, agent.EventReasoning, agent.EventData{Turn: number, Text: text.Ends(message.Reasoning, run.MaxEventText)})
	}
	silent := strings.TrimSpace(message.Text) == "" && len(message.Calls) == 0
	if !silent {
		s.Tx.Append(&s.Session, store.Entry{RunID: s.Run.ID, Step: number, Messages: []chat.Message{message}})
		s.EmitMessage(number, message)
	}
	if reply.Finish != provider.Complete || silent {
		step.Failure = urgeOn(s, reply.Finish)
	} else {
		s.Run.Patience.Cuts = 0
		t.admitCalls(s, &step)
	}
	s.Tx.PutStep(t.run.Key, number, step)
	s.Tx.Emit(s.Run, agent.EventUsage, agent.EventData{Turn: number, Usage: &s.Run.Usage})
	return step
}

// noteAnswerText makes a reply's text the run's answer so far, or the rest of one that was cut off.
func noteAnswerText(s *run.State, said string, finish provider.Finish) {
	result := &s.Run.Result
	result.Output = nil
	switch {
	case finish == provider.Garbled:
		result.Text = ""
	case s.Run.Patience.Cuts == 0:
		result.Text = said
	default:
		result.Text += said
	}
}

// urgeOn tells the model why its reply came to nothing, or fails the run if it keeps doing so.
func urgeOn(s *run.State, finish provider.Finish) *agent.Error {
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
	if !s.Run.Patience.Cut() {
		return agent.Errorf(agent.CodeNoProgress, "the model's reply %s %d times in a row%s", problem, s.Run.Patience.Cuts, hint)
	}
	s.Remark(fmt.Sprint("cut ", s.Run.Step), chat.Unfinished, "Your reply "+problem+". "+advice)
	return nil
}

// admitCalls lets a reply's calls through, all or none.
func (t *turn) admitCalls(s *run.State, step *store.Step) {
	if t.run.Plan.Replay != nil {
		replay.AnswerCalls(t.run, s, step)
		return
	}
	count := len(step.Calls)
	step.Failure = policy.MayCall(t.unspent(s), count)
	if step.Failure != nil {
		step.Withheld = step.Failure.Reason
		return
	}
	if short := policy.MayCall(s.Run.Left(t.run.Plan.Limits), count); short != nil {
		step.Withheld = short.Reason + " until your children end. Make fewer calls, or give an answer, which waits for them"
		return
	}
	if count > maxCallsPerReply {
		step.Withheld = fmt.Sprintf("a reply may have %d calls at most", maxCallsPerReply)
		return
	}
	if t.waitingBytes(step.Calls) > maxWaitingBytes {
		step.Withheld = "the calls of one reply that wait for their result may have 256 KiB of arguments in all. Make fewer at a time"
		return
	}
	if i := slices.IndexFunc(step.Calls, t.doesMoreThanRead); step.Reply.Aside && i >= 0 {
		step.Withheld = fmt.Sprintf("%s cannot be used while an earlier call is pending. Until then, use only tools that read", step.Calls[i].Name)
		return
	}
	step.Reply.Final = count == 0
	step.Reply.Converses = count > 0 && t.run.Plan.Request.Tools.Converse && t.run.Plan.Parent == ""
	for i, made := range step.Calls {
		call, final := t.describe(i, made)
		step.Reply.Calls = append(step.Reply.Calls, call)
		step.Reply.Final = step.Reply.Final || final
	}
	s.Run.Usage.ToolCalls += count
}

// waitingBytes is the size of the arguments that the run's status may come to show.
func (t *turn) waitingBytes(calls []chat.Call) (size int) {
	for _, call := range calls {
		if spec, _ := t.run.Plan.Spec(call.Name); spec.Wait > 0 {
			size += min(len(call.Arguments), store.MaxPendingArguments)
		}
	}
	return size
}

// doesMoreThanRead reports whether a call could change the world or the run's course.
func (t *turn) doesMoreThanRead(call chat.Call) bool {
	spec, offered := t.run.Plan.Spec(call.Name)
	steers := spec.Traits.Steers || spec.Traits.Final || spec.Traits.Team
	return offered && (spec.Class != agent.ClassRead || steers)
}

// describe returns what the workflow needs to schedule a call, and whether the call is the run's answer.
func (t *turn) describe(index int, made chat.Call) (call wire.Call, final bool) {
	p := t.run.Plan
	// A tool outside the run's set is only ever refused, which is as safe to repeat as a read.
	call = wire.Call{Step: t.in.Step, Kind: wire.KindTool, Index: index, Tool: text.Line(made.Name, 64), Class: agent.ClassRead, Timeout: time.Minute}
	call.Summary = t.run.CallSummary(call.Tool, made.Arguments)
	spec, offered := p.Spec(made.Name)
	if !offered {
		return call, false
	}
	call.Class = spec.Class
	call.Timeout = spec.Timeout
	call.InWorkspace = spec.InWorkspace
	call.Concurrent = spec.Traits.Delegates && p.DelegatesConcurrently(made.Arguments)
	p.AllowForHooks(t.asker.Hooks, &call)
	return call, spec.Traits.Final
}
