package dispatch_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/testsuite"
)

const reportPDF = "%PDF-1.4\n/Type /Page\n\xff\x00\r\nstartxref 9 %%EOF\n"

// reportReading is a run that has read report.pdf.
type reportReading struct {
	worker *coretest.Worker
	run    *coretest.Run
	// text and media are the call's result, as the store holds it.
	text  string
	media []chat.Media
}

func readReport(t *testing.T, options engine.Options, content string) reportReading {
	t.Helper()
	script := testsuite.Script(testsuite.Use("read_file", `{"path": "report.pdf"}`), testsuite.Say("done"))
	w := coretest.NewWorker(t, script, options)
	w.Put("report.pdf", content)
	r := w.Start(agent.Request{Prompt: "read", Workspace: &agent.Workspace{Root: w.Workspace}})
	r.End(agent.Succeeded)

	callID := calltest.Events(w, r, agent.EventToolFinished)[0].Data.ID
	var call store.Call
	w.Read(func(tx *store.Tx) { call = tx.Call(callID) })
	if call.Result == nil {
		t.Fatalf("call %q has no result", callID)
	}
	return reportReading{worker: w, run: r, text: call.Result.Text, media: call.Result.Media}
}

func TestMediaOutlivesAHookThatOnlyAddsContext(t *testing.T) {
	t.Parallel()
	hook := always(agent.HookPostToolUse, agent.HookOutput{Context: "a remark"})
	got := readReport(t, engine.Options{Hooks: []agent.Hook{hook}}, reportPDF)
	if len(got.media) != 1 || !strings.Contains(got.text, "a remark") {
		t.Fatalf("got %+v", got)
	}
	if content := calltest.Artifact(got.worker, got.run, got.media[0].Artifact); string(content) != reportPDF {
		t.Errorf("the artifact holds %q", content)
	}
}

func TestHookThatReplacesOrObjectsWithholdsMedia(t *testing.T) {
	t.Parallel()
	for _, output := range []agent.HookOutput{{UpdatedOutput: "nothing here"}, {Block: true, Reason: "private"}} {
		got := readReport(t, engine.Options{Hooks: []agent.Hook{always(agent.HookPostToolUse, output)}}, reportPDF)
		if got.media != nil || !strings.Contains(got.text, "withheld") {
			t.Errorf("after %+v got %+v", output, got)
		}
	}
}

func TestMediaThatHoldsASecretIsNotShown(t *testing.T) {
	t.Parallel()
	settings := config.Config{Models: map[string]llm.Profile{"default": {APIKeyEnv: secretEnv}}}
	got := readReport(t, engine.Options{Config: settings}, reportPDF+secret)
	if got.media != nil || !regexp.MustCompile(`report.pdf cannot be shown: .* secrets`).MatchString(got.text) {
		t.Errorf("got %+v", got)
	}
}

func TestRedactedReadCannotBeWrittenBack(t *testing.T) {
	t.Parallel()
	settings := config.Config{
		Models:     map[string]llm.Profile{"default": {APIKeyEnv: secretEnv}},
		MCPServers: map[string]mcp.Server{"s": {Command: "true", Disabled: true, Env: map[string]string{"NODE_ENV": "production"}}},
	}
	w := calltest.Scripted(t, engine.Options{Config: settings},
		testsuite.Use("read_file", calltest.Args{"path": "app.conf"}),
		testsuite.Use("write_file", calltest.Args{"path": "app.conf", "content": "mode=test\nkey=[redacted]\n"}),
		testsuite.Use("edit_file", calltest.Args{"path": "app.conf", "old_string": "production", "new_string": "test"}))
	w.Put("app.conf", "mode=production\nkey="+secret+"\n")
	w.Start(w.InWorkspace("work")).End(agent.Succeeded)
	calltest.Told(t, w, "mode=production\n2\tkey=[redacted]", "holds a secret", "Edited")
	if got := w.File("app.conf"); got != "mode=test\nkey="+secret+"\n" {
		t.Errorf("the file holds %q", got)
	}
}
