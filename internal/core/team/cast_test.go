package team_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestMain(m *testing.M) { coretest.Main(m) }

type (
	request = testsuite.ModelRequest
	reply   = testsuite.Reply
	// args are a tool's arguments, as a model may write them.
	args = map[string]any
)

var (
	say = testsuite.Say
	use = testsuite.Use
)

// cast holds a script for each agent of a team, under its prompt. An agent past the end of its
// script says "done". In a call's arguments, $0 stands for the id of the agent's first child.
type cast map[string][]reply

func (c cast) respond(r request) reply {
	script := c[r.Prompt()]
	if r.Turn() >= len(script) {
		return say("done")
	}
	next := script[r.Turn()]
	next.Calls = slices.Clone(next.Calls)
	for n, id := range childIDs(r) {
		for i, call := range next.Calls {
			next.Calls[i].Arguments = strings.ReplaceAll(call.Arguments, fmt.Sprint("$", n), id)
		}
	}
	return next
}

var childID = regexp.MustCompile(`^child_id: (\S+)`)

func childIDs(r request) []string {
	var ids []string
	for _, m := range r.Messages {
		if match := childID.FindStringSubmatch(m.Text); m.Role == "tool" && match != nil && !slices.Contains(ids, match[1]) {
			ids = append(ids, match[1])
		}
	}
	return ids
}

func assign(role, task string) args     { return args{"role": role, "task": task} }
func background(role, task string) args { return args{"role": role, "task": task, "background": true} }
func child(n int) args                  { return args{"child_id": fmt.Sprint("$", n)} }
func control(n int, action string) args {
	return args{"child_id": fmt.Sprint("$", n), "action": action}
}
func file(path, content string) args { return args{"path": path, "content": content} }
func command(line string) args       { return args{"command": line} }

var question = use("ask_user", args{"question": "Go on?"})

// stage is a worker on which a cast plays. It has the tool "post", which changes the world.
type stage struct {
	*coretest.Worker
	t *testing.T

	mutex  sync.Mutex
	posted []string
}

type posting struct {
	Entry string `json:"entry"`
}

func newStage(t *testing.T, c cast) *stage { return stageWith(t, c.respond, config.Config{}) }

func stageWith(t *testing.T, respond func(request) reply, settings config.Config) *stage {
	t.Helper()
	s := &stage{t: t}
	s.Worker = coretest.NewWorker(t, respond, engine.Options{Config: settings, Tools: []agent.Tool{agent.NewTool("post", "Post an entry.", s.post)}})
	return s
}

// post fails after the entry "unclear", without saying what happened.
func (s *stage) post(_ context.Context, _ agent.Call, in posting) (string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.posted = append(s.posted, in.Entry)
	if in.Entry == "unclear" {
		return "", os.ErrDeadlineExceeded
	}
	return "posted", nil
}

func (s *stage) hasPosted(want ...string) {
	s.t.Helper()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	expect.Equal(s.t, "posted", s.posted, want)
}

// lead is the request of a parent whose prompt is "lead". Without roles it has one, "worker".
func (s *stage) lead(roles ...agent.Role) agent.Request {
	r := s.InWorkspace("lead")
	r.Roles = roles
	if len(roles) == 0 {
		r.Roles = []agent.Role{{Name: "worker"}}
	}
	return r
}

// guarded is a lead in whose team each post needs approval.
func (s *stage) guarded() agent.Request {
	r := s.lead()
	r.Tools.Ask = []string{"post"}
	return r
}

func (s *stage) requestsOf(prompt string) []request {
	return slices.DeleteFunc(s.Model.Requests(), func(r request) bool { return r.Prompt() != prompt })
}

// heard checks that the agent's last request has these pieces of text, in this order.
func (s *stage) heard(prompt string, pieces ...string) {
	s.t.Helper()
	requests := s.requestsOf(prompt)
	if len(requests) == 0 {
		s.t.Fatalf("no agent had the prompt %q", prompt)
	}
	var all string
	for _, message := range requests[len(requests)-1].Messages {
		if message.Role != "assistant" {
			all += message.Text + "\n"
		}
	}
	rest := all
	for i, piece := range pieces {
		_, after, found := strings.Cut(rest, piece)
		if !found {
			s.t.Fatalf("%q did not hear %q, after %q, in:\n%s", prompt, piece, pieces[:i], all)
		}
		rest = after
	}
}

// hasFiles checks all that the workspace holds.
func (s *stage) hasFiles(want map[string]string) {
	s.t.Helper()
	expect.Equal(s.t, "the workspace", s.AllFiles(), want)
}

func (s *stage) copies() []string {
	s.t.Helper()
	found, err := filepath.Glob(s.Engine.Config.Dir(config.Copies, "*"))
	s.Check(err)
	return found
}

func decide[T any](t *testing.T, r *coretest.Run, signal string, decision T) {
	t.Helper()
	if ack := coretest.Decide(r, signal, decision); !ack.Accepted {
		t.Fatal(ack.Reason)
	}
}

func (s *stage) approve(r *coretest.Run) {
	s.t.Helper()
	decide(s.t, r, wire.SignalApprove, agent.Approval{ID: r.Await(agent.PendingApproval).ID, Approved: true})
}

func (s *stage) answer(r *coretest.Run) {
	s.t.Helper()
	decide(s.t, r, wire.SignalAnswer, agent.Answer{ID: r.Await(agent.PendingQuestion).ID, Text: "yes"})
}
