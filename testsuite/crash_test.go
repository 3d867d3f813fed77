package testsuite_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
)

func TestCrashIsSettledByTheToolsProbeOrClass(t *testing.T) {
	t.Parallel()
	before := (*testsuite.Env).CrashBefore
	after := (*testsuite.Env).CrashAfter
	for name, c := range map[string]struct {
		crash func(*testsuite.Env, string)
		class agent.Class
		told  string
		cents []int
	}{
		"before an effect":          {before, agent.ClassEffect, "refunded 500", []int{500}},
		"after an effect":           {after, agent.ClassEffect, "found at the bank", []int{500}},
		"before an idempotent call": {before, agent.ClassIdempotent, "refunded 500", []int{500}},
		"after an idempotent call":  {after, agent.ClassIdempotent, "refunded 500", []int{500, 500}},
		"after a read":              {after, agent.ClassRead, "refunded 500", []int{500, 500}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBank(t)
			tool := b.refund(agent.WithClass(c.class))
			if c.class == agent.ClassEffect {
				tool = b.refund(b.probe())
			}
			env := testsuite.NewEnv(t, echo(refundA7), withTools(tool))
			c.crash(env, "refund")
			wantAnswer(t, env.Run(request), c.told)
			b.want(t, c.cents...)
			if len(slices.Compact(b.keys)) != 1 {
				t.Errorf("the keys were %q", b.keys)
			}
		})
	}
}

func TestCrashWithNoProbeWaitsForAPerson(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	env := testsuite.NewEnv(t, echo(refundA7), withTools(b.refund()))
	env.CrashAfter("refund")
	run := env.Start(request)
	if reason := run.Pending().Reason; !strings.Contains(reason, "its worker stopped before recording a result") {
		t.Errorf("the reason is %q", reason)
	}
	env.Crash()
	env.Skip(3 * day)
	wantState(t, run, agent.StateNeedsReconciliation)
	run.Reconcile(agent.Reconciliation{Verdict: agent.VerdictApplied, Evidence: "the statement", EffectsStopped: true})
	wantAnswer(t, run.Result(), "confirmed that it took effect")
	b.want(t, 500)
}

func TestOutcomeThatAnEndedRunLeftOpenCanBeReconciled(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	env := testsuite.NewEnv(t, echo(refundA7), withTools(b.refund()))
	env.CrashBefore("refund")
	scope := agent.Scope{Session: "s"}
	run := env.Start(agent.Request{Prompt: "Refund.", Scope: scope, OnUnknown: agent.Stop})
	if outcome := run.Result().Outcome; outcome != agent.Unknown {
		t.Fatalf("the run ended %s", outcome)
	}
	next := env.Start(agent.Request{Prompt: "Well?", Scope: scope})
	wantState(t, next, agent.StateNeedsReconciliation)
	run.Reconcile(agent.Reconciliation{Verdict: agent.VerdictNotApplied, Evidence: "the statement", EffectsStopped: true})
	wantAnswer(t, next.Result(), "told")
	b.want(t)
}

func TestCrashLosesTheResultOfEveryCallUnderWay(t *testing.T) {
	t.Parallel()
	begun := make(chan struct{})
	slow := agent.NewTool("refund", "Refund.", func(ctx context.Context, _ agent.Call, _ refundArgs) (string, error) {
		begun <- struct{}{}
		<-ctx.Done()
		return "too late", nil
	})
	env := testsuite.NewEnv(t, echo(refundA7), withTools(slow))
	ids := []string{"one", "two"}
	for _, id := range ids {
		if _, err := env.Client.Start(t.Context(), id, request); err != nil {
			t.Fatal(err)
		}
		<-begun
	}
	env.Crash()
	for _, id := range ids {
		wantState(t, env.Get(id), agent.StateNeedsReconciliation)
	}
}

func TestCrashesInARowStillRefundOnce(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	env := testsuite.NewEnv(t, delegating, withTools(b.refund(needsApproval, b.probe())))
	run := env.Start(lead)
	env.Crash()
	env.CrashBefore("refund")
	env.CrashAfter("refund")
	run.Approve(agent.Approval{Approved: true})
	wantAnswer(t, run.Result(), "found at the bank")
	b.want(t, 500)
}
