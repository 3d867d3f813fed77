// Package front tests the operator's side: what Temporal shows, the HTTP API, the pages, the chat protocols and erasure.
package front

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

const (
	opsToken   = "the-operators-token"
	acmeToken  = "the-first-tenants-token"
	otherToken = "the-second-tenants-token"
)

func TestMain(m *testing.M) {
	for name, token := range map[string]string{"OPS_TOKEN": opsToken, "ACME_TOKEN": acmeToken, "OTHER_TOKEN": otherToken} {
		if err := os.Setenv(name, token); err != nil {
			panic(err)
		}
	}
	rig.Main(m, func(options *worker.Options) { options.Tools = script{os.Getenv("LEDGER")}.tools() })
}

type payment struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

// pay adds a line to the ledger each time.
func (s script) pay(_ context.Context, _ agent.Call, in payment) (string, error) {
	ledger, err := os.OpenFile(s.ledger, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return "", err
	}
	defer ledger.Close()
	_, err = fmt.Fprintln(ledger, in.Order, in.Cents)
	return fmt.Sprintf("paid %d cents", in.Cents), err
}

func (s script) tools() []agent.Tool {
	return []agent.Tool{
		agent.NewTool("refund", "Pay back.", s.pay, agent.WithApproval(func(agent.Call, payment) (string, bool) { return "it moves money", true })),
		agent.NewTool("transfer", "Pay, with no answer.", func(ctx context.Context, call agent.Call, in payment) (string, error) {
			_, err := s.pay(ctx, call, in)
			return "", errors.Join(err, errors.New("the bank closed the connection"))
		}),
	}
}

// script does what the first word of the last message says, and then repeats the results.
type script struct{ ledger string }

func newScript(t *testing.T) script { return script{filepath.Join(t.TempDir(), "ledger")} }

func (s script) respond(r testsuite.ModelRequest) testsuite.Reply {
	var said string
	var step int
	for _, m := range r.Messages {
		switch m.Role {
		case "user":
			said = m.Text
			step = 0
		case "assistant":
			step++
		}
	}
	verb, rest, _ := strings.Cut(said, " ")
	order := payment{Order: rest, Cents: 4900}
	refund := testsuite.Use("refund", order)
	refund.Text = "I will refund it."
	steps := map[string][]testsuite.Reply{
		"refund":   {refund},
		"twice":    {refund, testsuite.Use("refund", payment{Order: rest, Cents: 1})},
		"transfer": {testsuite.Use("transfer", order)},
		"ask":      {testsuite.Use("ask_user", `{"question": "Which address should the parcel go to?"}`)},
		"locate":   {testsuite.Use("locate", `{}`)},
		"fumble":   {testsuite.Use("pick", `{"n": "blue"}`), testsuite.Use("pick", `{"n": 1}`)},
		"write":    {testsuite.Use("write_file", `{"path": "notes", "content": "1"}`), testsuite.Use("write_file", `{"path": "notes", "content": "2"}`)},
		"delegate": {testsuite.Use("delegate", `{"role": "helper", "task": "hello"}`)},
		"run":      {testsuite.Use("run_command", map[string]string{"command": rest})},
		"edit": {
			testsuite.Use("write_file", map[string]string{"path": "limits.go", "content": "package limits\n\nconst retries = 3 // " + rest + "\n"}),
			testsuite.Use("edit_file", `{"path": "limits.go", "old_string": "retries = 3", "new_string": "retries = 5"}`),
		},
	}[verb]
	if step < len(steps) {
		return steps[step]
	}
	return testsuite.Reply{Chunks: []string{"**Done**", ": "}, Text: cmp.Or(strings.Join(r.Results(), " "), said)}
}

func (s script) wantPaid(t *testing.T, want ...string) {
	t.Helper()
	got := strings.FieldsFunc(rig.ReadFile(t, s.ledger), func(r rune) bool { return r == '\n' })
	expect.Equal(t, "payments", slices.Sorted(slices.Values(got)), want)
}

var asking = agent.ToolSet{Only: []string{"refund", "transfer", "ask_user"}}

func configure(config *worker.Config) {
	config.HTTP.Listen = cmp.Or(config.HTTP.Listen, "127.0.0.1:0")
	config.HTTP.Tokens = []worker.Token{
		{Env: "OPS_TOKEN", Name: "ops"}, {Env: "ACME_TOKEN", Name: "acme-app", Tenant: "acme"}, {Env: "OTHER_TOKEN", Name: "other-app", Tenant: "other"},
	}
	located := asking
	located.External = []agent.ExternalTool{{Name: "locate"}}
	config.Agents = map[string]agent.Request{"support": {Tools: asking}, "located": {Tools: located}}
}

// world is a worker in the test's process that listens.
type world struct {
	*testsuite.Harness
	script
	t   *testing.T
	url string
}

func newWorld(t *testing.T, options worker.Options) *world {
	t.Parallel()
	configure(&options.Config)
	w := &world{t: t, script: newScript(t)}
	options.Tools = w.tools()
	w.Harness = rig.InProcess(t, w.respond, options)
	w.url = w.Worker.URL()
	return w
}

// newFleet is for a test that kills its workers, which all listen at one address.
func newFleet(t *testing.T) (*rig.Fleet, script) {
	t.Parallel()
	s := newScript(t)
	f := rig.NewFleet(t, rig.Shared(t), s.respond)
	f.Env = []string{"LEDGER=" + s.ledger}
	f.Config.HTTP = worker.HTTP{Listen: rig.FreeAddress(t), TemporalUI: f.Server.UI + "/namespaces/default"}
	configure(&f.Config)
	return f, s
}

// api has no connection to Temporal.
func api(url, token string) *client.Client { return client.New(nil, client.WithURL(url, token)) }

type reply struct {
	status int
	header http.Header
	body   string
}

// send makes a request. headers are names and values in turn.
func (w *world) send(token, method, path, body string, headers ...string) reply {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), rig.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, w.url+path, strings.NewReader(body))
	expect.NoError(w.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := http.DefaultTransport.RoundTrip(request)
	expect.NoError(w.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	expect.NoError(w.t, err)
	return reply{status: response.StatusCode, header: response.Header, body: string(content)}
}

func (r reply) want(t *testing.T, status int, parts ...string) reply {
	t.Helper()
	if r.status != status {
		t.Fatalf("the status is %d, want %d: %.1000s", r.status, status, r.body)
	}
	expect.Contains(t, r.body, parts...)
	return r
}

func all[T any](t *testing.T, items iter.Seq2[T, error]) (got []T) {
	t.Helper()
	for item, err := range items {
		expect.NoError(t, err)
		got = append(got, item)
	}
	return got
}

func wantCode(t *testing.T, err error, code agent.Code) {
	t.Helper()
	if refusal, refused := errors.AsType[*agent.Error](err); !refused || refusal.Code != code {
		t.Errorf("got %v, want %s", err, code)
	}
}

// workflowTypes returns how many workflows of each type a queue has, once Temporal lists a number of runs there.
func workflowTypes(t *testing.T, temporal temporalclient.Client, queue string, runs int) map[string]int {
	t.Helper()
	var types map[string]int
	rig.Eventually(t, "Temporal lists the runs", func() bool {
		listed, err := temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: "TaskQueue = '" + queue + "'"})
		expect.NoError(t, err)
		types = map[string]int{}
		for _, info := range listed.GetExecutions() {
			types[info.GetType().GetName()]++
		}
		return types[agent.WorkflowType] >= runs
	})
	return types
}
