//go:build linux

package remote_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/remote"
)

func write(path, content, before string) workspace.Write {
	return workspace.Write{Path: path, Content: []byte(content), Before: before, Staging: workspace.StagingPrefix + "1"}
}

func TestAwkwardNamesStayNamesAndListAsTheyDoLocally(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remote.Options{})
	for name, content := range map[string]string{
		"-rf": "", "it's $(touch x) `touch y`": "a\x00b", "d/ends in a newline\n": "x", "d.*/%s\\n": "y",
		"世界 &path=?": strings.Repeat("large\xff", 100_000),
	} {
		expect.NoError(t, w.Write(t.Context(), write(name, content, "")))
		if w.read(name) != content || w.fetch(name) != content {
			t.Errorf("%q does not hold what was written", name)
		}
	}
	w.run("j", "ln -s d link; mkfifo fifo; mkdir .git; touch .git/hidden")
	local, err := workspace.Open(w.Root(), workspace.Limits{})
	expect.NoError(t, err)
	defer local.Close()
	walk := func(files workspace.Files) (all []workspace.Entry) {
		for entry, err := range files.Walk(t.Context(), ".") {
			expect.NoError(t, err)
			all = append(all, entry)
		}
		return all
	}
	if diff := cmp.Diff(walk(local), walk(w)); diff != "" || len(walk(w)) != 9 {
		t.Errorf("%d entries:\n%s", len(walk(w)), diff)
	}
}

func TestRefusedWritesChangeNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remote.Options{Writable: []string{"docs/"}})
	// A job could not write outside docs.
	_, err := w.provider.Open(w.id).Run(t.Context(), `cd workspace; mkdir -p docs/dir; echo old | tee top >docs/a; chmod 751 docs/a
		cd docs; ln -s ../.. up; ln -s ../top in; ln -s loop loop`)
	expect.NoError(t, err)
	old := text.Digest("old\n")
	for _, c := range []struct {
		path, before string
		want         error
	}{
		{"docs/a", "", workspace.ErrChanged},
		{"docs/missing", old, workspace.ErrChanged},
		{"docs/up/x", "", workspace.ErrOutside},
		{"docs/in", old, workspace.ErrReadOnly},
		{"docs/.git/config", "", nil},
		{"docs/dir", "", nil},
		{"docs/a/b", "", nil},
		{"docs/loop", "", nil},
		{"docs/\x00", "", nil},
	} {
		err := w.Write(t.Context(), write(c.path, "new", c.before))
		if err == nil || errors.Is(err, workspace.ErrUncertain) || c.want != nil && !errors.Is(err, c.want) {
			t.Errorf("write %q: %v, want %v", c.path, err, c.want)
		}
	}
	if _, err := w.Stat(t.Context(), "docs/missing"); !errors.Is(err, fs.ErrNotExist) || w.read("top") != "old\n" {
		t.Errorf("stat: %v; top holds %q", err, w.read("top"))
	}
	expect.NoError(t, w.Write(t.Context(), write("docs/a", "new", old)))
	if info, err := os.Stat(filepath.Join(w.Root(), "docs/a")); err != nil || info.Mode() != 0o751 || w.read("docs/a") != "new" {
		t.Errorf("after a good write: %v, %v", info, err)
	}
}

// beforeRun lets a test act just ahead of a script.
type beforeRun struct {
	agent.Sandbox
	hook func(script string)
}

func (s beforeRun) Run(ctx context.Context, script string) (agent.ScriptResult, error) {
	s.hook(script)
	return s.Sandbox.Run(ctx, script)
}

func TestWriteWhoseReplyIsLostIsUncertain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remote.Options{})
	files, err := remote.Open(t.Context(), beforeRun{w.provider.Open(w.id), func(script string) {
		if strings.Contains(script, " 'write' ") {
			w.server.CutStreams(1)
		}
	}}, remote.Options{})
	expect.NoError(t, err)
	if err := files.Write(t.Context(), write("a", "new", "")); !errors.Is(err, workspace.ErrUncertain) {
		t.Errorf("Write: %v", err)
	}
	eventually(t, "the write lands", func() bool { return w.read("a") == "new" })
}

func TestWriteThatArrivesAfterItsFenceChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remote.Options{})
	late := write("a", "late", "")
	expect.NoError(t, w.Fence(t.Context(), late.Staging))
	if err := w.Write(t.Context(), late); err == nil || errors.Is(err, workspace.ErrUncertain) || w.read("a") != "" {
		t.Errorf("the write gave %v, and left %q", err, w.read("a"))
	}
	late.Staging += "-next"
	expect.NoError(t, w.Write(t.Context(), late))
}
