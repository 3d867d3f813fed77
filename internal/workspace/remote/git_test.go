//go:build linux

package remote_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/workspace/remote"
)

func shell(t *testing.T, dir, script string, stdin []byte) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Stdin = bytes.NewReader(stdin)
	cmd.Stderr = &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return out
}

func TestPatchCarriesASeededWorkspacesChangesHome(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remote.Options{})
	dir := t.TempDir()
	bundle := shell(t, dir, `git init -q origin; cd origin; git config user.name test; git config user.email test@example.com
		git commit -q --allow-empty -m parent
		echo '*.log' >.gitignore; echo one | tee gone kept.log >tool; git add -f .; git commit -qm base
		cd ..; git clone -q --depth 1 "file://$PWD/origin" clone; git -C clone bundle create -q - HEAD`, nil)
	clone := filepath.Join(dir, "clone")
	commit := strings.TrimSpace(string(shell(t, clone, "git rev-parse HEAD", nil)))
	if _, err := w.Patch(t.Context()); err == nil {
		t.Error("got a patch without a baseline")
	}
	prepare := func() {
		expect.NoError(t, w.Seed(t.Context(), bytes.NewReader(bundle), commit))
		expect.NoError(t, w.Baseline(t.Context()))
	}
	w.server.CutStreams(1)
	prepare()
	before, err := w.Digest(t.Context())
	expect.NoError(t, err)
	if want := shell(t, clone, "git rev-parse HEAD^{tree}", nil); before+"\n" != string(want) {
		t.Errorf("digest %s, want the commit's tree %s", before, want)
	}

	status := w.run("j", `set -e; git log --format=%s; git remote; git status --short
		rm gone; chmod +x tool; echo two >>kept.log; touch ignored.log; printf '\0\1\377' >binary; ln -s tool link
		printf 'a\r\n' >crlf; echo '* text=auto' >.gitattributes; git init -q nested; echo deep >nested/file; rm -rf .git`)
	if status.ExitStatus != 0 || status.Output != "base\n" {
		t.Fatalf("status %+v", status)
	}
	prepare()
	patch, err := w.Patch(t.Context())
	expect.NoError(t, err)
	shell(t, clone, "git apply; test -x tool; test ! -e ignored.log", patch)
	shell(t, w.Root(), `diff -r -x .git -x ignored.log . "$(cat)"; test ! -e gone`, []byte(clone))
	if after, err := w.Digest(t.Context()); err != nil || after == before {
		t.Errorf("digest after the changes: %s, %v", after, err)
	}
	if err := w.Seed(t.Context(), bytes.NewReader(bundle), strings.Repeat("a", 40)); err == nil {
		t.Error("a second commit was seeded over the first")
	}
}
