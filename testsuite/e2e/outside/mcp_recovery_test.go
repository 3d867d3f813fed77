//go:build linux

package outside

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// bank is an MCP server that outlives its workers.
type bank struct {
	// deduplicates makes it pay once for each request id. Otherwise it only records the id.
	deduplicates bool
	// before and after run around a payment.
	before, after func()

	mu       sync.Mutex
	paid     map[string]int    // by payee
	statuses map[string]string // by request id
	serving  map[string]bool   // by payee
	// living is the senderHeader of the one worker whose calls are paid.
	living string
}

// senderHeader tells workers apart, since a call can reach the bank after its sender has died.
const senderHeader = "Sender"

type order struct {
	To        string `json:"to"`
	RequestID string `json:"request_id,omitempty"`
}

type lookup struct {
	RequestID string `json:"request_id"`
}

type standing struct {
	Status string `json:"status"`
}

func (b *bank) locked(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *bank) pay(_ context.Context, request *sdk.CallToolRequest, in order) (*sdk.CallToolResult, standing, error) {
	b.locked(func() { b.serving[in.To] = true })
	defer b.locked(func() { delete(b.serving, in.To) })
	b.before()
	var dropped bool
	b.locked(func() {
		if dropped = request.Extra.Header.Get(senderHeader) != b.living; dropped {
			return
		}
		if !b.deduplicates || b.statuses[in.RequestID] == "" {
			b.paid[in.To]++
		}
		b.statuses[in.RequestID] = "paid"
	})
	if dropped {
		return nil, standing{}, context.Canceled
	}
	b.after()
	return nil, standing{Status: "paid"}, nil
}

func (b *bank) find(_ context.Context, _ *sdk.CallToolRequest, in lookup) (*sdk.CallToolResult, standing, error) {
	found := standing{Status: "unknown"}
	b.locked(func() {
		if status, known := b.statuses[in.RequestID]; known {
			found.Status = status
		}
	})
	return nil, found, nil
}

func (b *bank) payments(to string) (n int) {
	b.locked(func() { n = b.paid[to] })
	return n
}

const findsByKey = `"idempotency_args": {"pay": "request_id"}, "classes": {"pay": "effect", "find": "read"},
	"probes": {"pay": {"tool": "find", "arguments": {"request_id": "$key"}, "applied": {"status": "paid"}`

var recoveries = map[string]string{
	"nothing":     `{}`,
	"key":         `{"idempotency_args": {"pay": "request_id"}}`,
	"probe":       `{` + findsByKey + `}}}`,
	"final probe": `{` + findsByKey + `, "never_applied": {"status": "unknown"}}}}`,
}

// newBank returns a bank, and a fleet that uses it with one of the recoveries.
func newBank(t *testing.T, recovery string, respond script) (*bank, *rig.Fleet) {
	pass := func() {}
	b := &bank{
		deduplicates: recovery == "key", before: pass, after: pass,
		paid: map[string]int{}, statuses: map[string]string{}, serving: map[string]bool{},
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "bank"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "pay"}, b.pay)
	sdk.AddTool(server, &sdk.Tool{Name: "find"}, b.find)
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(web.Close)

	entry := worker.MCPServer{URL: web.URL}
	expect.NoError(t, json.Unmarshal([]byte(recoveries[recovery]), &entry))
	f := rig.NewFleet(t, rig.Shared(t), respond)
	f.Config.MCPServers = map[string]worker.MCPServer{"bank": entry}
	return b, f
}

var payAnn = thenReport(testsuite.Use("mcp__bank__pay", order{To: "ann"}))

func TestWorkerKilledInAnMCPCallPaysOnce(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		recovery, crashpoint string
		parks, quick         bool
	}{
		{recovery: "nothing", crashpoint: "after-claim", parks: true},
		{recovery: "nothing", crashpoint: "after-act", parks: true},
		{recovery: "key", crashpoint: "after-claim"},
		{recovery: "key", crashpoint: "after-act", quick: true},
		{recovery: "probe", crashpoint: "after-claim", parks: true},
		{recovery: "probe", crashpoint: "after-act", quick: true},
		{recovery: "final probe", crashpoint: "after-claim", quick: true},
		{recovery: "final probe", crashpoint: "after-act"},
	} {
		t.Run(tc.recovery+" "+tc.crashpoint, func(t *testing.T) {
			if !tc.quick {
				rig.Long(t)
			}
			t.Parallel()
			b, f := newBank(t, tc.recovery, payAnn)
			reached := f.Arm(tc.crashpoint)
			victim := f.Worker()
			run := f.Start(work)
			reached()
			victim.Kill()
			before := b.payments("ann")
			f.Worker()

			want := 1
			if tc.parks {
				pending(t, run, agent.PendingEffect)
				want = before
			} else {
				rig.Result(t, run, agent.Succeeded)
			}
			if got := b.payments("ann"); got != want {
				t.Errorf("the bank paid %d times, want %d", got, want)
			}
		})
	}
}

