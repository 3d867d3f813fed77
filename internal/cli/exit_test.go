package cli

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
)

func TestMistakesInTheCommandLineEndWithStatus2AndSendNothing(t *testing.T) {
	s := newServer(t, waitingFor(approval))
	for line, hint := range map[string]string{
		"statsu fix":                       "unknown command",
		"status":                           "usage: reckon status ID",
		"status fix --verbose":             "unknown flag",
		"status fix --log-level loud":      "loud",
		"status fix --config missing.yaml": "missing.yaml",
		"run":                              "say what to do",
		"run Go --session a --continue":    "continue",
		"run Go --continue":                "there is no session to continue",
		"run Go --session a/b/c/d":         "is not TENANT/PROJECT/SESSION",
		"run Go --attach missing.png":      "attachment missing.png",
		"run -f missing.yaml":              "request missing.yaml",
		"list --state busy":                "needs_approval",
		"list --limit -1":                  "--limit",
		"transcript fix --format pdf":      "text, jsonl or html",
		"watch fix --cursor nonsense":      "is not a cursor",
		"rewind fix":                       `"turn"`,
		"session":                          "[list fork delete]",
		"session lst":                      "unknown command",
		"session delete acme/":             "is not TENANT/PROJECT/SESSION",
		"host retire a":                    `"evidence"`,
		"usage --from yesterday":           "--from",
		"gc --older-than -1h":              "cannot be negative",
		"codec":                            "no encryption.keys",
	} {
		got := s.reckon(exitUsage, strings.Fields(line)...)
		expect.Contains(t, got.stderr, hint)
		equal(t, "the output of "+line, got.stdout, "")
	}
	equal(t, "sent", s.sent, nil)
}

func TestExitStatusTellsTheOutcome(t *testing.T) {
	for _, c := range []struct {
		result agent.Result
		status exitStatus
		words  string
	}{
		{agent.Result{Outcome: agent.Succeeded}, 0, "run fix succeeded"},
		{agent.Result{Outcome: agent.Failed, Error: agent.Errorf(agent.CodeChecksFailed, "lint")}, 1, "checks_failed: lint"},
		{agent.Result{Outcome: agent.Failed, Error: agent.Errorf(agent.CodeInvalidRequest, "no")}, 2, "run fix failed"},
		{agent.Result{Outcome: agent.Unknown, Unresolved: []agent.Pending{inDoubt}}, 3, "reckon reconcile fix p3 --digest d3"},
		{agent.Result{Outcome: "of a later release"}, 3, "unknown outcome"},
		{agent.Result{Outcome: agent.Canceled}, 4, "was canceled"},
	} {
		s := newServer(t, endedWith(c.result))
		expect.Contains(t, s.reckon(c.status, "wait", "fix").stderr, c.words)
		expect.Contains(t, s.reckon(c.status, "wait", "fix", "--json").stdout, `"outcome":"`+string(c.result.Outcome))
		expect.Contains(t, s.reckon(0, "status", "fix").stdout, c.words)
	}
}

func TestRunThatDoesNotExistIsAFailure(t *testing.T) {
	s := newServer(t)
	for _, command := range []string{"status", "wait", "resume", "cancel", "approve", "reconcile"} {
		expect.Contains(t, s.reckon(exitFailed, command, "typo").stderr, `there is no run "typo"`)
	}
}

func TestCauseOfAnAbortDecidesTheStatus(t *testing.T) {
	for cause, want := range map[error]struct {
		status int
		stderr string
	}{
		errInterrupted:                       {130, ""},
		errTerminated:                        {143, ""},
		errors.New("the server has stopped"): {1, "reckon: the server has stopped\n"},
	} {
		ctx, abort := context.WithCancelCause(t.Context())
		abort(cause)
		var stderr strings.Builder
		a := &app{stderr: &stderr, understood: true}
		equal(t, "status", a.report(ctx, nil, context.Canceled), want.status)
		equal(t, "message", stderr.String(), want.stderr)
		equal(t, "status of a run that ended all the same", a.report(ctx, nil, exitCanceled), 4)
	}
}

func TestVersionNeedsNoConfiguration(t *testing.T) {
	expect.Contains(t, newServer(t).reckon(0, "version", "--config", "missing.yaml", "--json").stdout, `"platform":`)
}
