package team_test

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
)

// The tools of a random tree. Only "look" changes nothing.
var treeTools = []string{"look", "post", "send", "wipe"}

func some(t *rapid.T, label string, from []string) []string {
	return slices.DeleteFunc(slices.Clone(from), func(string) bool { return rapid.IntRange(0, 4).Draw(t, label) == 3 })
}

var roots = rapid.Custom(func(t *rapid.T) agent.Request {
	r := agent.Request{Prompt: "lead", Budget: agent.Budget{
		MaxTurns: new(rapid.IntRange(10, 24).Draw(t, "turns")), MaxToolCalls: new(rapid.IntRange(20, 50).Draw(t, "calls")),
		MaxPromptTokens: new(1000 * rapid.IntRange(6, 30).Draw(t, "tokens")),
	}}
	r.Tools.Only = append(some(t, "only", treeTools), "delegate")
	r.Tools.Deny = slices.DeleteFunc(slices.Clone(treeTools), func(string) bool { return rapid.IntRange(0, 4).Draw(t, "deny") != 3 })
	r.Tools.Plan = rapid.IntRange(0, 3).Draw(t, "plan") == 2
	for _, name := range []string{"p", "q", "r"} {
		role := agent.Role{Name: name}
		if rapid.Bool().Draw(t, "listed") {
			role.Tools = some(t, "tools", r.Tools.Only)
		}
		if rapid.Bool().Draw(t, "greedy") {
			role.MaxTurns = new(1000)
			role.MaxToolCalls = new(1000)
			role.MaxTotalTokens = new(10_000_000)
		}
		r.Roles = append(r.Roles, role)
	}
	return r
})

// entitled says, by its own reckoning, whether an agent may use a tool. An agent's prompt is its
// lineage: "lead/p1/q2" is in role q, and its parent in role p.
func entitled(root agent.Request, lineage, tool string) bool {
	for _, role := range root.Roles {
		if strings.Contains(lineage, "/"+role.Name) && role.Tools != nil && !slices.Contains(role.Tools, tool) {
			return false
		}
	}
	return slices.Contains(root.Tools.Only, tool) && !slices.Contains(root.Tools.Deny, tool) && (!root.Tools.Plan || tool == "look")
}

// insatiable never stops of its own accord. It delegates, and tries tools whether or not it has them.
func insatiable(seed int, r request) reply {
	hash := fnv.New64()
	_, _ = fmt.Fprint(hash, r.Prompt(), r.Turn())
	dice := rand.New(rand.NewPCG(uint64(seed), hash.Sum64()))
	next := use(treeTools[dice.IntN(len(treeTools))], posting{fmt.Sprint(r.Prompt(), " ", r.Turn())})
	if r.Turn() == 0 || dice.IntN(2) == 0 {
		role := string("pqr"[dice.IntN(3)])
		next = next.And("delegate", args{"role": role, "task": fmt.Sprintf("%s/%s%d", r.Prompt(), role, r.Turn()), "background": dice.IntN(3) == 0})
	}
	return next
}

func TestNoTreeExceedsItsRootsAuthorityOrBudget(t *testing.T) {
	t.Parallel()
	var byDescendants atomic.Int32
	t.Cleanup(func() {
		if byDescendants.Load() == 0 {
			t.Error("no child used a tool, so the trees show nothing")
		}
	})
	for seed := range 8 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			root := roots.Example(seed)
			var tools []agent.Tool
			for _, name := range treeTools {
				tools = append(tools, agent.NewTool(name, "", func(_ context.Context, _ agent.Call, in posting) (string, error) {
					if !entitled(root, in.Entry, name) {
						t.Errorf("%s used %s under %+v", in.Entry, name, root)
					} else if strings.Contains(in.Entry, "/") {
						byDescendants.Add(1)
					}
					return "ok", nil
				}))
			}
			tools[0].Class = agent.ClassRead
			w := coretest.NewWorker(t, func(r request) reply { return insatiable(seed, r) }, engine.Options{Tools: tools})
			result := w.Run(root, agent.Failed)

			served := w.Model.Requests()
			tokens := 0
			last := map[string]int{}
			for _, r := range served {
				tokens += r.Tokens
				last[r.Prompt()] = r.Tokens
			}
			for _, overshoot := range last {
				tokens -= overshoot
			}
			// A call that was cut off by a cancel is no turn.
			used := result.Usage
			budget := root.Budget
			if result.Error.Code != agent.CodeBudgetExceeded || len(served)-used.UnknownCalls > *budget.MaxTurns ||
				used.ModelCalls+used.UnknownCalls < len(served) || used.ToolCalls > *budget.MaxToolCalls || tokens > *budget.MaxPromptTokens {
				t.Errorf("with %d turns, %d calls and %d tokens, %d agents made %d requests of %d tokens before their last; the result is %v, %+v",
					*budget.MaxTurns, *budget.MaxToolCalls, *budget.MaxPromptTokens, len(last), len(served), tokens, result.Error, used)
			}
			t.Logf("%d agents, %d requests: %v", len(last), len(served), result.Error)
		})
	}
}
