//go:build linux

package snapshot_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/workspace/remote"
)

// sh runs a script in the workspace, and returns its output.
func (s *mergeInSandbox) sh(script string) string {
	s.t.Helper()
	result, err := s.Sandbox.Run(s.t.Context(), "set -e; cd workspace; "+script)
	if err != nil || result.ExitStatus != 0 {
		s.t.Fatalf("%s: %v\n%s", script, err, result.Stderr)
	}
	return string(result.Stdout)
}

func (s *mergeInSandbox) take() string {
	s.t.Helper()
	id, err := s.Take(s.t.Context())
	expect.NoError(s.t, err)
	return id
}

func TestWhatIsInAnIgnoredDirectoryStaysInTheSandbox(t *testing.T) {
	s := planInSandbox(t)
	s.sh("echo node_modules/ >.gitignore; mkdir -p app/node_modules; touch app/node_modules/bulk")
	checkpoint := s.take()
	s.sh("touch app/new")
	expect.NoError(t, s.Restore(t.Context(), checkpoint, anyPath))
	expect.NoError(t, s.Apply(t.Context(), s.merge))
	_, err := s.Workspace.PrefetchTree(t.Context(), ".", "*")
	expect.NoError(t, err)
	expect.Equal(t, "the files", s.sh("find * -type f"), "a\napp/node_modules/bulk\nb\n")
	if strings.Contains(s.printed.String(), "bulk") {
		t.Error("an ignored directory was listed")
	}
}

func TestRemoteRestoreReachesADirectoryThatHasBeenIgnoredSince(t *testing.T) {
	s := planInSandbox(t)
	s.sh("mkdir src; echo old >src/kept")
	checkpoint := s.take()
	s.sh("echo src/ >.gitignore; echo new | tee src/kept src/added")
	expect.NoError(t, s.Restore(t.Context(), checkpoint, anyPath))
	expect.Equal(t, "the files", s.sh("grep -r ''"), "src/kept:old\n")
}

func TestFillingDiskNeedsRoomOnlyForWhatIsNew(t *testing.T) {
	s := planInSandbox(t)
	s.sh(`head -c 5000 /dev/zero >"$(printf 'big\tfile')"; echo 1 >small`)
	first := s.take()
	s.preamble = `stat() { if [ "$1" = -f ]; then echo 1000; else command stat "$@"; fi; }` + "\n"
	s.sh("echo 2 >small")
	s.take()

	s.sh("head -c 6000 /dev/zero >filler")
	if _, err := s.Take(t.Context()); !errors.Is(err, remote.ErrCannotKeep) {
		t.Errorf("a checkpoint with no room gave %v", err)
	}
	expect.NoError(t, s.Restore(t.Context(), first, anyPath))
	expect.Equal(t, "what is left", s.sh("cat small; [ ! -e filler ]"), "1\n")
}

func TestRemoteCopyKeepsNothingThatLeadsGitOutOfIt(t *testing.T) {
	s := planInSandbox(t)
	s.sh(`mkdir .git inside outside absolute; echo ../.. >.git/commondir
		echo 'gitdir: ../.git/modules/inside' >inside/.git
		echo 'gitdir: ../../../../workspace/.git' >outside/.git
		echo "gitdir: $PWD/.git" >absolute/.git`)
	_, err := s.Copy(t.Context(), remote.CopyPath("other"))
	expect.NoError(t, err)
	expect.Equal(t, "the copy's files", s.sh("cd ../.reckon/copies/other; find . -type f"), "./inside/.git\n")
}
