package run_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestRepeatedFinishGivesTheFirstResult(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"go": {mail}})
	r := w.Start(talk("", "go"))
	first := r.End(agent.Succeeded)
	w.Restart()
	expect.Equal(t, "the result", w.finish(r, canceled), first)

	ends := 0
	w.Read(func(tx *store.Tx) {
		for _, event := range tx.Events(r.Key, 0, 100) {
			if event.Type == agent.EventDone {
				ends++
			}
		}
	})
	expect.Equal(t, "events that end the run", ends, 1)
}

func TestNextRunHearsTheTruthOfEveryCallThatAnEndCutShort(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"go": {mail.And("lose", nil).And("mail", nil)}})
	r := w.Start(talk("s", "go"))
	open := r.Await(agent.PendingEffect)
	r.Inbox = []agent.Steer{{Key: "k", Text: "a last word"}, {Key: "k", Text: "a last word"}}
	r.Stop(canceled)

	next := w.Start(talk("s", "next"))
	expect.Equal(t, "what the next run waits on", next.Await(agent.PendingEffect).ID, open.ID)
	confirm(t, next, open)
	next.End(agent.Succeeded)
	messages := w.LastRequest().Messages
	expect.Equal(t, "the call that ended", messages[2].Text, "sent")
	expect.Contains(t, messages[3].Text, "may or may not have taken effect")
	expect.Contains(t, messages[4].Text, "Not run")
	expect.Equal(t, "the late message", strings.Count(w.lastHeard(), "a last word"), 1)
	w.hasSent(1)
}

func TestPromptThatAHookBlockedNeverReachesTheModel(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.finish(w.Start(talk("s", "blocked")), agent.Errorf(agent.CodeHookBlocked, "no"))
	w.finish(w.Start(talk("s", "merely canceled")), canceled)
	w.Run(talk("s", "next"), agent.Succeeded)
	expect.Contains(t, w.lastHeard(), "merely canceled")
	lacks(t, w.lastHeard(), "blocked")
}

