package loop

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/worker"
)

// seeds is how many sessions the property is tried on. The tag chaos raises it.
var seeds = 1

// ending is how a run of a random session ends.
type ending int

const (
	answers ending = iota
	canceledInReply
	canceledInCall
	overBudget
	endings
)

// randomSession plays a model that does anything, and a user who interrupts it at any time.
type randomSession struct {
	*world

	mutex  sync.Mutex
	random *rand.Rand
	// The rest is about the run under way.
	current  *client.Run
	task     string
	left     int
	end      ending
	accepted []string
}

func TestAnySessionYieldsRequestsThatAStrictModelAccepts(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &randomSession{random: rand.New(rand.NewPCG(seed, 0))}
			api := []string{"chat", "responses"}[seed%2]
			s.world = setUp(t, s.respond, window(6000), profile("default", worker.Model{ContextWindow: 6000, API: api}), tools(
				pages(), agent.NewTool("steer", "", s.steer, agent.WithClass(agent.ClassRead)), agent.NewTool("cancel", "", s.cancel),
			))
			order := slices.Concat(s.random.Perm(int(endings)), s.random.Perm(int(endings)), []int{int(answers)})
			for n, end := range order {
				s.play(n, ending(end))
			}
			if len(s.summaries()) == 0 {
				t.Error("the session was never summarized")
			}
		})
	}
}

// play makes one run, and after every other one rewinds it.
func (s *randomSession) play(n int, end ending) {
	id := fmt.Sprint(s.Options.Config.TaskQueue, "-", n)
	s.mutex.Lock()
	s.current, s.task, s.left, s.end, s.accepted = s.Client.Get(id), fmt.Sprintf("task %d.", n), 1+s.random.IntN(4), end, nil
	turns, draw := s.left, s.random.Int()
	s.mutex.Unlock()

	request := s.inWorkspace(s.task)
	request.Scope.Session, request.Tools.Only, request.Budget.MaxToolCalls = "s", []string{"page", "steer", "cancel", "write_file", "todo_write"}, new(30)
	run, err := s.Client.Start(s.ctx, id, request)
	expect.NoError(s.t, err)
	result := s.wait(run)
	if want := map[ending]agent.Outcome{answers: agent.Succeeded, overBudget: agent.Failed}[end]; result.Outcome != cmp.Or(want, agent.Canceled) {
		s.t.Fatalf("run %d ended %s (%v)", n, result.Outcome, result.Error)
	}
	if end == answers {
		s.wantHeard()
	}
	if n%2 == 1 {
		_, err := run.Rewind(s.ctx, agent.Rewind{Turn: 1 + draw%turns})
		expect.NoError(s.t, err)
	}
}

func (s *randomSession) wantHeard() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, message := range s.accepted {
		if !slices.ContainsFunc(s.Model.Requests(), func(r testsuite.ModelRequest) bool {
			return !asksForSummary(r) && strings.Contains(coretest.Conversation(r), message)
		}) {
			s.t.Errorf("%q was accepted, and never reached the model", message)
		}
	}
}

func (s *randomSession) respond(r testsuite.ModelRequest) testsuite.Reply {
	if asksForSummary(r) {
		return testsuite.Say("Things were done.")
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	expect.Contains(s.t, coretest.Conversation(r), s.task)
	if s.left--; s.left >= 0 {
		return s.anyReply()
	}
	reply := s.anyCalls()
	switch s.end {
	case canceledInReply:
		reply.Hold = make(chan struct{})
		_ = s.current.Cancel(s.ctx)
	case canceledInCall:
		reply.Calls = slices.Insert(reply.Calls, s.random.IntN(len(reply.Calls)), testsuite.ToolCall{Name: "cancel", Arguments: "{}"})
	case overBudget:
		reply.Calls = slices.Repeat(reply.Calls, 31)
	default:
		return testsuite.Say("done")
	}
	return reply
}

func (s *randomSession) anyReply() testsuite.Reply {
	reply := s.anyCalls()
	switch s.random.IntN(8) {
	case 0:
		reply.Length = true
	case 1:
		return testsuite.Reply{}
	case 2:
		reply.Reasoning, reply.NoUsage = "Let me see.", true
	case 3:
		s.sendMessage()
	}
	reply.Text = remark[:s.random.IntN(len(remark))]
	return reply
}

func (s *randomSession) anyCalls() (reply testsuite.Reply) {
	for range 1 + s.random.IntN(3) {
		n := s.random.IntN(1000)
		calls := testsuite.Use("page", page{n, 12 * n}).And("page", page{n, n}).And("steer", nil).
			And("write_file", args{"path": fmt.Sprint(n), "content": remark[:n]}).And("todo_write", `{"todos": []}`).
			And("write_file", `{"path":"a`).And("no such tool", "").Calls
		call := calls[s.random.IntN(len(calls))]
		if n%4 == 0 {
			call.ID = "reused"
		}
		reply.Calls = append(reply.Calls, call)
	}
	return reply
}

func (s *randomSession) sendMessage() {
	message := fmt.Sprintf("message %d of %s", len(s.accepted), strings.ToUpper(s.task))
	if s.current.Steer(s.ctx, agent.Steer{Text: message}) == nil {
		s.accepted = append(s.accepted, message)
	}
}

func (s *randomSession) steer(context.Context, agent.Call, struct{}) (string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.sendMessage()
	return "", nil
}

// cancel is an effect that is under way when its run is canceled, and then reports.
func (s *randomSession) cancel(ctx context.Context, call agent.Call, _ struct{}) (string, error) {
	if err := s.Client.Get(call.RunID).Cancel(s.ctx); err != nil {
		return "", err
	}
	<-ctx.Done()
	return "stopped", nil
}
