package authority_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

const reportPDF = "%PDF-1.4\n/Type /Page\n\xff\x00\r\nstartxref 9 %%EOF\n"

// reportReading is a run that has read report.pdf.
type reportReading struct {
	run *client.Run
	// text and media are the call's result, as the store holds it.
	text  string
	media []chat.Media
}

func readReport(t *testing.T, options worker.Options, content string) reportReading {
	t.Helper()
	script := testsuite.Script(testsuite.Use("read_file", `{"path": "report.pdf"}`), testsuite.Say("done"))
	h := rig.InProcess(t, script, options)
	rig.WriteFile(t, filepath.Join(h.Workspace, "report.pdf"), content)
	run := h.Start(agent.Request{Prompt: "read", Workspace: &agent.Workspace{Root: h.Workspace}})
	rig.Result(t, run, agent.Succeeded)

	callID := events(t, run, agent.EventToolFinished)[0].Data.ID
	stored, err := store.Open(t.Context(), filepath.Join(h.Options.Config.DataDir, "store.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer stored.Close()
	call, err := store.Get(t.Context(), stored, func(tx *store.Tx) store.Call { return tx.Call(callID) })
	if err != nil || call.Result == nil {
		t.Fatalf("call %q has no result: %v", callID, err)
	}
	return reportReading{run: run, text: call.Result.Text, media: call.Result.Media}
}

func TestMediaOutlivesAHookThatOnlyAddsContext(t *testing.T) {
	t.Parallel()
	hook := always(agent.HookPostToolUse, agent.HookOutput{Context: "a remark"})
	got := readReport(t, worker.Options{Hooks: []agent.Hook{hook}}, reportPDF)
	if len(got.media) != 1 || !strings.Contains(got.text, "a remark") {
		t.Fatalf("got %+v", got)
	}
	if content, err := got.run.Artifact(t.Context(), got.media[0].Artifact); string(content) != reportPDF {
		t.Errorf("the artifact holds %q: %v", content, err)
	}
}

func TestHookThatReplacesOrObjectsWithholdsMedia(t *testing.T) {
	t.Parallel()
	for _, output := range []agent.HookOutput{{UpdatedOutput: "nothing here"}, {Block: true, Reason: "private"}} {
		got := readReport(t, worker.Options{Hooks: []agent.Hook{always(agent.HookPostToolUse, output)}}, reportPDF)
		if got.media != nil || !strings.Contains(got.text, "withheld") {
			t.Errorf("after %+v got %+v", output, got)
		}
	}
}

func TestMediaThatHoldsASecretIsNotShown(t *testing.T) {
	t.Parallel()
	config := worker.Config{Models: map[string]worker.Model{"default": {APIKeyEnv: secretEnv}}}
	got := readReport(t, worker.Options{Config: config}, reportPDF+secret)
	if got.media != nil || !regexp.MustCompile(`report.pdf cannot be shown: .* secrets`).MatchString(got.text) {
		t.Errorf("got %+v", got)
	}
}
