package policy_test

import (
	"encoding/json"
	"fmt"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/policy"
)

// Permission rules can be tried on commands before a worker is given them.
func ExampleAuthorize() {
	authority := policy.Authority{
		Tools: []string{"run_command"},
		Rules: policy.Rules{Ask: []string{"run_command(git push*)"}, Deny: []string{"run_command(terraform destroy*)"}},
	}
	for _, command := range []string{"make test", "make test && git push", "cd infra; terraform destroy"} {
		arguments := json.RawMessage(fmt.Sprintf(`{"command": %q}`, command))
		judgement := policy.Authorize(authority, policy.Call{Tool: "run_command", Arguments: arguments})
		fmt.Println(judgement.Permit, command)
	}
	// Output:
	// allow make test
	// ask make test && git push
	// deny cd infra; terraform destroy
}

// A misspelled rule guards nothing. A test of the configuration can find it.
func ExampleIdleRules() {
	tools := policy.Toolbox{Schemas: map[string]json.RawMessage{
		"refund": json.RawMessage(`{"properties": {"currency": {"type": "string"}}}`),
	}}
	rules := policy.Rules{Deny: []string{"refund(currency=EUR)", "refund(curency=USD)", "refunds"}}
	for _, idle := range policy.IdleRules(rules, tools) {
		fmt.Println(idle.Rule)
	}
	// Output:
	// refund(curency=USD)
	// refunds
}

// A tool's class alone decides how often Temporal may try it.
func ExampleRetry() {
	for _, class := range []agent.Class{agent.ClassRead, agent.ClassIdempotent, agent.ClassEffect} {
		fmt.Println(class, policy.Retry(class).MaximumAttempts)
	}
	// Output:
	// read 3
	// idempotent 3
	// effect 1
}

// A form for reconciling can show what a worker would refuse before it sends the decision.
func ExampleMayReconcile() {
	pending := agent.Pending{Kind: agent.PendingEffect, Tool: "refund", Digest: "3f9a1c0e"}
	decision := agent.Reconciliation{Digest: pending.Digest, Verdict: agent.VerdictApplied, Evidence: "it is in the ledger"}
	fmt.Println(policy.MayReconcile(pending, decision))

	decision.EffectsStopped = true
	fmt.Println(policy.MayReconcile(pending, decision) == nil)
	// Output:
	// malformed: applied needs effects_stopped: make sure first that nothing of the action is still under way
	// true
}

// A status has what a run has spent, so a page can show what is left of its budget.
func ExampleLimits() {
	limits, timeout := policy.Limits(agent.Budget{MaxTurns: new(20), MaxCostUSD: new(2.0)})
	status := agent.Status{Turn: 8, Usage: agent.Usage{Tokens: agent.Tokens{CostUSD: 0.75}}}

	left := limits.Less(policy.Spent(status.Usage, status.Turn))
	fmt.Printf("%d turns and $%.2f are left; the timeout is %v\n", left.Turns, left.Cost.Dollars(), timeout)
	// Output: 12 turns and $1.25 are left; the timeout is 1h0m0s
}
