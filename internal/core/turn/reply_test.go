package turn_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestReplyAtTheOutputLimitIsContinuedWithoutItsCalls(t *testing.T) {
	cut := testsuite.Use("write_file", args{"path": "a", "content": "the first half"})
	cut.Text = "Once upon"
	cut.Length = true
	w := setUp(t, testsuite.Script(cut, testsuite.Say(" a time.")))
	if result := w.Succeed(w.InWorkspace("go")); result.Text != "Once upon a time." || w.HasFile("a") {
		t.Errorf("got %q; the file exists: %v", result.Text, w.HasFile("a"))
	}
	expect.Contains(t, coretest.LastText(w.LastRequest()), "output limit")
}

func TestContinuationIsBounded(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		return testsuite.Reply{Text: strings.TrimPrefix(r.Prompt(), "empty"), Length: r.Prompt() != "empty"}
	})
	coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "on and on"}), agent.CodeNoProgress, "output limit")
	coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "empty"}), agent.CodeNoProgress, "was empty")
	w.WantRequests(8)
}

func TestBadCallsAreNotRunAndTheModelSeesWhy(t *testing.T) {
	var attempts int
	picky := agent.NewTool("picky", "", func(context.Context, agent.Call, struct{}) (string, error) {
		attempts++
		return "", errors.Join(agent.ErrRejected, errors.New("never good enough"))
	})
	w := setUp(t, testsuite.Script(
		testsuite.Use("write_file", `{"path":"a`).And("write_file", args{"path": "a"}).And("write_file", args{"path": "a", "content": 7}).
			And("no.such tool", nil).And("picky", nil).And("run_command", args{"command": "true"}),
		testsuite.Say("done"),
	), coretest.WithTools(picky))
	w.Succeed(w.InWorkspace("go"))
	for i, cause := range []string{"JSON", "content", "string", "no.such tool", "never good enough", "0"} {
		expect.Contains(t, w.LastRequest().Results()[i], cause)
	}
	if w.HasFile("a") || attempts != 1 {
		t.Errorf("the file exists: %v; picky ran %d times", w.HasFile("a"), attempts)
	}
}

func TestReplyThatWasCutTwiceIsJoinedInOrder(t *testing.T) {
	w := setUp(t, testsuite.Script(
		testsuite.Reply{Text: "one ", Length: true}, testsuite.Reply{Text: "two ", Length: true}, testsuite.Say("three"),
	))
	if result := w.Succeed(agent.Request{Prompt: "go"}); result.Text != "one two three" {
		t.Errorf("the answer is %q", result.Text)
	}
}

func TestCompleteReplyForgivesTheCutsBeforeIt(t *testing.T) {
	cut := testsuite.Reply{Text: "and ", Length: true}
	w := setUp(t, testsuite.Script(cut, cut, cut, testsuite.Use("todo_read", nil), cut, cut, cut, testsuite.Say("done")))
	if result := w.Succeed(agent.Request{Prompt: "go"}); result.Text != "and and and done" {
		t.Errorf("the answer is %q", result.Text)
	}
}

func TestEmptyReplyIsLeftOutOfTheConversation(t *testing.T) {
	w := setUp(t, coretest.InOrder(testsuite.Say(" \n"), testsuite.Say("done")))
	w.Succeed(agent.Request{Prompt: "go"})
	coretest.WantRoles(t, w.LastRequest(), "user user")
	expect.Contains(t, coretest.LastText(w.LastRequest()), "was empty")
}

func TestReplyWithTooManyCallsHasNoneRunAndTheRunGoesOn(t *testing.T) {
	var flood testsuite.Reply
	for n := range 129 {
		flood = flood.And("write_file", args{"path": fmt.Sprint(n), "content": "x"})
	}
	w := setUp(t, testsuite.Script(flood, testsuite.Say("done")))
	result := w.Succeed(w.InWorkspace("go"))
	told := w.LastRequest().Results()
	if len(told) != 129 || len(w.AllFiles()) > 0 || result.Usage.ToolCalls != 0 {
		t.Fatalf("%d results, %d files, and the usage %+v", len(told), len(w.AllFiles()), result.Usage)
	}
	expect.Contains(t, told[128], "128 calls at most")
}

