package run_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

const (
	keyEnv = "RUN_TEST_MODEL_KEY"
	secret = "a-key-that-nobody-may-see"
)

func TestMain(m *testing.M) {
	if err := os.Setenv(keyEnv, secret); err != nil {
		panic(err)
	}
	coretest.Main(m)
}

// world is a worker whose tool "mail" counts what it sends.
type world struct {
	*coretest.Worker
	t    *testing.T
	sent atomic.Int32
}

var mail = testsuite.Use("mail", nil)

func newWorld(t *testing.T, p plays) *world { return worldWith(t, p.respond, config.Config{}) }

func worldWith(t *testing.T, respond func(testsuite.ModelRequest) testsuite.Reply, settings config.Config) *world {
	t.Helper()
	w := &world{t: t}
	send := agent.NewTool("mail", "Send a mail.", func(context.Context, agent.Call, struct{}) (string, error) {
		w.sent.Add(1)
		return "sent", nil
	})
	if settings.Models == nil {
		settings.Models = map[string]llm.Profile{"default": {APIKeyEnv: keyEnv}}
	}
	w.Worker = coretest.NewWorker(t, respond, engine.Options{Config: settings, Tools: []agent.Tool{send, lose}})
	return w
}

func (w *world) hasSent(want int) {
	w.t.Helper()
	expect.Equal(w.t, "mails sent", int(w.sent.Load()), want)
}

func talk(session, prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: session}}
}

// park starts a run that asks a question.
func (w *world) park(request agent.Request) *coretest.Run {
	w.t.Helper()
	r := w.Start(request)
	r.Await(agent.PendingQuestion)
	return r
}

// lastHeard returns the texts of the model's latest request.
func (w *world) lastHeard() string {
	var texts []string
	for _, m := range w.LastRequest().Messages {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "\n")
}

func (w *world) record(r *coretest.Run) (record store.Run) {
	w.t.Helper()
	w.Read(func(tx *store.Tx) { record = tx.Run(r.Key) })
	return record
}

func (w *world) enter(r *coretest.Run) *run.Run {
	w.t.Helper()
	entered, err := coretest.Do(r, w.Engine.Runs.Enter, r.Opened.Ref)
	w.Check(err)
	return entered
}

func (w *world) finish(r *coretest.Run, reason *agent.Error) agent.Result {
	w.t.Helper()
	result, err := coretest.Do(r, w.Engine.Runs.Finish, wire.FinishInput{Ref: r.Opened.Ref, Error: reason})
	w.Check(err)
	return result
}

var canceled = agent.Errorf(agent.CodeCanceled, "the run was canceled")

func lacks(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%q is in:\n%.3000s", part, got)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

// args are a tool's arguments, as a model may write them.
type args = map[string]any

// plays maps a prompt to the replies that follow it. After those the model says "done".
type plays map[string][]testsuite.Reply

func (p plays) respond(r testsuite.ModelRequest) testsuite.Reply {
	var replies []testsuite.Reply
	for _, m := range r.Messages {
		if play, known := p[m.Text]; known && m.Role == "user" {
			replies = play
		} else if m.Role == "assistant" && len(replies) > 0 {
			replies = replies[1:]
		}
	}
	if len(replies) == 0 {
		return testsuite.Say("done")
	}
	return replies[0]
}

var (
	question   = testsuite.Use("ask_user", args{"question": "Go on?"})
	delegation = testsuite.Use("delegate", args{"role": "aide", "task": "help"})
	aide       = []agent.Role{{Name: "aide"}}
)

// lose is an effect whose outcome is never known.
var lose = agent.NewTool("lose", "Lose the answer.", func(context.Context, agent.Call, struct{}) (string, error) {
	return "", errors.New("the connection was reset")
})

func answer(t *testing.T, r *coretest.Run) {
	t.Helper()
	reply := agent.Answer{ID: r.Await(agent.PendingQuestion).ID, Text: "yes"}
	if ack := coretest.Decide(r, wire.SignalAnswer, reply); !ack.Accepted {
		t.Fatal(ack.Reason)
	}
}

func confirm(t *testing.T, r *coretest.Run, open agent.Pending) {
	t.Helper()
	decision := agent.Reconciliation{ID: open.ID, Digest: open.Digest, Verdict: agent.VerdictApplied, Evidence: "looked", EffectsStopped: true}
	if ack := coretest.Decide(r, wire.SignalReconcile, decision); !ack.Accepted {
		t.Fatal(ack.Reason)
	}
}

func refused(t *testing.T, err error, want agent.Code) {
	t.Helper()
	if refusal, is := errors.AsType[*agent.Error](err); !is || refusal.Code != want {
		t.Errorf("got %v, want a refusal with %s", err, want)
	}
}
