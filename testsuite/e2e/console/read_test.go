package console

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace/e2b"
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
	check(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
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
	equal(t, "the first run's", said(all(t, one.Transcript(t.Context()))), want)
	equal(t, "the second run's", said(all(t, two.Transcript(t.Context()))), append(want, "1 user two", "1 assistant done"))

	artifact := rig.Result(t, one, agent.Succeeded).Artifact
	whole, err := two.Artifact(t.Context(), artifact)
	check(t, err)
	equal(t, "the artifact with the whole answer", string(whole), long)
	refused(t, second(succeed(t, h, agent.Request{Prompt: "stranger"}).Artifact(t.Context(), artifact)), agent.CodeNotFound)
}

func TestTranscriptShowsEachMessageOnceAcrossCompactions(t *testing.T) {
	t.Parallel()
	const turns = 12
	var asked atomic.Int32
	h := rig.InProcess(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if len(r.Tools) == 0 {
			return testsuite.Say("the summary")
		}
		n := asked.Add(1)
		if n > turns {
			return testsuite.Say("done")
		}
		return testsuite.Reply{Text: fmt.Sprint("step ", n, strings.Repeat(" words", 1200))}.And("mail", args{"to": fmt.Sprint(n)})
	}, worker.Options{Tools: []agent.Tool{mail}, Config: worker.Config{Models: map[string]worker.Model{"default": {ContextWindow: 16_000, MaxOutputTokens: 2000}}}})
	messages := all(t, succeed(t, h, agent.Request{Prompt: "go"}).Transcript(t.Context()))
	if !slices.ContainsFunc(messages, func(m agent.Message) bool { return m.Role == "compaction" && m.Text == "the summary" }) {
		t.Error("the transcript shows no summary")
	}
	equal(t, "messages", len(slices.DeleteFunc(messages, func(m agent.Message) bool { return m.Role == "compaction" })), 1+2*turns+1)
}

func TestDiffIsAPatchThatGitApplies(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {
		write("new dir/née.txt", "no newline"),
		question,
		shell(`rm gone; chmod +x script; ln -s script link; printf 'b\r\n' >>crlf; seq 100000 >long; printf '\0\1\2' >binary`),
	}})
	elsewhere := t.TempDir()
	for _, dir := range []string{h.Workspace, elsewhere} {
		for _, name := range []string{"gone", "script", "crlf", "same"} {
			rig.WriteFile(t, filepath.Join(dir, name), "a\r\n")
		}
	}
	run := park(t, h, in(h, "", "go"))
	patch, err := run.Diff(t.Context())
	check(t, err)
	contains(t, string(patch), "+no newline")
	check(t, run.Answer(t.Context(), agent.Answer{Text: "yes"}))
	rig.Result(t, run, agent.Succeeded)

	want := tree(t, h.Workspace)
	equal(t, "files", len(want), 7)
	rig.WriteFile(t, filepath.Join(h.Workspace, "same"), "a person's later edit")
	patch, err = run.Diff(t.Context())
	check(t, err)
	gitApply(t, elsewhere, patch)
	equal(t, "the patched copy", tree(t, elsewhere), want)

	patch, err = succeed(t, h, in(h, "", "nothing")).Diff(t.Context())
	check(t, err)
	equal(t, "the diff of a run that changed nothing", string(patch), "")
}

func TestFileComesWholeAndOnlyFromTheWorkspace(t *testing.T) {
	t.Parallel()
	h := harness(t, nil)
	content := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	outside := filepath.Join(t.TempDir(), "outside")
	rig.WriteFile(t, outside, "private")
	rig.WriteFile(t, filepath.Join(h.Workspace, "dir", "data"), string(content))
	rig.WriteFile(t, filepath.Join(h.Workspace, "huge"), "")
	check(t, errors.Join(os.Symlink(outside, filepath.Join(h.Workspace, "link")), os.Truncate(filepath.Join(h.Workspace, "huge"), 65<<20)))

	run := succeed(t, h, in(h, "", "go"))
	got, err := run.File(t.Context(), "./dir/data")
	check(t, err)
	equal(t, "content", text.Digest(got), text.Digest(content))
	refused(t, second(run.File(t.Context(), "missing")), agent.CodeNotFound)
	for _, path := range []string{outside, "../outside", "link", "dir", "huge"} {
		refused(t, second(run.File(t.Context(), path)), agent.CodeInvalidRequest)
	}
	refused(t, second(succeed(t, h, agent.Request{Prompt: "go"}).File(t.Context(), "dir/data")), agent.CodeNotFound)
}

