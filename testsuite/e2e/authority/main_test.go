// Package authority_test checks, on real runs, what a model may do and what only a person decides.
package authority_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// secret is in the environment of every worker here, under the name secretEnv.
const secretEnv, secret = "RECKON_TEST_SECRET", "sk-test-0123456789abcdef"

func TestMain(m *testing.M) {
	_ = os.Setenv(secretEnv, secret)
	rig.Main(m, nil)
}

var done = testsuite.Say("done")

// scripted starts a worker whose model gives the replies, and then says "done" for ever.
func scripted(t *testing.T, options worker.Options, replies ...testsuite.Reply) *testsuite.Harness {
	t.Helper()
	return rig.InProcess(t, thenDone(replies...), options)
}

func thenDone(replies ...testsuite.Reply) func(testsuite.ModelRequest) testsuite.Reply {
	return func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		return done
	}
}

type object = map[string]any

func shell(commands ...string) (reply testsuite.Reply) {
	for _, command := range commands {
		reply = reply.And("run_command", object{"command": command})
	}
	return reply
}

func write(path string) object { return object{"path": path, "content": "written\n"} }

var plain = agent.Request{Prompt: "work"}

func in(root string) agent.Request {
	return agent.Request{Prompt: "work", Workspace: &agent.Workspace{Root: root}}
}

func lastRequest(m *testsuite.Model) testsuite.ModelRequest {
	requests := m.Requests()
	return requests[len(requests)-1]
}

// told checks that the model's last request has one tool result for each want, containing it.
func told(t *testing.T, m *testsuite.Model, want ...string) (results []string) {
	t.Helper()
	for _, message := range lastRequest(m).Messages {
		if message.Role == "tool" {
			results = append(results, message.Text)
		}
	}
	if len(results) != len(want) {
		t.Fatalf("the model has %d results, want %d: %q", len(results), len(want), results)
	}
	for i, result := range results {
		contains(t, fmt.Sprint("result ", i), result, want[i])
	}
	return results
}

func contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got := rig.ReadFile(t, path); got != want {
		t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func refused(t *testing.T, err error, want agent.Code) {
	t.Helper()
	if refusal, ok := errors.AsType[*agent.Error](err); !ok || refusal == nil || refusal.Code != want {
		t.Fatalf("got %v, want the refusal %s", err, want)
	}
}

// asked waits for the one approval or question of a run, and parked for its one unknown outcome.
func asked(t *testing.T, run *client.Run) agent.Pending {
	t.Helper()
	return rig.State(t, run, agent.StateNeedsApproval).Pending[0]
}

func parked(t *testing.T, run *client.Run) agent.Pending {
	t.Helper()
	return rig.State(t, run, agent.StateNeedsReconciliation).Pending[0]
}

func approve(t *testing.T, run *client.Run, grant agent.Grant) agent.Pending {
	t.Helper()
	p := asked(t, run)
	expect.NoError(t, run.Approve(t.Context(), agent.Approval{ID: p.ID, Digest: p.Digest, Approved: true, By: "approver", Grant: grant}))
	return p
}

func deny(t *testing.T, run *client.Run, message string) agent.Pending {
	t.Helper()
	p := asked(t, run)
	expect.NoError(t, run.Approve(t.Context(), agent.Approval{ID: p.ID, Message: message}))
	return p
}

func verdict(p agent.Pending, v agent.Verdict) agent.Reconciliation {
	return agent.Reconciliation{ID: p.ID, Digest: p.Digest, Verdict: v, Evidence: "checked the ledger", EffectsStopped: true, By: "operator"}
}

// events returns an ended run's events of the given types, or all of them.
func events(t *testing.T, run *client.Run, types ...agent.EventType) (found []agent.Event) {
	t.Helper()
	for event, err := range run.Watch(t.Context(), "") {
		if expect.NoError(t, err); types == nil || slices.Contains(types, event.Type) {
			found = append(found, event)
		}
	}
	return found
}

// list is what a test's tools, hooks or servers have seen.
type list[T any] struct {
	mutex sync.Mutex
	items []T
}

func (l *list[T]) add(item T) int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.items = append(l.items, item)
	return len(l.items)
}

func (l *list[T]) all() []T {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Clone(l.items)
}

func (l *list[T]) has(t *testing.T, n int) []T {
	t.Helper()
	items := l.all()
	if len(items) != n {
		t.Fatalf("it happened %d times, want %d: %+v", len(items), n, items)
	}
	return items
}

type payment struct {
	Dollars int    `json:"dollars"`
	Note    string `json:"note,omitempty"`
}

func pay(dollars int) testsuite.Reply { return testsuite.Use("pay", payment{Dollars: dollars}) }

// payer returns the host tool "pay", which notes each call and then returns what outcome does.
func payer(outcome func() error, options ...agent.ToolOption) ([]agent.Tool, *list[agent.Call]) {
	calls := new(list[agent.Call])
	return []agent.Tool{agent.NewTool("pay", "Pay.", func(_ context.Context, call agent.Call, in payment) (string, error) {
		calls.add(call)
		return fmt.Sprintf("paid $%d", in.Dollars), outcome()
	}, options...)}, calls
}

func succeeds() error { return nil }
func unclear() error  { return errors.New("the connection was reset") }

func asking(rules ...string) agent.Request {
	return agent.Request{Prompt: "work", Tools: agent.ToolSet{Ask: rules}}
}
