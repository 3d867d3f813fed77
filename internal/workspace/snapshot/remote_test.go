//go:build linux

package snapshot_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	fake "github.com/reckon/reckon/internal/fake/e2b"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/internal/workspace/remote"
	"github.com/reckon/reckon/internal/workspace/snapshot"
)

// mergeInSandbox is a planned merge that adds the files a and b.
type mergeInSandbox struct {
	agent.Sandbox
	*snapshot.Remote
	t     *testing.T
	merge snapshot.Merge
	// onCommit stands in for the next request that would put files in place.
	onCommit func(script string)
	// preamble goes before every script, and printed has all that they have printed.
	preamble string
	printed  strings.Builder
}

func (s *mergeInSandbox) Run(ctx context.Context, script string) (agent.ScriptResult, error) {
	arguments, _, _ := strings.Cut(script, "\n")
	if intercept := s.onCommit; intercept != nil && strings.Contains(arguments, "commit") {
		s.onCommit = nil
		intercept(script)
		return agent.ScriptResult{}, errors.New("the connection broke")
	}
	result, err := s.Sandbox.Run(ctx, s.preamble+script)
	s.printed.Write(result.Stdout)
	return result, err
}

func planInSandbox(t *testing.T) *mergeInSandbox {
	ctx := t.Context()
	server := fake.Start(t.TempDir())
	t.Cleanup(server.Close)
	t.Setenv("RECKON_TEST_FAKE_E2B_KEY", fake.APIKey)
	provider, err := e2b.New(e2b.Config{APIURL: server.URL, SandboxURL: server.URL, APIKeyEnv: "RECKON_TEST_FAKE_E2B_KEY"})
	expect.NoError(t, err)
	id, err := provider.Create(ctx, nil, time.Hour)
	expect.NoError(t, err)
	s := &mergeInSandbox{Sandbox: provider.Open(id), t: t}
	opened, err := remote.Open(ctx, s, remote.Options{})
	expect.NoError(t, err)
	s.Remote = &snapshot.Remote{Workspace: opened}

	dir := remote.CopyPath("child")
	base, err := s.Copy(ctx, dir)
	expect.NoError(t, err)
	for _, name := range []string{"a", "b"} {
		expect.NoError(t, os.WriteFile(filepath.Join(opened.InCopy(dir).Root(), name), []byte(name), 0o600))
	}
	theirs, err := s.TakeCopy(ctx, dir)
	expect.NoError(t, err)
	s.merge, err = s.PlanMerge(ctx, base, theirs, snapshot.MergeOptions{})
	expect.NoError(t, err)
	return s
}

func (s *mergeInSandbox) send(script string) {
	_, err := s.Sandbox.Run(s.t.Context(), script)
	expect.NoError(s.t, err)
}

func (s *mergeInSandbox) is(want snapshot.Progress, files string) {
	s.t.Helper()
	got, err := s.Progress(s.t.Context(), s.merge)
	expect.NoError(s.t, err)
	expect.Equal(s.t, "the progress", got, want)
	entries, err := os.ReadDir(s.Workspace.Root())
	expect.NoError(s.t, err)
	var names strings.Builder
	for _, entry := range entries {
		names.WriteString(entry.Name())
	}
	expect.Equal(s.t, "the files", names.String(), files)
}

// cutShort has the sandbox stop after the first file.
func (s *mergeInSandbox) cutShort() {
	s.t.Helper()
	s.onCommit = func(script string) {
		s.send(strings.Replace(script, `mv -fT "$staged" "$5"`, `mv -fT "$staged" "$5"; exit 1`, 1))
	}
	if err := s.Apply(s.t.Context(), s.merge); err == nil || errors.Is(err, agent.ErrRejected) {
		s.t.Fatalf("half a merge ended with %v", err)
	}
	s.is(snapshot.Partial, "a")
}

func TestRemoteMergeThatWasCalledNotBegunCannotLandLate(t *testing.T) {
	s := planInSandbox(t)
	var delayed string
	s.onCommit = func(script string) { delayed = script }
	if err := s.Apply(t.Context(), s.merge); !errors.Is(err, agent.ErrRejected) {
		t.Fatalf("the merge ended with %v", err)
	}
	s.send(delayed)
	s.is(snapshot.NotStarted, "")
}

func TestRemoteMergeWhoseAnswerIsLostSucceeds(t *testing.T) {
	s := planInSandbox(t)
	s.onCommit = s.send
	expect.NoError(t, s.Apply(t.Context(), s.merge))
	s.is(snapshot.Complete, "ab")
}

func TestRemoteMergeThatIsHalfDoneIsCompleted(t *testing.T) {
	s := planInSandbox(t)
	s.cutShort()
	expect.NoError(t, s.Apply(t.Context(), s.merge))
	s.is(snapshot.Complete, "ab")
}

func TestRemoteMergeDoesNotRepeatAChangeThatWasPutBack(t *testing.T) {
	s := planInSandbox(t)
	s.cutShort()
	expect.NoError(t, os.Remove(filepath.Join(s.Workspace.Root(), "a")))
	s.is(snapshot.Diverged, "")
}

// checkpointThenWrite returns a checkpoint from before the file c was written.
func (s *mergeInSandbox) checkpointThenWrite() string {
	checkpoint, err := s.Take(s.t.Context())
	expect.NoError(s.t, err)
	expect.NoError(s.t, os.WriteFile(filepath.Join(s.Workspace.Root(), "c"), []byte("c"), 0o600))
	return checkpoint
}

func anyPath(string) bool { return true }

func TestRemoteRestoreWhoseCallerLeftCannotLandLate(t *testing.T) {
	s := planInSandbox(t)
	// An earlier restore that has ended must not vouch for this one.
	expect.NoError(t, s.Restore(t.Context(), s.checkpointThenWrite(), anyPath))
	checkpoint := s.checkpointThenWrite()
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	var delayed string
	s.onCommit = func(script string) {
		delayed = script
		leave()
	}
	if err := s.Restore(ctx, checkpoint, anyPath); err == nil {
		t.Fatal("a restore that did not happen succeeded")
	}
	s.send(delayed)
	s.is(snapshot.NotStarted, "c")
}

func TestRemoteRestoreBarsTheRequestOfAWorkerThatDied(t *testing.T) {
	s := planInSandbox(t)
	checkpoint := s.checkpointThenWrite()
	s.onCommit = func(delayed string) {
		expect.NoError(t, s.Restore(t.Context(), checkpoint, anyPath))
		s.checkpointThenWrite()
		s.send(delayed)
	}
	_ = s.Restore(t.Context(), checkpoint, anyPath) // Nobody would hear its answer.
	s.is(snapshot.NotStarted, "c")
}
