//go:build linux

package conformance

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/testsuite"
)

// cast holds a script for each agent, under its prompt. In a call's arguments, $CHILD stands for the
// id of the first child in the conversation.
type cast map[string][]testsuite.Reply

var childID = regexp.MustCompile(`^child_id: (\S+)`)

func (c cast) respond(r testsuite.ModelRequest) testsuite.Reply {
	script := c[r.Prompt()]
	if r.Turn() >= len(script) {
		return testsuite.Say("done")
	}
	next := script[r.Turn()]
	next.Calls = slices.Clone(next.Calls)
	for _, m := range r.Messages {
		match := childID.FindStringSubmatch(m.Text)
		for i := 0; match != nil && i < len(next.Calls); i++ {
			next.Calls[i].Arguments = strings.ReplaceAll(next.Calls[i].Arguments, "$CHILD", match[1])
		}
	}
	return next
}

// stage is a whole worker, and a session whose workspace is local or in the fake E2B.
type stage struct {
	*coretest.Worker
	t *testing.T
	// cloud is nil for a local workspace.
	cloud *testsuite.E2B
}

func onBothKinds(t *testing.T, c cast, test func(*stage)) {
	t.Run("local", func(t *testing.T) {
		test(&stage{Worker: coretest.NewWorker(t, c.respond, engine.Options{}), t: t})
	})
	t.Run("sandbox", func(t *testing.T) { test(inSandbox(t, c)) })
}

func inSandbox(t *testing.T, c cast) *stage {
	cloud := testsuite.NewE2B(t)
	return &stage{Worker: coretest.NewWorker(t, c.respond, engine.Options{Config: settingsFor(cloud)}), t: t, cloud: cloud}
}

func settingsFor(cloud *testsuite.E2B) config.Config {
	return config.Config{E2B: e2b.Config{APIURL: cloud.URL, SandboxURL: cloud.URL, APIKeyEnv: keyEnv}}
}

// lead is the request of the agent "lead", whose workspace some commands fill.
func (s *stage) lead(setup ...string) agent.Request {
	request := s.InWorkspace("lead")
	if s.cloud != nil {
		request.Workspace = &agent.Workspace{Sandbox: "e2b"}
	}
	request.Workspace.Setup = setup
	request.Scope.Session = "s"
	request.Roles = []agent.Role{{Name: "worker"}}
	return request
}

func (s *stage) root() string {
	if s.cloud == nil {
		return s.Workspace
	}
	return filepath.Join(s.cloud.Sandboxes()[0].Home, "workspace")
}

// outside runs a script in the workspace behind the worker's back.
func (s *stage) outside(script string) string {
	s.t.Helper()
	command := exec.CommandContext(s.t.Context(), "sh", "-ec", script)
	command.Dir = s.root()
	out, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// holds checks every file in the workspace. A link holds "-> TARGET".
func (s *stage) holds(want map[string]string) {
	s.t.Helper()
	got := map[string]string{}
	s.Check(filepath.WalkDir(s.root(), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		relative := strings.TrimPrefix(name, s.root()+"/")
		if entry.Type() == fs.ModeSymlink {
			target, err := os.Readlink(name)
			got[relative] = "-> " + target
			return err
		}
		content, err := os.ReadFile(name)
		got[relative] = string(content)
		return err
	}))
	expect.Equal(s.t, "the files", got, want)
}

// heard checks the tools' results in the last request to the model.
func (s *stage) heard(parts ...string) {
	s.t.Helper()
	var results strings.Builder
	for _, m := range s.LastRequest().Messages {
		if m.Role == "tool" {
			results.WriteString(m.Text + "\n")
		}
	}
	for _, part := range parts {
		expect.Contains(s.t, results.String(), part)
	}
}

func (s *stage) rewind(r *coretest.Run, asked agent.Rewind) (agent.Rewound, error) {
	return s.Engine.Admin.Rewind(s.t.Context(), s.Operator(), wire.RewindInput{Run: r.Name(), Rewind: asked})
}

func (s *stage) refusesRewind(r *coretest.Run, turn int, why string) {
	s.t.Helper()
	_, err := s.rewind(r, agent.Rewind{Turn: turn})
	if reason, refused := errors.AsType[*agent.Error](err); !refused || reason.Code != agent.CodeConflict {
		s.t.Fatalf("the rewind ended with %v, want a conflict", err)
	}
	expect.Contains(s.t, err.Error(), why)
}

func shell(command string) testsuite.Reply {
	return testsuite.Use("run_command", map[string]string{"command": command})
}

func write(path, content string) testsuite.Reply {
	return testsuite.Use("write_file", map[string]string{"path": path, "content": content})
}

func delegate(task string) testsuite.Reply {
	return testsuite.Use("delegate", map[string]string{"role": "worker", "task": task})
}

var merge = testsuite.Use("child_merge", map[string]string{"child_id": "$CHILD"})