func TestWorkflowIsToldWhatItNeedsToScheduleEachCall(t *testing.T) {
	reply := testsuite.Use("read_file", args{"path": "notes.txt"}).
		And("grep", args{"pattern": "TODO", "path": "src"}).
		And("write_file", args{"path": "out.txt", "content": "x"}).
		And("refund", order{"A17"}).
		And("todo_read", nil).
		And("launch", args{"command": "one\ntwo"}).
		And("delegate", args{"role": "explore", "task": "Find it."})
	w := setUp(t, coretest.Always(reply), coretest.WithTools(refunds("ok")))
	out, err := w.ask(w.Start(w.InWorkspace("go")), wire.AskModelInput{Step: 1})
	expect.NoError(t, err)
	want := []wire.Call{
		{Index: 0, Tool: "read_file", Class: agent.ClassRead, InWorkspace: true, Summary: "read_file: notes.txt"},
		{Index: 1, Tool: "grep", Class: agent.ClassRead, InWorkspace: true, Summary: "grep: TODO"},
		{Index: 2, Tool: "write_file", Class: agent.ClassEffect, InWorkspace: true, Summary: "write_file: out.txt"},
		{Index: 3, Tool: "refund", Class: agent.ClassEffect, Summary: `refund: {"id":"A17"}`},
		{Index: 4, Tool: "todo_read", Class: agent.ClassRead, Summary: "todo_read"},
		{Index: 5, Tool: "launch", Class: agent.ClassRead, Summary: "launch: one two"},
	}
	if diff := cmp.Diff(want, out.Calls[:6], cmpopts.IgnoreFields(wire.Call{}, "Step", "Kind", "Timeout")); diff != "" {
		t.Error(diff)
	}
	if !out.Calls[6].Concurrent || out.Final {
		t.Errorf("the explorer's call is %+v; final: %v", out.Calls[6], out.Final)
	}
}

const modelKey = "key-0f3a9c27d1e84b56"

func withModelKey(s *coretest.Settings) {
	s.Credentials = func(context.Context, agent.Credential) (string, error) { return modelKey, nil }
}

func TestKeyThatTheModelEchoesIsKeptOutOfWhatTheRunReports(t *testing.T) {
	w := setUp(t, coretest.InOrder(
		testsuite.Reply{Text: "It is " + modelKey, Reasoning: "I know " + modelKey},
		testsuite.Reply{Status: 401, Text: "Incorrect key " + modelKey},
		testsuite.Use("launch", args{"command": "login " + modelKey}),
	), withModelKey)
	run := w.Start(agent.Request{Prompt: "go"})
	answer := run.End(agent.Succeeded).Text
	thought := w.eventsOf(run, agent.EventReasoning)[0].Data.Text
	refusal := w.Run(agent.Request{Prompt: "go"}, agent.Failed).Error.Reason
	out, err := w.ask(w.Start(agent.Request{Prompt: "go"}), wire.AskModelInput{Step: 1})
	expect.NoError(t, err)

	reported := strings.Join([]string{answer, thought, refusal, out.Calls[0].Summary}, "\n")
	expect.Contains(t, reported, "It is ", "I know ", "Incorrect key ", "login ")
	coretest.WantNoText(t, reported, modelKey)
	expect.Contains(t, w.LastRequest().Header.Get("Authorization"), modelKey)
}

func TestKeyThatIsRevokedInMidRunEndsItBeforeTheNextCall(t *testing.T) {
	var revoked atomic.Bool
	w := setUp(t, coretest.Always(testsuite.Use("todo_read", nil)), func(s *coretest.Settings) {
		s.Credentials = func(context.Context, agent.Credential) (string, error) {
			if revoked.Load() {
				return "", errors.New("the account is closed")
			}
			return modelKey, nil
		}
	})
	run := w.Start(agent.Request{Prompt: "go"})
	w.takeStep(run, 1)
	revoked.Store(true)
	coretest.WantFailure(t, run.End(agent.Failed), agent.CodeModelAuth, "the account is closed")
	w.WantRequests(1)
}

func TestReplyThatIsOvertakenByAnotherAttemptIsChargedAndDropped(t *testing.T) {
	arrived := make(chan struct{})
	release := make(chan struct{})
	var asked atomic.Int32
	w := setUp(t, func(testsuite.ModelRequest) testsuite.Reply {
		if asked.Add(1) > 1 {
			return testsuite.Say("the quick reply")
		}
		close(arrived)
		return testsuite.Reply{Text: "the slow reply", Hold: release}
	})
	run := w.Start(coretest.InSession("go"))
	// It has never shown a sign of life, and so is not waited for.
	frozen := w.another()
	slow := make(chan error, 1)
	go func() {
		attempt := task.Task{WorkflowID: run.ID, Execution: run.Key, Attempt: 1, Position: store.NewPosition(nil)}
		_, err := frozen.Asker.AskModel(t.Context(), attempt, wire.AskModelInput{Ref: run.Opened.Ref, Step: 1})
		slow <- err
	}()
	<-arrived
	w.takeStep(run, 1)
	close(release)
	expect.NoError(t, <-slow)

	if result := run.End(agent.Succeeded); result.Text != "the quick reply" || result.Usage.ModelCalls != 2 {
		t.Errorf("got %+v", result)
	}
	w.Succeed(coretest.InSession("again"))
	if got := coretest.Conversation(w.LastRequest()); got != "go\nthe quick reply\nagain\n" {
		t.Errorf("the session holds %q", got)
	}
}