func TestProbeThatDoesNotShowAPaymentYetRepeatsNothing(t *testing.T) {
	t.Parallel()
	b, f := newBank(t, "probe", payAnn)
	arrived, goOn := make(chan struct{}, 8), make(chan struct{})
	release := sync.OnceFunc(func() { close(goOn) })
	defer release()
	b.before = func() {
		arrived <- struct{}{}
		<-goOn
	}
	victim := f.Worker()
	run := f.Start(work)
	rig.Eventually(t, "the bank has the call", func() bool { return len(arrived) > 0 })
	victim.Kill()
	f.Worker()

	expect.Contains(t, pending(t, run, agent.PendingEffect).LastOutput, `"unknown"`)
	release()
	rig.Eventually(t, "the bank has paid", func() bool { return b.payments("ann") > 0 })
	if len(arrived) != 1 {
		t.Errorf("the bank got %d calls", len(arrived))
	}
}

// With -v this prints the shares that docs/mcp.md gives.
func TestRandomKillsInMCPCallsPayOnce(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	for recovery := range recoveries {
		t.Run(recovery, func(t *testing.T) {
			t.Parallel()
			interrupted, parked := killDuringPayments(t, recovery)
			t.Logf("%d of %d interrupted calls settled by themselves", interrupted-parked, interrupted)
			if parked > 0 && (recovery == "key" || recovery == "final probe") {
				t.Errorf("%d calls needed a person", parked)
			}
		})
	}
}

// killDuringPayments kills a worker in each of several waves of runs. The bank pays half way
// through a call, and drops the unpaid calls of a worker that has died, as a stdio server would.
func killDuringPayments(t *testing.T, recovery string) (interrupted, parked int) {
	const waves, width, halfCall = 6, 10, 2 * time.Second
	b, f := newBank(t, recovery, func(r testsuite.ModelRequest) testsuite.Reply {
		return thenReport(testsuite.Use("mcp__bank__pay", order{To: r.Prompt()}))(r)
	})
	b.before = func() { time.Sleep(rand.N(halfCall)) }
	b.after = b.before

	victim := f.Worker()
	hit := map[string]bool{}
	for wave := range waves {
		runs := map[string]*client.Run{}
		for i := range width {
			payee := fmt.Sprint("payee-", wave, "-", i)
			runs[payee] = f.Start(agent.Request{Prompt: payee})
		}
		rig.Eventually(t, "the bank has a call", func() (busy bool) {
			b.locked(func() { busy = len(b.serving) > 0 })
			return busy
		})
		time.Sleep(halfCall/4 + rand.N(halfCall))
		next := fmt.Sprint("worker-", wave+1)
		b.locked(func() {
			victim.Kill()
			b.living = next
			maps.Copy(hit, b.serving)
		})
		entry := f.Config.MCPServers["bank"]
		entry.Headers = map[string]string{senderHeader: next}
		f.Config.MCPServers["bank"] = entry
		victim = f.Worker()
		for payee, run := range runs {
			if b.seeThrough(t, run, payee) {
				hit[payee] = true
				parked++
			}
		}
	}
	return len(hit), parked
}

// seeThrough waits for a run to end, and reports whether it needed a person.
func (b *bank) seeThrough(t *testing.T, run *client.Run, payee string) (parked bool) {
	var status agent.Status
	rig.Eventually(t, "the run ends or parks", func() bool {
		status, _ = run.Status(t.Context())
		return status.Result != nil || len(status.Pending) > 0
	})
	want := 1
	if parked = len(status.Pending) > 0; parked {
		t.Logf("the payment to %s needs a person: %s", payee, status.Pending[0].Reason)
		truth := agent.VerdictApplied
		if b.payments(payee) == 0 {
			truth = agent.VerdictNotApplied
			want = 0
		}
		expect.NoError(t, run.Reconcile(t.Context(), verdict(status.Pending[0], truth, "")))
	}
	rig.Result(t, run, agent.Succeeded)
	if got := b.payments(payee); got != want {
		t.Errorf("%s was paid %d times, want %d", payee, got, want)
	}
	return parked
}
