package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
)

// A tool is a typed function. Its Run field takes what a model would send, which is also how to
// test it without a worker.
func ExampleNewTool() {
	type input struct {
		Order string `json:"order" jsonschema:"the order's id"`
		Cents int    `json:"cents"`
	}
	type output struct {
		Refund string `json:"refund"`
	}
	tool := agent.NewTool("refund", "Refund an order.", func(_ context.Context, call agent.Call, in input) (output, error) {
		// call.Key is the same on every attempt: give it to the bank as an idempotency key.
		return output{Refund: in.Order + "-" + call.Key}, nil
	})

	told, err := tool.Run(context.Background(), agent.Call{Key: "k1"}, []byte(`{"order": "A7", "cents": 500}`))
	fmt.Println(tool.Class, told, err)
	// Output: effect {"refund":"A7-k1"} <nil>
}

// An error leaves the outcome unknown, and the run waiting for a person, unless it says what it knows.
func ExampleNewTool_errors() {
	type input struct {
		To string `json:"to"`
	}
	send := agent.NewTool("send_mail", "Send a mail.", func(_ context.Context, _ agent.Call, in input) (string, error) {
		if !strings.Contains(in.To, "@") {
			return "", fmt.Errorf("%w: %q is no address", agent.ErrRejected, in.To)
		}
		return "", errors.New("the connection broke") // the mail may be on its way
	})

	for _, arguments := range []string{`{"to": "ada"}`, `{"to": "ada@example.com"}`} {
		_, err := send.Run(context.Background(), agent.Call{}, []byte(arguments))
		fmt.Println(errors.Is(err, agent.ErrRejected), err)
	}
	// Output:
	// true rejected, nothing happened: "ada" is no address
	// false the connection broke
}

// Only large refunds wait for a person.
func ExampleWithApproval() {
	type input struct {
		Cents int `json:"cents"`
	}
	pay := func(_ context.Context, call agent.Call, _ input) (string, error) {
		return "paid, approved by " + call.ApprovedBy, nil
	}
	isLarge := func(call agent.Call, in input) (summary string, ask bool) {
		return fmt.Sprintf("refund %d cents to %s", in.Cents, call.Metadata["customer"]), in.Cents > 100_00
	}
	tool := agent.NewTool("refund", "Refund the customer.", pay, agent.WithApproval(isLarge))

	call := agent.Call{Metadata: map[string]string{"customer": "cus_81"}}
	fmt.Println(tool.Approval(call, []byte(`{"cents": 500}`)))
	fmt.Println(tool.Approval(call, []byte(`{"cents": 25000}`)))
	// Output:
	// refund 500 cents to cus_81 false
	// refund 25000 cents to cus_81 true
}

// After a crash the worker asks the probe, and needs no person if it finds the payment.
func ExampleWithProbe() {
	type input struct {
		Cents int `json:"cents"`
	}
	ledger := map[string]int{} // the bank's payments, by key
	pay := func(_ context.Context, call agent.Call, in input) (string, error) {
		ledger[call.Key] = in.Cents
		return "", errors.New("the bank's answer was lost")
	}
	find := func(_ context.Context, call agent.Call, _ input) (string, agent.Proof, error) {
		if cents, paid := ledger[call.Key]; paid {
			return fmt.Sprintf("paid %d cents", cents), agent.ProofApplied, nil
		}
		// A missing payment proves nothing while its request may still be on its way.
		return "", agent.ProofNone, nil
	}
	tool := agent.NewTool("refund", "Refund the customer.", pay, agent.WithProbe(find))

	call := agent.Call{Key: "k1"}
	arguments := []byte(`{"cents": 500}`)
	_, err := tool.Run(context.Background(), call, arguments)
	fmt.Println(err)
	told, proof, err := tool.Probe(context.Background(), call, arguments)
	fmt.Println(told, proof == agent.ProofApplied, err)
	// Output:
	// the bank's answer was lost
	// paid 500 cents true <nil>
}

// A service can check a request that comes from outside before it starts a run.
func ExampleParseRequest() {
	_, err := agent.ParseRequest([]byte(`{"prompt": "Write the report.", "targets": ["report.md"]}`))
	if refusal, ok := errors.AsType[*agent.Error](err); ok {
		fmt.Println(refusal.Code)
		fmt.Println(refusal.Reason)
	}
	// Output:
	// invalid_request
	// targets and checks need a workspace
}

// A request's JSON is the workflow's input, so a caller in another language sends the same.
func ExampleRequest() {
	request := agent.Request{
		Prompt:    "Fix the failing test.",
		Workspace: &agent.Workspace{Root: "/srv/shop"},
		Checks:    []agent.Check{{Name: "test", Command: "make test"}},
		Budget:    agent.Budget{MaxCostUSD: new(2.5), Timeout: new(agent.Duration(10 * time.Minute))},
	}
	encoded, err := json.MarshalIndent(request, "", "  ")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(encoded))
	// Output:
	// {
	//   "prompt": "Fix the failing test.",
	//   "workspace": {
	//     "root": "/srv/shop"
	//   },
	//   "checks": [
	//     {
	//       "name": "test",
	//       "command": "make test"
	//     }
	//   ],
	//   "budget": {
	//     "max_cost_usd": 2.5,
	//     "timeout": "10m0s"
	//   }
	// }
}

// A hook, given to a worker in its Options.Hooks, keeps one tenant's runs from running commands.
func ExampleHook() {
	hook := agent.Hook{
		Event:    agent.HookPreToolUse,
		Matcher:  "run_command|run_python",
		ReadOnly: true,
		Run: func(_ context.Context, in agent.HookInput) (agent.HookOutput, error) {
			if in.Scope.Tenant == "trial" {
				return agent.HookOutput{Permission: agent.HookDeny, Reason: "a trial cannot use " + in.Tool}, nil
			}
			return agent.HookOutput{}, nil
		},
	}

	out, err := hook.Run(context.Background(), agent.HookInput{Tool: "run_command", Scope: agent.Scope{Tenant: "trial"}})
	fmt.Println(out.Permission, out.Reason, err)
	// Output: deny a trial cannot use run_command <nil>
}
