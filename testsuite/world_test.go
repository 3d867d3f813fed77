package testsuite_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/worker"
)

const day = 24 * time.Hour

type refundArgs struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

// bank is on a real socket, as the services behind users' tools are.
type bank struct {
	url   string
	mutex sync.Mutex
	keys  []string
	cents []int
}

func newBank(t testing.TB) *bank {
	b := new(bank)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		cents, _ := strconv.Atoi(r.FormValue("cents"))
		b.keys = append(b.keys, r.FormValue("key"))
		b.cents = append(b.cents, cents)
		fmt.Fprintf(w, "refunded %d", cents)
	}))
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func (b *bank) refund(options ...agent.ToolOption) agent.Tool {
	return agent.NewTool("refund", "Refund an order.", func(_ context.Context, call agent.Call, in refundArgs) (string, error) {
		response, err := http.PostForm(b.url, url.Values{"key": {call.Key}, "cents": {strconv.Itoa(in.Cents)}})
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		receipt, err := io.ReadAll(response.Body)
		return string(receipt), err
	}, options...)
}

func (b *bank) probe() agent.ToolOption {
	return agent.WithProbe(func(_ context.Context, call agent.Call, _ refundArgs) (string, agent.Proof, error) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if slices.Contains(b.keys, call.Key) {
			return "found at the bank", agent.ProofApplied, nil
		}
		return "", agent.ProofNotApplied, nil
	})
}

func (b *bank) want(t testing.TB, cents ...int) {
	t.Helper()
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if !slices.Equal(b.cents, cents) {
		t.Errorf("the bank has refunded %v, want %v", b.cents, cents)
	}
}

var (
	needsApproval = agent.WithApproval(func(agent.Call, refundArgs) (string, bool) { return "a refund", true })
	refundA7      = testsuite.Use("refund", refundArgs{Order: "A7", Cents: 500})
	request       = agent.Request{Prompt: "Refund order A7."}
)

// echo makes the given replies, and then answers with the last results.
func echo(replies ...testsuite.Reply) func(testsuite.ModelRequest) testsuite.Reply {
	return func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		return testsuite.Say("told: " + strings.Join(r.Results(), ", "))
	}
}

func withTools(tools ...agent.Tool) worker.Options { return worker.Options{Tools: tools} }

func wantAnswer(t testing.TB, result agent.Result, part string) {
	t.Helper()
	if result.Outcome != agent.Succeeded || !strings.Contains(result.Text, part) {
		t.Errorf("the run ended %s (%v) with %q, want %q in it", result.Outcome, result.Error, result.Text, part)
	}
}

func wantState(t testing.TB, run *testsuite.Run, state agent.State) {
	t.Helper()
	if status := run.Status(); status.State != state {
		t.Fatalf("the run is %s, want %s: %+v %+v", status.State, state, status.Pending, status.Result)
	}
}

// innerTest is a test that ends before the one that runs it.
type innerTest struct {
	testing.TB
	cleanups []func()
}

func (i *innerTest) Cleanup(cleanup func()) { i.cleanups = append(i.cleanups, cleanup) }

func (i *innerTest) cleanUp() {
	for _, cleanup := range slices.Backward(i.cleanups) {
		cleanup()
	}
}

// failingTest takes the failures of a test that is meant to fail.
type failingTest struct {
	*innerTest
	mutex sync.Mutex
	said  []string
}

func (f *failingTest) Error(arguments ...any) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.said = append(f.said, fmt.Sprint(arguments...))
}

func (f *failingTest) Failed() bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return len(f.said) > 0
}

func (f *failingTest) Fatal(arguments ...any) {
	f.Error(arguments...)
	runtime.Goexit()
}

func (f *failingTest) Errorf(format string, arguments ...any) {
	f.Error(fmt.Sprintf(format, arguments...))
}
func (f *failingTest) Fatalf(format string, arguments ...any) {
	f.Fatal(fmt.Sprintf(format, arguments...))
}

// wantFailure runs a test, whose first failure must have each of the parts.
func wantFailure(t *testing.T, test func(testing.TB), parts ...string) {
	t.Helper()
	f := &failingTest{innerTest: &innerTest{TB: t}}
	var running sync.WaitGroup
	running.Go(func() { test(f) })
	running.Wait()
	f.cleanUp()
	if !f.Failed() {
		t.Fatal("the test passed")
	}
	for _, part := range parts {
		if !strings.Contains(f.said[0], part) {
			t.Errorf("the failure lacks %q:\n%s", part, f.said[0])
		}
	}
}
