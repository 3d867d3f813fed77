package admin_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

const e2bKeyEnv = "ADMIN_TEST_E2B_KEY"

func TestMain(m *testing.M) {
	if err := os.Setenv(e2bKeyEnv, testsuite.E2BKey); err != nil {
		panic(err)
	}
	coretest.Main(m)
}

// console is a worker, and a client of its admin.
type console struct {
	*coretest.Worker
	t *testing.T
	// tenant is the one that the client is bound to, or nil.
	tenant *string
}

func newConsole(t *testing.T, p plays) console { return consoleWith(t, p.respond, engine.Options{}) }

func consoleWith(t *testing.T, respond func(testsuite.ModelRequest) testsuite.Reply, options engine.Options) console {
	t.Helper()
	options.Tools = []agent.Tool{mail, lose}
	return console{Worker: coretest.NewWorker(t, respond, options), t: t}
}

// otherHost starts a worker on the same store, with a data directory of its own.
func (c console) otherHost() console {
	return consoleWith(c.t, nil, engine.Options{Config: config.Config{Store: c.Options.Config.Store}})
}

func (c console) boundTo(tenant string) console {
	c.tenant = &tenant
	return c
}

func (c console) admin() *admin.Admin { return c.Engine.Admin }

// operation is a method of the admin.
type operation[In, Out any] = func(context.Context, admin.Caller, In) (Out, error)

func try[In, Out any](c console, do operation[In, Out], in In) (Out, error) {
	caller := c.Operator()
	caller.Tenant = c.tenant
	return do(c.t.Context(), caller, in)
}

func must[In, Out any](c console, do operation[In, Out], in In) Out {
	c.t.Helper()
	out, err := try(c, do, in)
	c.Check(err)
	return out
}

// refuses returns the reason of a refusal, which must have the given code.
func refuses[In, Out any](c console, do operation[In, Out], in In, want agent.Code) string {
	c.t.Helper()
	err := errorOf(try(c, do, in))
	refused(c.t, err, want)
	return fmt.Sprint(err)
}

func named(r *coretest.Run, name string) wire.ReadInput {
	return wire.ReadInput{Run: r.Name(), Name: name}
}

// whole reads every chunk.
func (c console) whole(read operation[wire.ReadInput, wire.Chunk], in wire.ReadInput) string {
	c.t.Helper()
	var data []byte
	for {
		chunk := must(c, read, in)
		if len(chunk.Data) > 360<<10 {
			c.t.Errorf("a chunk of %d bytes is too large for Temporal", len(chunk.Data))
		}
		data = append(data, chunk.Data...)
		if chunk.Next == nil {
			return string(data)
		}
		in.From = *chunk.Next
	}
}

func (c console) diff(r *coretest.Run) string {
	c.t.Helper()
	return c.whole(c.admin().ReadDiff, named(r, ""))
}

func (c console) transcript(r *coretest.Run) []agent.Message {
	c.t.Helper()
	var messages []agent.Message
	for line := range strings.Lines(c.whole(c.admin().ReadTranscript, named(r, ""))) {
		var m agent.Message
		c.Check(json.Unmarshal([]byte(line), &m))
		messages = append(messages, m)
	}
	return messages
}

func (c console) sessionNames() []string {
	c.t.Helper()
	var names []string
	for _, session := range must(c, c.admin().ListSessions, "").Items {
		names = append(names, session.Scope.Session)
	}
	slices.Sort(names)
	return names
}

// in asks for a run in the worker's workspace.
func (c console) in(session, prompt string) agent.Request {
	request := c.InWorkspace(prompt)
	request.Scope.Session = session
	return request
}

// managed asks for a run in a workspace that the worker makes.
func managed(session, prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: session}, Workspace: &agent.Workspace{}}
}

func talk(session, prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: session}}
}

func (c console) succeed(request agent.Request) *coretest.Run {
	c.t.Helper()
	r := c.Start(request)
	r.End(agent.Succeeded)
	return r
}

// park starts a run that asks a question.
func (c console) park(request agent.Request) *coretest.Run {
	c.t.Helper()
	r := c.Start(request)
	r.Await(agent.PendingQuestion)
	return r
}

// leaveOpen ends a run with an open effect, and returns the way to close that.
func (c console) leaveOpen(request agent.Request) (r *coretest.Run, settle func()) {
	c.t.Helper()
	request.OnUnknown = agent.Stop
	r = c.Start(request)
	open := r.End(agent.Unknown).Unresolved[0]
	return r, func() { confirm(c.t, r, open) }
}

// lastHeard returns the texts of the model's latest request.
func (c console) lastHeard() string {
	var texts []string
	for _, m := range c.LastRequest().Messages {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "\n")
}

func (c console) dataFiles(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(c.Options.Config.DataDir, pattern))
	c.Check(err)
	return paths
}

// tree describes every file under a directory.
func (c console) tree(top string) map[string]string {
	c.t.Helper()
	files := map[string]string{}
	c.Check(filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		name := strings.TrimPrefix(path, top)
		if info.Mode()&fs.ModeSymlink != 0 {
			files[name], err = os.Readlink(path)
			return err
		}
		content, err := os.ReadFile(path)
		files[name] = fmt.Sprintf("%o %.20q %s", info.Mode()&0o100, content, text.Digest(content))
		return err
	}))
	return files
}

func (c console) gitApply(dir, patch string) {
	c.t.Helper()
	apply := exec.Command("git", "apply")
	apply.Dir = dir
	apply.Stdin = strings.NewReader(patch)
	if output, err := apply.CombinedOutput(); err != nil {
		c.t.Fatalf("git apply: %v\n%s\n%.1000s", err, output, patch)
	}
}

func shell(command string) testsuite.Reply {
	return testsuite.Use("run_command", args{"command": command})
}

type letter struct {
	To string `json:"to"`
}

// mail is an effect outside the workspace.
var mail = agent.NewTool("mail", "Send a mail.", func(context.Context, agent.Call, letter) (string, error) {
	return "sent", nil
})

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

func write(path, content string) testsuite.Reply {
	return testsuite.Use("write_file", args{"path": path, "content": content})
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