func TestResultThatIsTooLargeIsCutAndKeptWholeAsAnArtifact(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é", 200<<10)
	for name, c := range map[string]struct {
		result agent.Result
		whole  string
	}{
		"text":   {agent.Result{Text: long}, long},
		"output": {agent.Result{Text: "short", Output: plainjson.Must(long)}, `"` + long + `"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			r := w.Start(talk("", "go"))
			entered := w.enter(r)
			w.Check(entered.Update(t.Context(), func(s *run.State) { s.Run.Result = c.result }))

			result := w.finish(r, nil)
			if size := len(plainjson.Must(result)); size > 256<<10 || !result.Truncated {
				t.Errorf("the result has %d bytes, and truncated is %v", size, result.Truncated)
			}
			if result.Text == "" || !strings.HasPrefix(c.result.Text, result.Text) || result.Output != nil {
				t.Errorf("the result has the text %.20q and the output %.20q", result.Text, result.Output)
			}
			whole, err := entered.Artifact(t.Context(), result.Artifact)
			w.Check(err)
			expect.Equal(t, "the artifact", text.Digest(whole), text.Digest(c.whole))
		})
	}
}

func TestResultHasEachWarningOnceAndAtMostTen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	r := w.Start(talk("", "go"))
	w.Check(w.enter(r).Update(t.Context(), func(s *run.State) {
		s.Run.Result.Warnings = nil
		for i := range 40 {
			s.Warn(fmt.Sprint(i / 2))
		}
	}))
	expect.Equal(t, "warnings", w.finish(r, nil).Warnings, strings.Fields("0 1 2 3 4 5 6 7 8 9"))
}

func TestChildsRepeatedReportIsCountedOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"lead": {delegation, question}, "help": {mail}})
	parent := w.park(agent.Request{Prompt: "lead", Roles: aide})
	child := parent.Children()[0]
	again := wire.ReportInput{Ref: child.Opened.Ref, Result: agent.Result{Outcome: agent.Failed, SideEffects: agent.EffectsNone}}
	w.Check(errorOf(coretest.Do(child, w.Engine.Runs.Report, again)))
	ended, err := coretest.Do(parent, w.Engine.Runs.EndedChildren, parent.Opened.Ref)
	w.Check(err)
	expect.Equal(t, "ended children", ended, []string{child.ID})

	answer(t, parent)
	result := parent.End(agent.Succeeded)
	expect.Equal(t, "model calls", result.Usage.ModelCalls, len(w.Model.Requests()))
	expect.Equal(t, "side effects", result.SideEffects, agent.EffectsPossible)
	w.Read(func(tx *store.Tx) {
		expect.Equal(t, "the child's outcome", tx.Child(child.Key).Result.Outcome, agent.Succeeded)
	})
}

func TestSessionThatOverflowedGoesOnAfreshWithWhatWasDone(t *testing.T) {
	t.Parallel()
	work := testsuite.Reply{Text: "working"}.And("mail", nil).And("todo_write", args{"todos": []args{{"content": "pay the bill"}}})
	w := newWorld(t, plays{"the first task": {work, question}})
	r := w.park(talk("s", "the first task"))
	w.Check(w.enter(r).Update(t.Context(), func(s *run.State) { s.Run.Blame = store.BlameConversation }))
	r.Stop(agent.Errorf(agent.CodeContextOverflow, "too long"))
	expect.Contains(t, r.Result.Error.Reason, "too long", "fresh branch")

	expect.Contains(t, fmt.Sprint(w.Run(talk("s", "next"), agent.Succeeded).Warnings), "started a fresh branch")
	expect.Equal(t, "replies of the old branch", w.LastRequest().Turn(), 0)
	expect.Contains(t, w.lastHeard(), "the first task", "mail", "pay the bill", "next")
	lacks(t, fmt.Sprint(w.Run(talk("s", "later"), agent.Succeeded).Warnings), "fresh branch")
}

func TestLiveTextNeverShowsASecretThatComesInPieces(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	request := talk("", "go")
	request.Stream = true
	entered := w.enter(w.Start(request))
	var shown []wire.Live
	show := entered.LiveText(t.Context(), wire.Live{ID: "call"})
	pieces := []string{"the key is " + secret[:10], secret[10:] + ".", strings.Repeat("x", 9<<10) + "."}
	for _, piece := range pieces {
		show(piece)
		w.Read(func(tx *store.Tx) { shown = append(shown, w.Engine.Admin.Live.Current(tx, tx.Run(entered.Key))...) })
	}
	for _, live := range shown {
		lacks(t, live.Text, secret[:10])
	}
	last := shown[len(shown)-1]
	expect.Equal(t, "the length of the tail", len(last.Text), 8<<10)
	expect.Equal(t, "its end", last.Offset+len(last.Text), len(entered.Redact(strings.Join(pieces, ""))))
}

func TestToolsArtifactsHoldNoSecretAndStayInTheirSession(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	ctx := t.Context()
	call := w.enter(w.Start(talk("", "go"))).ToolCall("key", 1, nil, nil)
	id, err := call.SaveArtifact(ctx, []byte("the key is "+secret))
	w.Check(err)
	saved, err := call.LoadArtifact(ctx, id)
	w.Check(err)
	expect.Contains(t, string(saved), "the key is")
	lacks(t, string(saved), secret)

	stranger := w.enter(w.Start(talk("", "go"))).ToolCall("key", 1, nil, nil)
	expect.Contains(t, fmt.Sprint(errorOf(stranger.LoadArtifact(ctx, id))), "no artifact")
	expect.Contains(t, fmt.Sprint(errorOf(call.SaveMedia(ctx, chat.Media{}, []byte("%PDF "+secret)))), "secrets")
	expect.Contains(t, fmt.Sprint(errorOf(call.SaveArtifact(ctx, make([]byte, store.MaxArtifactBytes+1)))), "over the limit")
}

func TestRecapInAForkTellsOfAnEffectWhoseRunWasCollected(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"the first task": {mail}, "ask": {question}})
	w.Run(talk("s", "the first task"), agent.Succeeded)
	w.Run(talk("s", "the second task"), agent.Succeeded)
	collected, err := w.Engine.Admin.CollectRecords(t.Context(), w.Operator(), wire.CollectInput{Before: time.Now()})
	w.Check(err)
	expect.Equal(t, "runs collected", collected.Runs, 1)
	fork := wire.ForkInput{From: agent.Scope{Session: "s"}, To: agent.Scope{Session: "fork"}}
	w.Check(errorOf(w.Engine.Admin.ForkSession(t.Context(), w.Operator(), fork)))

	r := w.park(talk("fork", "ask"))
	w.Check(w.enter(r).Update(t.Context(), func(s *run.State) { s.Run.Blame = store.BlameConversation }))
	r.Stop(agent.Errorf(agent.CodeContextOverflow, "too long"))
	w.Run(talk("fork", "next"), agent.Succeeded)
	expect.Equal(t, "replies of the old branch", w.LastRequest().Turn(), 0)
	expect.Contains(t, w.lastHeard(), "mail")
}
