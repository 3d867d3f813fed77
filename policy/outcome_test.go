package policy

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.temporal.io/sdk/temporal"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// anyResult includes contradictory results, and values that no release has defined.
func anyResult(t *rapid.T) agent.Result {
	r := agent.Result{
		Outcome:     rapid.SampledFrom([]agent.Outcome{"", agent.Succeeded, agent.Failed, agent.Canceled, agent.Unknown, "new"}).Draw(t, "outcome"),
		SideEffects: rapid.SampledFrom([]agent.SideEffects{"", agent.EffectsNone, agent.EffectsPossible, "None"}).Draw(t, "side effects"),
		Retryable:   rapid.Bool().Draw(t, "retryable"),
		Unresolved:  make([]agent.Pending, rapid.IntRange(0, 1).Draw(t, "unresolved")),
	}
	codes := []agent.Code{"", agent.CodeCanceled, agent.CodeTerminated, agent.CodeEffectUnknown, agent.CodeModelUnavailable, agent.CodeSessionBusy, agent.CodeModelAuth, "new"}
	if code := rapid.SampledFrom(codes).Draw(t, "code"); code != "" {
		r.Error = agent.Errorf(code, "because")
	}
	return r
}

// retriedByTemporal is the server's rule for an error under a policy.
func retriedByTemporal(err error, policy *temporal.RetryPolicy) bool {
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	return ok && !failure.NonRetryable() && policy.MaximumAttempts != 1 && !slices.Contains(policy.NonRetryableErrorTypes, failure.Type())
}

func TestNothingMakesACanceledOrUnknownRunRetryable(t *testing.T) {
	forEver := &temporal.RetryPolicy{}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			given := anyResult(t)
			judged := Judge(given)
			for _, r := range []agent.Result{given, judged} {
				if retriedByTemporal(Failure(r), forEver) && (r.Outcome != agent.Failed || r.SideEffects != agent.EffectsNone || !r.Retryable) {
					t.Fatalf("Temporal would retry the workflow of %+v", r)
				}
			}
			inDoubt := judged.Outcome == agent.Canceled || judged.Outcome == agent.Unknown
			switch {
			case inDoubt && (judged.Retryable || judged.SideEffects != agent.EffectsPossible):
				t.Fatalf("%+v is judged %+v", given, judged)
			case len(given.Unresolved) > 0 && !inDoubt:
				t.Fatalf("a run with an open effect is judged %s", judged.Outcome)
			case judged.SideEffects == agent.EffectsNone && given.SideEffects != agent.EffectsNone:
				t.Fatalf("side effects %q are read as none", given.SideEffects)
			case judged.Retryable != retriedByTemporal(Failure(judged), forEver):
				t.Fatalf("the result and the workflow's error disagree on retrying %+v", judged)
			}
		}
	})
}

func TestNoClassRetriesACanceledOrUnknownActivity(t *testing.T) {
	for _, class := range []agent.Class{"", agent.ClassRead, agent.ClassIdempotent, agent.ClassEffect, "new"} {
		for _, kind := range []string{wire.ErrorCanceled, wire.ErrorUnknown, "Transient"} {
			want := kind == "Transient" && (class == agent.ClassRead || class == agent.ClassIdempotent)
			if got := retriedByTemporal(temporal.NewApplicationError("lost", kind), Retry(class)); got != want {
				t.Errorf("class %q, error %s: retried is %v", class, kind, got)
			}
		}
		if Retry(class).MaximumAttempts == 0 {
			t.Errorf("class %q is retried without bound", class)
		}
	}
}

func TestWorkflowErrorCarriesTheResultAndNoCause(t *testing.T) {
	for code, kind := range map[agent.Code]string{agent.CodeModelUnavailable: wire.ErrorFailed, agent.CodeEffectUnknown: wire.ErrorUnknown} {
		want := Judge(agent.Result{RunID: "r", SideEffects: agent.EffectsNone, Error: agent.Errorf(code, "because")})
		failure, _ := errors.AsType[*temporal.ApplicationError](Failure(want))
		var got agent.Result
		if err := failure.Details(&got); err != nil || failure.Type() != kind || failure.Unwrap() != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: got %v with %+v (%v)", code, failure, got, err)
		}
		if want.Retryable != (kind == wire.ErrorFailed) {
			t.Errorf("%s: retryable is %v", code, want.Retryable)
		}
	}
	if err := Failure(Judge(agent.Result{Error: agent.Errorf(agent.CodeCanceled, "by a user")})); !temporal.IsCanceledError(err) {
		t.Errorf("a canceled run closes with %v", err)
	}
}

func TestBatchesKeepTheOrderAndEffectsAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var calls []wire.Call
		for i, class := range rapid.SliceOf(rapid.SampledFrom([]agent.Class{agent.ClassRead, agent.ClassRead, agent.ClassIdempotent, agent.ClassEffect, ""})).Draw(t, "classes") {
			calls = append(calls, wire.Call{Kind: wire.KindTool, Index: i, Class: class})
		}
		batches := Batches(calls)
		if !slices.Equal(slices.Concat(batches...), calls) {
			t.Fatalf("%v became %v", calls, batches)
		}
		for _, batch := range batches {
			if len(batch) > 1 && slices.ContainsFunc(batch, func(c wire.Call) bool { return c.Class != agent.ClassRead }) {
				t.Fatalf("an effect runs beside other calls: %v", batch)
			}
		}
	})
}
