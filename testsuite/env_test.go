package testsuite_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/worker"
)

func TestApprovalWaitsThreeDaysAndThenRefundsOnce(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	env := testsuite.NewEnv(t, echo(refundA7), withTools(b.refund(needsApproval)))
	run := env.Start(request)
	env.Skip(3 * day)
	if pending := run.Pending(); pending.Tool != "refund" || env.Now().Sub(pending.Since) < 3*day {
		t.Errorf("pending is %+v", pending)
	}
	if events := run.Events(); events[len(events)-1].Type != agent.EventPending {
		t.Errorf("the events so far are %+v", events)
	}
	b.want(t)

	run.Approve(agent.Approval{Approved: true, By: "ann"})
	b.want(t, 500)
	wantAnswer(t, run.Result(), "refunded 500")
	events := run.Events()
	last := events[len(events)-1]
	if last.Data.Result == nil || last.Time.Sub(events[0].Time) < 3*day {
		t.Errorf("the events begin with %+v and end with %+v", events[0], last)
	}
	if transcript := run.Transcript(); len(transcript) != 4 || transcript[2].Text != "refunded 500" {
		t.Errorf("the transcript is %+v", transcript)
	}
}

func TestEachApprovalExpiresInItsOwnSkippedTime(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	options := withTools(b.refund(needsApproval))
	options.Config.ApprovalTimeout = agent.Duration(day)
	env := testsuite.NewEnv(t, echo(refundA7, refundA7), options)
	run := env.Start(request)
	first := run.Pending()
	env.Skip(day + day/2)
	second := run.Pending()
	if second.ID == first.ID || second.Expires.Sub(first.Expires).Round(time.Hour) != day {
		t.Errorf("after %+v came %+v", first, second)
	}
	env.Skip(day / 2)
	env.Skip(time.Minute)
	wantAnswer(t, run.Result(), "nobody approved it in time")
	b.want(t)
}

func TestDeadlinePassesInSkippedTime(t *testing.T) {
	t.Parallel()
	env := testsuite.NewEnv(t, echo(refundA7), withTools(newBank(t).refund(needsApproval)))
	run := env.Start(agent.Request{Prompt: "Refund.", Budget: agent.Budget{Deadline: env.Now().Add(day)}})
	env.Skip(day)
	if result := run.Result(); result.Error == nil || result.Error.Code != agent.CodeBudgetExceeded {
		t.Errorf("the result is %+v", result)
	}
}

func TestOutageEndsInSkippedTime(t *testing.T) {
	t.Parallel()
	var back atomic.Bool
	env := testsuite.NewEnv(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() > 0 && !back.Load() {
			return testsuite.Reply{Status: http.StatusTooManyRequests, RetryAfter: time.Minute}
		}
		return echo(refundA7)(r)
	}, withTools(newBank(t).refund()))
	run := env.Start(request)
	wantState(t, run, agent.StateWaitingForModel)
	back.Store(true)
	env.Skip(5 * time.Minute)
	wantAnswer(t, run.Result(), "refunded")
}

func TestQuestionSteerAndNextRunOfTheSession(t *testing.T) {
	t.Parallel()
	env := testsuite.NewEnv(t, testsuite.Script(
		testsuite.Use("ask_user", `{"question": "Which order?"}`),
		testsuite.Say("Noted."),
		testsuite.Say("You are welcome."),
	), worker.Options{})
	scope := agent.Scope{Session: "chat"}
	run := env.Start(agent.Request{Prompt: "Help.", Scope: scope})
	run.Steer(agent.Steer{Text: "Be quick."})
	run.Answer(agent.Answer{Text: "A7"})
	wantAnswer(t, run.Result(), "Noted.")

	sent, err := env.Client.Send(t.Context(), agent.Request{Prompt: "Thanks.", Scope: scope})
	if err != nil {
		t.Fatal(err)
	}
	wantAnswer(t, env.Get(sent.ID()).Result(), "welcome")
	heard := fmt.Sprint(env.Model.Requests()[2].Messages)
	for _, want := range []string{"Help.", "Be quick.", "A7", "Thanks."} {
		if !strings.Contains(heard, want) {
			t.Errorf("the model did not hear %q in %s", want, heard)
		}
	}
}