func TestSandboxCanBeReadListedAndClosedAndItsTargetsOutliveIt(t *testing.T) {
	t.Parallel()
	cloud := testsuite.NewE2B(t)
	h := rig.InProcess(t, plays{"go": {shell("echo report >report.md; echo note >note"), question}}.respond,
		worker.Options{Config: worker.Config{E2B: e2b.Config{APIURL: cloud.URL, SandboxURL: cloud.URL, APIKeyEnv: e2bKeyEnv}}})
	request := agent.Request{Prompt: "go", Scope: agent.Scope{Session: "s"}, Workspace: &agent.Workspace{Sandbox: "e2b"}, Targets: []string{"report.md"}}
	run := park(t, h, request)
	note, err := run.File(t.Context(), "note")
	check(t, err)
	equal(t, "a file of the live sandbox", string(note), "note\n")
	listed := all(t, h.Client.Sandboxes(t.Context()))
	id := cloud.Live()[0].ID
	equal(t, "sandboxes", listed, []agent.SessionSandbox{{ID: id, Provider: "e2b", Phase: "ready", Generation: 1, Scope: request.Scope, RunID: run.ID()}})
	refused(t, h.Client.CloseSandbox(t.Context(), id), agent.CodeSessionBusy)
	check(t, run.Answer(t.Context(), agent.Answer{Text: "yes"}))
	rig.Result(t, run, agent.Succeeded)
	refused(t, second(run.Rewind(t.Context(), agent.Rewind{Turn: 1})), agent.CodeConflict)

	refused(t, bound(h, "other").CloseSandbox(t.Context(), id), agent.CodeNotFound)
	check(t, h.Client.CloseSandbox(t.Context(), id))
	equal(t, "live sandboxes", len(cloud.Live()), 0)
	report, err := run.File(t.Context(), "report.md")
	check(t, err)
	equal(t, "the target", string(report), "report\n")
	patch, err := run.Diff(t.Context())
	check(t, err)
	dir := t.TempDir()
	gitApply(t, dir, patch)
	equal(t, "a patched file", rig.ReadFile(t, filepath.Join(dir, "note")), "note\n")

	request.Prompt, request.Targets = "again", nil
	succeed(t, h, request)
	equal(t, "live sandboxes", len(cloud.Live()), 1)
	check(t, h.Client.DeleteSession(t.Context(), request.Scope))
	rig.Eventually(t, "the deleted session's sandbox is gone", func() bool { return len(cloud.Live()) == 0 })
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
		check(t, err)
		contains(t, string(patch), "+1")
	}
	other.Worker.Stop()
	_, err := one.Client.RetireHost(t.Context(), agent.HostLoss{Host: other.Worker.Host(), Evidence: "stopped"})
	check(t, err)
	refused(t, second(run.File(t.Context(), "a")), agent.CodeHostLost)
	equal(t, "messages without the host", len(all(t, run.Transcript(t.Context()))), 4)
	refused(t, second(one.Client.RetireHost(t.Context(), agent.HostLoss{Host: one.Worker.Host(), Evidence: "a mistake"})), agent.CodeOwnerAlive)
}

func TestReadWithNoWorkerSaysSo(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, rig.Shared(t), nil)
	if err := failure(f.Client.Sessions(t.Context())); !errors.Is(err, client.ErrNoWorker) {
		t.Errorf("got %v, want ErrNoWorker", err)
	}
}
