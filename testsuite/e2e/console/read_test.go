package console

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func said(messages []agent.Message) (lines []string) {
	for _, m := range messages {
		for _, call := range m.Calls {
			m.Text += call.Name + string(call.Arguments)
		}
		lines = append(lines, fmt.Sprint(m.Turn, " ", m.Role, " ", m.Text))
	}
	return lines
}

// tree describes every file under a directory.
func tree(t *testing.T, top string) map[string]string {
	t.Helper()
	files := map[string]string{}
	expect.NoError(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		content, err := os.Readlink(path)
		if err != nil {
			content = fmt.Sprintf("%o %.20q %s", info.Mode()&0o100, rig.ReadFile(t, path), text.Digest(rig.ReadFile(t, path)))
		}
		files[strings.TrimPrefix(path, top)] = content
		return nil
	}))
	return files
}

func gitApply(t *testing.T, dir string, patch []byte) {
	t.Helper()
	apply := exec.Command("git", "apply")
	apply.Dir, apply.Stdin = dir, bytes.NewReader(patch)
	if output, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("git apply: %v\n%s\n%.1000s", err, output, patch)
	}
}

func TestTranscriptIsTheSessionUpToTheRunInPages(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é<\"x", 100_000) // several pages, cut inside characters and escapes
	h := rig.InProcess(t, plays{"one": {testsuite.Use("mail", `{"to":"a"}`), testsuite.Say(long)}}.respond,
		worker.Options{Tools: []agent.Tool{mail}, Config: worker.Config{Models: map[string]worker.Model{"default": {ContextWindow: 1_000_000}}}})
	scope := agent.Scope{Session: "s"}
	one := succeed(t, h, agent.Request{Prompt: "one", Scope: scope})
	two := succeed(t, h, agent.Request{Prompt: "two", Scope: scope})
	want := []string{"1 user one", `1 assistant mail{"to":"a"}`, "1 tool sent", "2 assistant " + long}
	expect.Equal(t, "the first run's", said(all(t, one.Transcript(t.Context()))), want)
	expect.Equal(t, "the second run's", said(all(t, two.Transcript(t.Context()))), append(want, "1 user two", "1 assistant done"))

	artifact := rig.Result(t, one, agent.Succeeded).Artifact
	whole, err := two.Artifact(t.Context(), artifact)
	expect.NoError(t, err)
	expect.Equal(t, "the artifact with the whole answer", string(whole), long)
	refused(t, second(succeed(t, h, agent.Request{Prompt: "stranger"}).Artifact(t.Context(), artifact)), agent.CodeNotFound)
}

func TestFilesAreReadOnTheHostThatHasThem(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {write("a", "1\n")}})
	config := h.Options.Config
	config.Store, config.DataDir, config.WorkspaceRoots = filepath.Join(t.TempDir(), "store.db"), "", nil
	config.TaskQueue += "-two"
	one := rig.InProcess(t, nil, worker.Options{Config: config})
	other := rig.InProcess(t, nil, worker.Options{Config: config})
	run := succeed(t, one, agent.Request{Prompt: "go", Workspace: &agent.Workspace{Host: other.Worker.Host()}})
	for range 6 {
		patch, err := run.Diff(t.Context())
		expect.NoError(t, err)
		expect.Contains(t, string(patch), "+1")
	}
	other.Worker.Stop()
	_, err := one.Client.RetireHost(t.Context(), agent.HostLoss{Host: other.Worker.Host(), Evidence: "stopped"})
	expect.NoError(t, err)
	refused(t, second(run.File(t.Context(), "a")), agent.CodeHostLost)
	expect.Equal(t, "messages without the host", len(all(t, run.Transcript(t.Context()))), 4)
	refused(t, second(one.Client.RetireHost(t.Context(), agent.HostLoss{Host: one.Worker.Host(), Evidence: "a mistake"})), agent.CodeOwnerAlive)
}

func TestReadWithNoWorkerSaysSo(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, rig.Shared(t), nil)
	if err := failure(f.Client.Sessions(t.Context())); !errors.Is(err, client.ErrNoWorker) {
		t.Errorf("got %v, want ErrNoWorker", err)
	}
}