func TestTenantsHaveTheirOwnKeysAndMonthlyLimits(t *testing.T) {
	t.Parallel()
	options := worker.Options{Credentials: func(_ context.Context, wanted agent.Credential) (string, error) {
		return "key-of-" + wanted.Scope.Tenant, nil
	}}
	options.Config.Models = map[string]worker.Model{"default": {BaseURL: "https://model.invalid", Price: &worker.Price{Input: 1, Output: 1}}}
	options.Config.Tenants = map[string]worker.Tenant{"acme": {MonthlyCostUSD: new(1.0)}}
	env := testsuite.NewEnv(t, testsuite.Script(testsuite.Reply{Text: "Hello.", CostUSD: 2}), options)
	ask := func(tenant string) agent.Result {
		return env.Run(agent.Request{Prompt: "Hi.", Scope: agent.Scope{Tenant: tenant}})
	}
	wantAnswer(t, ask("acme"), "Hello.")
	if result := ask("acme"); result.Outcome != agent.Failed {
		t.Errorf("over its limit, acme got %+v", result)
	}
	wantAnswer(t, ask("globex"), "Hello.")
	env.Skip(32 * day)
	wantAnswer(t, ask("acme"), "Hello.")

	var keys []string
	for _, r := range env.Model.Requests() {
		keys = append(keys, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer key-of-"))
	}
	if !slices.Equal(keys, []string{"acme", "globex", "acme"}) {
		t.Errorf("the keys were %q", keys)
	}
	var listed int
	for _, err := range client.New(env.Temporal, client.WithTenant("globex")).List(t.Context(), client.Filter{}) {
		if err != nil {
			t.Fatal(err)
		}
		listed++
	}
	if listed != 1 {
		t.Errorf("globex sees %d runs", listed)
	}
}

func TestScriptServesEachAPIOfARealConfigurationWithNoKey(t *testing.T) {
	t.Parallel()
	var options worker.Options
	options.Config.Store = "postgres://store.invalid/reckon"
	options.Config.Models = map[string]worker.Model{}
	for _, api := range []string{"chat", "responses", "anthropic", "gemini"} {
		options.Config.Models[api] = worker.Model{API: api, Model: "large", APIKeyEnv: "RECKON_TEST_UNSET"}
	}
	env := testsuite.NewEnv(t, func(r testsuite.ModelRequest) testsuite.Reply { return testsuite.Say(r.API) }, options)
	for api := range options.Config.Models {
		wantAnswer(t, env.Run(agent.Request{Prompt: "Hi.", Model: api}), api)
	}
}

func delegating(r testsuite.ModelRequest) testsuite.Reply {
	if r.Prompt() == "lead" {
		return echo(testsuite.Use("delegate", `{"role": "clerk", "task": "refund A7"}`))(r)
	}
	return echo(refundA7)(r)
}

var lead = agent.Request{Prompt: "lead", Roles: []agent.Role{{Name: "clerk"}}}

func TestChildsApprovalIsDecidedThroughItsParent(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	env := testsuite.NewEnv(t, delegating, withTools(b.refund(needsApproval)))
	run := env.Start(lead)
	child := env.Get(run.Pending().RunID)
	env.Skip(3 * day)
	run.Approve(agent.Approval{Approved: true})
	wantAnswer(t, child.Result(), "refunded 500")
	wantAnswer(t, run.Result(), "refunded 500")
	b.want(t, 500)
}

func TestCancelReachesAChild(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	env := testsuite.NewEnv(t, delegating, withTools(b.refund(needsApproval)))
	run := env.Start(lead)
	child := env.Get(run.Pending().RunID)
	run.Cancel()
	if run.Result().Outcome != agent.Canceled || child.Result().Outcome != agent.Canceled {
		t.Errorf("the parent ended %s, and the child %s", run.Result().Outcome, child.Result().Outcome)
	}
	b.want(t)
}

func TestClientWatchesARunThatWritesInTheWorkspace(t *testing.T) {
	t.Parallel()
	env := testsuite.NewEnv(t, echo(testsuite.Use("write_file", `{"path": "note", "content": "hello"}`)), worker.Options{})
	run, err := env.Client.Start(t.Context(), "note-1", agent.Request{Prompt: "Write.", Workspace: &agent.Workspace{Root: env.Workspace}})
	if err != nil {
		t.Fatal(err)
	}
	var last agent.Event
	for last, err = range run.Watch(t.Context(), "") {
		if err != nil {
			t.Fatal(err)
		}
	}
	if last.Type != agent.EventDone {
		t.Errorf("the watch ended with %+v", last)
	}
	if written, _ := os.ReadFile(filepath.Join(env.Workspace, "note")); string(written) != "hello" {
		t.Errorf("the file has %q", written)
	}
}

func TestMistakesInATestAreNamed(t *testing.T) {
	t.Parallel()
	for want, mistake := range map[string]func(*testsuite.Env){
		`needs_approval`:         func(env *testsuite.Env) { env.Run(request) },
		`one pending question`:   func(env *testsuite.Env) { env.Start(request).Answer(agent.Answer{Text: "yes"}) },
		`not_pending`:            func(env *testsuite.Env) { env.Start(request).Approve(agent.Approval{ID: "other"}) },
		`"refnud" is none`:       func(env *testsuite.Env) { env.CrashAfter("refnud") },
		`no call reached`:        func(env *testsuite.Env) { env.CrashAfter("refund") },
		`skipped backwards`:      func(env *testsuite.Env) { env.Skip(-day) },
		`there is no run "lost"`: func(env *testsuite.Env) { env.Get("lost").Status() },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			wantFailure(t, func(t testing.TB) {
				mistake(testsuite.NewEnv(t, echo(refundA7), withTools(newBank(t).refund(needsApproval))))
			}, want)
		})
	}
}

// The time is that of a user's whole test, from an empty directory to the cleanup.
func BenchmarkApprovalWaitAndCrash(b *testing.B) {
	for b.Loop() {
		f := &innerTest{TB: b}
		bank := newBank(f)
		env := testsuite.NewEnv(f, echo(refundA7, traceA7), withTools(bank.refund(needsApproval, bank.probe()), traceTool()))
		run := env.Start(request)
		env.CrashAfter("refund")
		run.Approve(agent.Approval{Approved: true})
		env.Skip(3 * day)
		run.Complete(agent.Completion{Result: "in Leeds"})
		wantAnswer(b, run.Result(), "in Leeds")
		bank.want(b, 500)
		f.cleanUp()
	}
}
