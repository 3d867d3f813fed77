package coretest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// Finish takes a request to its end, whatever that is.
func (w *Worker) Finish(request agent.Request) agent.Result {
	w.t.Helper()
	r := w.Start(request).Advance()
	if r.Result == nil {
		w.t.Fatalf("the run waits for %+v", *r.Pending)
	}
	return *r.Result
}

// Succeed takes a request to its end, which must be a success.
func (w *Worker) Succeed(request agent.Request) agent.Result {
	w.t.Helper()
	return w.Run(request, agent.Succeeded)
}

// DecideApproval approves or denies the call that a run waits with, and returns what the person was shown.
func (w *Worker) DecideApproval(r *Run, approved bool) agent.Pending {
	w.t.Helper()
	pending := r.Await(agent.PendingApproval)
	Decide(r, wire.SignalApprove, agent.Approval{ID: pending.ID, Digest: pending.Digest, Approved: approved})
	return pending
}

// HasFile reports whether the workspace has a file.
func (w *Worker) HasFile(name string) bool {
	_, err := os.Stat(filepath.Join(w.Workspace, name))
	return err == nil
}

// AllFiles returns the content of each file in the workspace, by its path.
func (w *Worker) AllFiles() map[string]string {
	contents := map[string]string{}
	w.Check(fs.WalkDir(os.DirFS(w.Workspace), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			contents[name] = w.File(name)
		}
		return err
	}))
	return contents
}

// WantRequests checks how often the model has been asked.
func (w *Worker) WantRequests(want int) {
	w.t.Helper()
	if got := len(w.Model.Requests()); got != want {
		w.t.Errorf("the model was asked %d times, want %d", got, want)
	}
}

// WantFailure ends the test unless a run failed with a code, for a reason that names the cause.
func WantFailure(t *testing.T, result agent.Result, code agent.Code, cause string) {
	t.Helper()
	if result.Outcome != agent.Failed || result.Error.Code != code || !strings.Contains(result.Error.Reason, cause) {
		t.Fatalf("the run ended %s (%v), want a failure %s that names %q", result.Outcome, result.Error, code, cause)
	}
}

// WantNoText checks that a text has none of the parts.
func WantNoText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%q should not be in %.2000q", part, got)
		}
	}
}

// WantRoles checks the roles of a request's messages, which are given with spaces between them.
func WantRoles(t *testing.T, request testsuite.ModelRequest, want string) {
	t.Helper()
	var roles []string
	for _, message := range request.Messages {
		roles = append(roles, message.Role)
	}
	if got := strings.Join(roles, " "); got != want {
		t.Errorf("the request has the roles %q, want %q", got, want)
	}
}
