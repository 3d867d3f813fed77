package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
)

func TestDecisionGoesToTheOnlyPendingThingOfItsKind(t *testing.T) {
	for line, want := range map[string]any{
		"approve fix --grant all --digest d0 --by ann": agent.Approval{ID: "p1", Approved: true, Grant: agent.GrantAll, Digest: "d0", By: "ann"},
		"deny fix -m never":                            agent.Approval{ID: "p1", Message: "never", By: whoami()},
		"deny fix unheard-of --by ann":                 agent.Approval{ID: "unheard-of", By: "ann"},
		"answer fix north --by ann":                    agent.Answer{ID: "p2", Text: "north", By: "ann"},
		"answer fix p2 north --by ann":                 agent.Answer{ID: "p2", Text: "north", By: "ann"},
		"steer fix hurry --key k":                      agent.Steer{Text: "hurry", Key: "k"},
		// The command never attests, on a person's behalf, that the effects have stopped.
		"reconcile fix --verdict applied --digest d0 --evidence ledger --by ann": agent.Reconciliation{
			ID:       "p3",
			Digest:   "d0",
			Verdict:  agent.VerdictApplied,
			Evidence: "ledger",
			By:       "ann",
		},
	} {
		s := newServer(t, waitingFor(approval, question, inDoubt))
		equal(t, "output", s.reckon(0, strings.Fields(line)...).stdout, "accepted\n")
		encoded, err := json.Marshal(want)
		expect.NoError(t, err)
		equal(t, line, s.sent, []any{json.RawMessage(encoded)})
	}
}

func TestDecisionThatIsUnclearIsNotSent(t *testing.T) {
	second := approval
	second.ID = "p9"
	s := newServer(t, waitingFor(approval, second, inDoubt))
	expect.Contains(t, s.reckon(exitUsage, "approve", "fix").stderr, "name one", "p1  deploy", "p9  deploy")
	expect.Contains(t, s.reckon(exitFailed, "answer", "fix", "north").stderr, "is not waiting for an answer")
	expect.Contains(t, s.reckon(exitUsage, "reconcile", "fix", "--verdict", "applied").stderr, "--digest d3", "without a terminal")
	equal(t, "sent", s.sent, nil)
}

func TestRefusedDecisionFailsAndGivesItsCodeAsJSON(t *testing.T) {
	s := newServer(t, waitingFor(approval))
	s.ack = agent.Ack{Code: agent.CodeStaleDigest, Reason: "it has changed"}
	equal(t, "in words", s.reckon(exitFailed, "approve", "fix").stdout, "")
	expect.Contains(t, s.reckon(exitFailed, "approve", "fix", "--json").stdout, `"accepted":false`, `"code":"stale_digest"`)
}

// typing returns a command whose user types the lines, and then closes the input.
func typing(t *testing.T, lines ...string) *app {
	input := make(chan string, len(lines))
	for _, line := range lines {
		input <- line
	}
	close(input)
	original := typed
	t.Cleanup(func() { typed = original })
	typed = func() <-chan string { return input }
	return &app{stderr: io.Discard}
}

func TestApprovalTakesOnlyAClearAnswer(t *testing.T) {
	for _, c := range []struct {
		typed   []string
		pattern string
		want    agent.Approval
	}{
		{typed: []string{"Y"}, want: agent.Approval{Approved: true}},
		{typed: []string{"", "yes please", "no", "too risky"}, want: agent.Approval{Message: "too risky"}},
		{typed: []string{"p", "n", ""}},
		{typed: []string{"p"}, pattern: "deploy(*)", want: agent.Approval{Approved: true, Grant: agent.GrantPattern}},
		{typed: []string{"all"}, want: agent.Approval{Approved: true, Grant: agent.GrantAll}},
	} {
		got, err := typing(t, c.typed...).askApproval(t.Context(), agent.Pending{Digest: "d1", Pattern: c.pattern})
		if err != nil {
			t.Fatal(err)
		}
		c.want.Digest = "d1"
		c.want.By = whoami()
		equal(t, fmt.Sprint(c.typed), got, c.want)
	}
}

func TestWhatWasTypedBeforeTheQuestionDecidesNothing(t *testing.T) {
	s := newServer(t, waitingFor(approval))
	run := (&connection{temporal: s, options: temporalclient.Options{DataConverter: converter.GetDefaultDataConverter()}}).client("reckon").Get("fix")
	if err := typing(t, "yes").interview(t.Context(), run, approval); !errors.Is(err, io.EOF) {
		t.Errorf("the interview ended with %v", err)
	}
	equal(t, "sent", s.sent, nil)
}

func TestVerdictNeedsEvidenceAndAWordThatAllHasStopped(t *testing.T) {
	sandbox := agent.Pending{Kind: agent.PendingSandbox}
	effect := agent.Pending{Kind: agent.PendingEffect}
	for _, c := range []struct {
		pending agent.Pending
		typed   []string
		want    agent.Reconciliation
	}{
		{effect, []string{"a", "ap", "", "ledger", "y"}, agent.Reconciliation{Verdict: agent.VerdictApplied, Evidence: "ledger", EffectsStopped: true}},
		{effect, []string{"ab", "no access"}, agent.Reconciliation{Verdict: agent.VerdictAbandon, Evidence: "no access"}},
		{sandbox, []string{"applied", "ad", "box", "list"}, agent.Reconciliation{Verdict: agent.VerdictAdopt, SandboxID: "box", Evidence: "list"}},
	} {
		got, err := typing(t, c.typed...).askReconciliation(t.Context(), c.pending, agent.Reconciliation{})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, fmt.Sprint(c.typed), got, c.want)
	}
	for _, lines := range [][]string{{"later"}, {"not", "ledger", "no"}, {"applied", "ledger"}} {
		if _, err := typing(t, lines...).askReconciliation(t.Context(), effect, agent.Reconciliation{}); !errors.Is(err, errUndecided) {
			t.Errorf("%q ends with %v, want no decision", lines, err)
		}
	}
}

func TestCommandThatFindsNoWorkerSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t, waitingFor(approval))
		s.unserved = true
		expect.Contains(t, s.reckon(exitFailed, "approve", "fix").stderr, "no worker", "nothing was sent")
		equal(t, "sent", s.sent, nil)
	})
}
