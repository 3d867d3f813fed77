package rig

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
)

const (
	// Patience is how long a test waits for anything before it fails. It is no measure of speed.
	Patience  = 3 * time.Minute
	pollEvery = 25 * time.Millisecond
)

// Eventually waits until something holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline, pause := time.Now().Add(Patience), pollEvery; !holds(); pause = min(pause+pause/4, 10*pollEvery) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Result waits for a run to end with the given outcome.
func Result(t testing.TB, run *client.Run, want agent.Outcome) agent.Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	result, err := run.Wait(ctx)
	if err != nil {
		status, _ := run.Status(t.Context())
		t.Fatalf("wait for run %s: %v\nits status: %+v", run.ID(), err, status)
	}
	if result.Outcome != want {
		t.Fatalf("run %s ended %s (%v), want %s; it said %q", run.ID(), result.Outcome, result.Error, want, result.Text)
	}
	return result
}

// State waits for a run to be in a state, and fails at once if it ends instead.
func State(t testing.TB, run *client.Run, want agent.State) (status agent.Status) {
	t.Helper()
	Eventually(t, "run "+run.ID()+" is "+string(want), func() bool {
		var err error
		status, err = run.Status(t.Context())
		if err == nil && status.State == agent.StateDone && want != agent.StateDone {
			t.Fatalf("run %s ended %s (%v) before it was %s", run.ID(), status.Result.Outcome, status.Result.Error, want)
		}
		return err == nil && status.State == want
	})
	return status
}

// History returns the events of a workflow's latest execution.
func History(t testing.TB, temporal temporalclient.Client, id string) (events []*historypb.HistoryEvent) {
	t.Helper()
	for all := temporal.GetWorkflowHistory(t.Context(), id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		events = append(events, must(t, all.Next))
	}
	return events
}

// WriteFile writes a file, with its directories.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// ReadFile returns a file's content, or "" if there is no such file.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return string(content)
}
