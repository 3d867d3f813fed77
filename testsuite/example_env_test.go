package testsuite_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/worker"
)

// A refund waits three days for its approval.
func ExampleNewEnv() {
	t := newExampleTest() // in a test, its *testing.T
	defer t.cleanUp()
	type order struct {
		ID string `json:"id"`
	}
	refund := agent.NewTool("refund", "Refund an order.", func(_ context.Context, call agent.Call, in order) (string, error) {
		fmt.Println("refunding", in.ID, "as approved by", call.ApprovedBy)
		return "refunded", nil
	}, agent.WithApproval(func(_ agent.Call, in order) (string, bool) { return "refund " + in.ID, true }))
	env := testsuite.NewEnv(t, testsuite.Script(
		testsuite.Use("refund", order{ID: "A7"}),
		testsuite.Say("It is on its way."),
	), worker.Options{Tools: []agent.Tool{refund}})

	run := env.Start(agent.Request{Prompt: "Refund order A7."})
	env.Skip(72 * time.Hour)
	fmt.Println(run.Status().State, run.Pending().Arguments)
	run.Approve(agent.Approval{Approved: true, By: "ann"})
	fmt.Println(run.Result().Text)
	// Output:
	// needs_approval {"id":"A7"}
	// refunding A7 as approved by ann
	// It is on its way.
}

// The worker dies after it has paid. With no probe to ask, the run waits for a person.
func ExampleEnv_CrashAfter() {
	t := newExampleTest() // in a test, its *testing.T
	defer t.cleanUp()
	var payments int
	pay := agent.NewTool("pay", "Pay the invoice.", func(context.Context, agent.Call, struct{}) (string, error) {
		payments++
		return "paid", nil
	})
	script := testsuite.Script(testsuite.Use("pay", nil), testsuite.Say("Paid."))
	env := testsuite.NewEnv(t, script, worker.Options{Tools: []agent.Tool{pay}})

	env.CrashAfter("pay")
	run := env.Start(agent.Request{Prompt: "Pay the invoice."})
	fmt.Println(run.Status().State)
	run.Reconcile(agent.Reconciliation{Verdict: agent.VerdictApplied, Evidence: "the bank's statement", EffectsStopped: true})
	fmt.Println(run.Result().Outcome, "with", payments, "payment")
	// Output:
	// needs_reconciliation
	// succeeded with 1 payment
}

// The file is from `reckon transcript ticket-81 --json`. Another result from the tool would fail the test.
func ExamplePlay() {
	t := newExampleTest() // in a test, its *testing.T
	defer t.cleanUp()
	type refundArgs struct {
		Order string `json:"order"`
		Cents int    `json:"cents"`
	}
	refund := agent.NewTool("refund", "Refund an order.", func(_ context.Context, _ agent.Call, in refundArgs) (string, error) {
		return fmt.Sprint("refunded ", in.Cents), nil
	})
	recording := testsuite.ReadRecording(t, "testdata/refund.jsonl")
	env := testsuite.Play(t, recording, worker.Options{Tools: []agent.Tool{refund}})

	fmt.Println(env.Run(agent.Request{Prompt: recording.Prompts()[0]}).Text)
	// Output: I have refunded $5.
}

// exampleTest stands in for the *testing.T that an example lacks.
type exampleTest struct {
	testing.TB
	inner *innerTest
}

func newExampleTest() *innerTest {
	t := new(innerTest)
	t.TB = exampleTest{inner: t}
	return t
}

func (exampleTest) Helper()                                {}
func (exampleTest) Failed() bool                           { return false }
func (exampleTest) Skipped() bool                          { return false }
func (exampleTest) Context() context.Context               { return context.Background() }
func (exampleTest) Error(arguments ...any)                 { fmt.Println(arguments...) }
func (exampleTest) Errorf(format string, arguments ...any) { fmt.Printf(format, arguments...) }
func (exampleTest) Fatal(arguments ...any)                 { panic(fmt.Sprint(arguments...)) }
func (exampleTest) Fatalf(format string, arguments ...any) { panic(fmt.Sprintf(format, arguments...)) }

func (e exampleTest) TempDir() string {
	dir, err := os.MkdirTemp("", "example-")
	if err != nil {
		panic(err)
	}
	e.inner.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
