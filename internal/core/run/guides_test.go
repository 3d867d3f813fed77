package run_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

func TestGuidesAreFoundFromTheRepositorysRootDown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{"go": {testsuite.Use("read_file", args{"path": "sub/file"})}})
	for name, content := range map[string]string{
		"AGENTS.md": "guide-outside", "repo/.git/HEAD": "ref: refs/heads/main",
		"repo/AGENTS.md": "guide-1", "repo/CLAUDE.md": "guide-second-choice", "repo/pkg/CLAUDE.md": "guide-2",
		"repo/pkg/web/AGENTS.md": "guide-3", "repo/pkg/web/sub/CLAUDE.md": "guide-4", "repo/pkg/web/sub/file": "",
	} {
		w.Put(name, content)
	}
	request := w.InWorkspace("go")
	request.Workspace.Root += "/repo/pkg/web"
	w.Run(request, agent.Succeeded)

	var order string
	for _, rest := range strings.Split(w.lastHeard(), "guide-")[1:] {
		order += rest[:1]
	}
	expect.Equal(t, "the guides", order, "1234")
	expect.Equal(t, "the root's name", strings.Count(w.lastHeard(), `"../../AGENTS.md"`), 1)
}

func TestGuideAboveTheWorkspaceShowsNothingThatIsWithheld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for _, name := range []string{".git/HEAD", "settings.yaml", "a/b/AGENTS.md", "a/b/CLAUDE.md", "a/b/web/vault/notes.md"} {
		w.Put(name, "zanzibar")
	}
	w.Check(os.Symlink("settings.yaml", w.Workspace+"/AGENTS.md"))
	w.Check(os.Symlink("b/web/vault/notes.md", w.Workspace+"/a/AGENTS.md"))
	request := w.InWorkspace("go")
	request.Workspace.Root += "/a/b/web"
	request.Tools.Deny = []string{"read_file(vault/*.md)", "read_file(a/b/AGENTS.md)"}
	w.Run(request, agent.Succeeded)
	expect.Equal(t, "the conversation", w.lastHeard(), "go")
}

func TestChildThatWritesIsShownTheGuidesAboveItsParent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, plays{
		"go":   {testsuite.Use("delegate", args{"role": "worker", "task": "edit"})},
		"edit": {testsuite.Use("write_file", args{"path": "new", "content": "x"})},
	})
	for name, content := range map[string]string{".git/HEAD": "ref: refs/heads/main", ".claude/CLAUDE.md": "guide-of-the-root", "api/file": ""} {
		w.Put(name, content)
	}
	request := w.InWorkspace("go")
	request.Workspace.Root += "/api"
	request.Roles = []agent.Role{{Name: "worker"}}
	w.Run(request, agent.Succeeded)

	var heard string
	for _, asked := range w.Model.Requests() {
		if asked.Prompt() == "edit" {
			heard = fmt.Sprint(asked.Messages)
		}
	}
	expect.Contains(t, heard, "guide-of-the-root")
}
