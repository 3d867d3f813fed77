// Package console tests what a client reads and does through the store: watching, transcripts,
// files, rewinding, sessions and upkeep.
package console

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"iter"
	"os"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestMain(m *testing.M) { rig.Main(m, nil) }

type (
	args = map[string]any
	// plays maps a prompt to the replies that follow it. After those the model says "done".
	plays map[string][]testsuite.Reply
)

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

func shell(command string) testsuite.Reply {
	return testsuite.Use("run_command", args{"command": command})
}

func write(path, content string) testsuite.Reply {
	return testsuite.Use("write_file", args{"path": path, "content": content})
}

var (
	question = testsuite.Use("ask_user", args{"question": "Go on?"})
	// mail is an outside effect, and lose one whose outcome is never known.
	mail = agent.NewTool("mail", "Send a mail.", func(context.Context, agent.Call, struct {
		To string `json:"to"`
	}) (string, error) {
		return "sent", nil
	})
	lose = agent.NewTool("lose", "Lose the answer.", func(context.Context, agent.Call, struct{}) (string, error) {
		return "", errors.New("the connection was reset")
	})
)

func harness(t *testing.T, p plays) *testsuite.Harness {
	t.Helper()
	return rig.InProcess(t, p.respond, worker.Options{Tools: []agent.Tool{mail, lose}, Config: worker.Config{Store: newStore(t)}})
}

// newStore returns the default store, or under .ci/with-postgres a schema of the test's own.
func newStore(t *testing.T) string {
	t.Helper()
	server := os.Getenv("RECKON_TEST_POSTGRES")
	if server == "" {
		return ""
	}
	db, err := sql.Open("pgx", server)
	expect.NoError(t, err)
	defer db.Close()
	schema := "console_" + strings.ToLower(rand.Text())
	expect.NoError(t, second(db.ExecContext(t.Context(), "CREATE SCHEMA "+schema)))
	return server + "&search_path=" + schema
}

// in asks for a run in the harness's workspace.
func in(h *testsuite.Harness, session, prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: session}, Workspace: &agent.Workspace{Root: h.Workspace}}
}

func succeed(t *testing.T, h *testsuite.Harness, request agent.Request) *client.Run {
	t.Helper()
	run := h.Start(request)
	rig.Result(t, run, agent.Succeeded)
	return run
}

// park starts a run that asks a question, and returns once it waits.
func park(t *testing.T, h *testsuite.Harness, request agent.Request) *client.Run {
	t.Helper()
	run := h.Start(request)
	rig.State(t, run, agent.StateNeedsApproval)
	return run
}

// leaveOpen ends a run with an open effect, and returns the way to close that.
func leaveOpen(t *testing.T, h *testsuite.Harness, request agent.Request) (_ *client.Run, settle func()) {
	t.Helper()
	request.OnUnknown = agent.Stop
	run := h.Start(request)
	open := rig.Result(t, run, agent.Unknown).Unresolved[0]
	return run, func() {
		t.Helper()
		expect.NoError(t, run.Reconcile(t.Context(), agent.Reconciliation{ID: open.ID, Digest: open.Digest, Verdict: agent.VerdictApplied, Evidence: "looked", EffectsStopped: true}))
	}
}

func all[T any](t *testing.T, items iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for item, err := range items {
		expect.NoError(t, err)
		list = append(list, item)
	}
	return list
}

func failure[T any](items iter.Seq2[T, error]) error {
	for _, err := range items {
		if err != nil {
			return err
		}
	}
	return nil
}

func second[T any](_ T, err error) error { return err }

func refused(t *testing.T, err error, want agent.Code) {
	t.Helper()
	if refusal, _ := errors.AsType[*agent.Error](err); refusal == nil || refusal.Code != want {
		t.Errorf("got %v, want a refusal with %s", err, want)
	}
}

func lacks(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%q is in:\n%.3000s", part, got)
		}
	}
}
