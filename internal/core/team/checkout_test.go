package team_test

import (
	"os/exec"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/workspace/confine"
)

func (s *stage) git(arguments ...string) string {
	s.t.Helper()
	git := exec.Command("git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.test"}, arguments...)...)
	git.Dir = s.Workspace
	output, err := git.Output()
	s.Check(err)
	return string(output)
}

func TestChildThatWritesCannotReachTheRepositoryAboveItsParent(t *testing.T) {
	t.Parallel()
	if reason := confine.Unsupported(); reason != "" {
		t.Skip(reason)
	}
	c := cast{}
	s := newStage(t, c)
	branch := func(name string) reply {
		return use("run_command", command("git --git-dir "+s.Workspace+"/.git branch "+name))
	}
	c["lead"] = []reply{branch("parents"), use("delegate", assign("worker", "a"))}
	c["a"] = []reply{branch("childs")}
	s.Put("service/file", "")
	s.git("init", "--initial-branch", "main")
	s.git("commit", "--allow-empty", "--message", "one")

	r := s.lead()
	r.Workspace.Root = s.Workspace + "/service"
	s.Run(r, agent.Succeeded)
	s.heard("a", "not a git repository")
	expect.Equal(t, "branches", s.git("branch", "--format", "%(refname:short)"), "main\nparents\n")
}
