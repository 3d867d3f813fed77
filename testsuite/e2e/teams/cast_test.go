// Package teams tests child agents and remote agents end to end.
package teams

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
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m, nil) }

type (
	request = testsuite.ModelRequest
	reply   = testsuite.Reply
	args    = map[string]any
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

func childIDs(r request) (ids []string) {
	for _, m := range r.Messages {
		if match := childID.FindStringSubmatch(m.Text); m.Role == "tool" && match != nil && !slices.Contains(ids, match[1]) {
			ids = append(ids, match[1])
		}
	}
	return ids
}

func task(role, task string) args       { return args{"role": role, "task": task} }
func background(role, task string) args { return args{"role": role, "task": task, "background": true} }
func child(n int) args                  { return args{"child_id": fmt.Sprint("$", n)} }
func control(n int, action string) args {
	return args{"child_id": fmt.Sprint("$", n), "action": action}
}
func file(path, content string) args { return args{"path": path, "content": content} }
func command(line string) args       { return args{"command": line} }

func held(r reply, until <-chan struct{}) reply {
	r.Hold = until
	return r
}

// lead is the request of a parent whose prompt is "lead". Without roles it has one, "worker".
func lead(root string, roles ...agent.Role) agent.Request {
	if len(roles) == 0 {
		roles = []agent.Role{{Name: "worker"}}
	}
	r := agent.Request{Prompt: "lead", Roles: roles}
	if root != "" {
		r.Workspace = &agent.Workspace{Root: root}
	}
	return r
}

func requestsOf(m *testsuite.Model, prompt string) []request {
	return slices.DeleteFunc(m.Requests(), func(r request) bool { return r.Prompt() != prompt })
}

// reached waits until the agent with this prompt has asked for the given turn.
func reached(t *testing.T, m *testsuite.Model, prompt string, turn int) (found request) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%q reaches turn %d", prompt, turn), func() bool {
		return slices.ContainsFunc(requestsOf(m, prompt), func(r request) bool {
			found = r
			return r.Turn() == turn
		})
	})
	return found
}

// heard checks that the agent's last request has these pieces of text, in this order.
func heard(t *testing.T, m *testsuite.Model, prompt string, pieces ...string) {
	t.Helper()
	requests := requestsOf(m, prompt)
	if len(requests) == 0 {
		t.Fatalf("no agent had the prompt %q", prompt)
	}
	var all string
	for _, message := range requests[len(requests)-1].Messages {
		if message.Role != "assistant" {
			all += message.Text + "\n"
		}
	}
	for rest, i := all, 0; i < len(pieces); i++ {
		var found bool
		if _, rest, found = strings.Cut(rest, pieces[i]); !found {
			t.Fatalf("%q did not hear %q, after %q, in:\n%s", prompt, pieces[i], pieces[:i], all)
		}
	}
}

func hasFiles(t *testing.T, root string, want map[string]string) {
	t.Helper()
	for path, content := range want {
		if got := rig.ReadFile(t, filepath.Join(root, path)); got != content {
			t.Errorf("%s holds %q, want %q", path, got, content)
		}
	}
}

func copies(t *testing.T, dataDir string) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(dataDir, "copies", "*"))
	expect.NoError(t, err)
	return found
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ledger is the world that the host tool "post" changes.
type ledger struct {
	mutex   sync.Mutex
	entries []string
}

type posting struct {
	Entry string `json:"entry"`
}

// tool posts an entry. After the entry "unclear" it fails without saying what happened.
func (l *ledger) tool() agent.Tool {
	return agent.NewTool("post", "Post an entry.", func(_ context.Context, _ agent.Call, in posting) (string, error) {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if l.entries = append(l.entries, in.Entry); in.Entry == "unclear" {
			return "", os.ErrDeadlineExceeded
		}
		return "posted", nil
	})
}

func (l *ledger) holds(t *testing.T, want ...string) {
	t.Helper()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !slices.Equal(l.entries, want) {
		t.Errorf("the ledger holds %q, want %q", l.entries, want)
	}
}
