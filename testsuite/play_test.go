package testsuite_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/cli/export"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

const recorded = "testdata/refund.jsonl"

func TestSessionPlaysFromWhatTheTranscriptCommandPrints(t *testing.T) {
	t.Parallel()
	story := func(env *testsuite.Env, prompts []string) *testsuite.Run {
		scope := agent.Scope{Session: "s"}
		first := env.Start(agent.Request{Prompt: prompts[0], Scope: scope})
		first.Steer(agent.Steer{Text: "Be quick."})
		first.Approve(agent.Approval{Approved: true})
		return env.Start(agent.Request{Prompt: prompts[1], Scope: scope})
	}
	script := testsuite.Script(refundA7.And("refund", `{"order": `), testsuite.Say("Done."), testsuite.Say("Bye."))
	original := story(testsuite.NewEnv(t, script, withTools(newBank(t).refund(needsApproval))), []string{"Refund <A7>.", "Thanks."})
	var printed bytes.Buffer
	expect.NoError(t, export.JSONLines(&printed, original.Transcript()))

	recording := testsuite.ReadRecording(t, fileWith(t, printed.String()))
	b := newBank(t)
	played := story(testsuite.Play(t, recording, withTools(b.refund(needsApproval))), recording.Prompts())
	wantAnswer(t, played.Result(), "Bye.")
	b.want(t, 500)
}

func fileWith(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func answering(text string) agent.Tool {
	return agent.NewTool("refund", "Refund.", func(context.Context, agent.Call, refundArgs) (string, error) { return text, nil })
}

func TestPlayFailsAtTheFirstDifferenceAndShowsBoth(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prompt, result string
		want           []string
	}{
		"a result": {request.Prompt, "refunded \x1b[2J5", []string{"message 3", `result of "refund"`, `"refunded 500"`, `"refunded \x1b[2J5"`}},
		"a prompt": {"Refund B2.", "other", []string{"message 1", `"Refund order A7."`, `"Refund B2."`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantFailure(t, func(t testing.TB) {
				env := testsuite.Play(t, testsuite.ReadRecording(t, recorded), withTools(answering(c.result)))
				env.Run(agent.Request{Prompt: c.prompt})
			}, c.want...)
		})
	}
}

func TestPlayFailsIfRepliesAreLeftOrLacking(t *testing.T) {
	t.Parallel()
	recording := testsuite.ReadRecording(t, recorded)
	wantFailure(t, func(t testing.TB) {
		testsuite.Play(t, recording, withTools(newBank(t).refund(needsApproval))).Start(request)
	}, "after 1 of the recording's 2 replies")
	recording.Messages = recording.Messages[:3]
	wantFailure(t, func(t testing.TB) {
		testsuite.Play(t, recording, withTools(newBank(t).refund())).Start(request)
	}, "asked for reply 2, and the recording has 1")
}

func TestNormalizeHidesWhatAlwaysDiffers(t *testing.T) {
	t.Parallel()
	recording := testsuite.ReadRecording(t, recorded)
	recording.Normalize = func(text string) string { return regexp.MustCompile(`\d+`).ReplaceAllString(text, "N") }
	wantAnswer(t, testsuite.Play(t, recording, withTools(answering("refunded 7"))).Run(request), "$5")
}

func TestRecordingThatCannotBePlayedIsRefused(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"":                       "no reply",
		"user: Refund order A7.": "message 1 of",
		`{"type": "message"}`:    `the role ""`,
		`{"role": "compaction"}`: "is a compaction",
	} {
		wantFailure(t, func(t testing.TB) { testsuite.Play(t, testsuite.ReadRecording(t, fileWith(t, content)), withTools()) }, want)
	}
}
