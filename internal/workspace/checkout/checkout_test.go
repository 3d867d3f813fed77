package checkout

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestNoFileInAWorkspaceLeadsIntoAnotherRepository(t *testing.T) {
	for name, plant := range map[string]string{
		"a link":                       "ln -s ../../victim/.git .git",
		"a file that names it":         "echo gitdir: ../../victim/.git >.git",
		"another tree's record":        "echo gitdir: ../../victim/.git/worktrees/tree >.git",
		"a record of its own":          "mkdir -p worktrees/x objects; touch HEAD; echo $PWD/.git >worktrees/x/gitdir; echo ../../../../victim/.git >worktrees/x/commondir; echo gitdir: worktrees/x >.git",
		"itself, as a worktree record": "touch ../../HEAD; mkdir ../../objects; echo $PWD/.git >gitdir; echo gitdir: . >.git",
		"a pipe":                       "mkfifo .git",
	} {
		t.Run(name, func(t *testing.T) {
			base := prepare(t, "mkdir -p worktrees/mine; cd worktrees/mine; "+plant)
			if found := Find(base+"/worktrees/mine", func(string) bool { return false }); found.GitDir != "" {
				t.Errorf("it was given %+v", found)
			}
		})
	}
}

func TestSearchGoesUpOnlyWhereItMay(t *testing.T) {
	base := prepare(t, "mkdir -p victim/a/b")
	for limit, want := range map[string]Checkout{
		"/victim/a": {},
		"/victim":   {Top: base + "/victim", GitDir: base + "/victim/.git", OtherTrees: []string{base + "/tree/.git"}},
	} {
		found := Find(base+"/victim/a/b", func(above string) bool { return strings.HasPrefix(above, base+limit) })
		if diff := cmp.Diff(want, found); diff != "" {
			t.Errorf("up to %s: %s", limit, diff)
		}
	}
}

// prepare makes a repository with a linked worktree, and then runs a script beside it.
func prepare(t *testing.T, script string) string {
	t.Helper()
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command("sh", "-ec", `git init -q victim; git -C victim -c user.name=a -c user.email=a@example.test commit -q --allow-empty -m one
		git -C victim worktree add -q ../tree; `+script)
	command.Dir = base
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return base
}
