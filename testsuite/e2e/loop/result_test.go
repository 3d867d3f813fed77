package loop

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/plainjson"
	"github.com/reckon/reckon/testsuite"
)

const scoreSchema = `{"type": "object", "required": ["score"], "properties": {"score": {"type": "integer"}}}`

func TestOutputThatMissesItsSchemaIsRepaired(t *testing.T) {
	w := setUp(t, testsuite.Script(
		testsuite.Say("The score is 7."), testsuite.Use("submit_result", `{"score":"seven"}`), testsuite.Use("submit_result", `{"score":7}`),
	))
	if result := w.succeed(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(scoreSchema)}); string(result.Output) != `{"score":7}` {
		t.Errorf("got %s", result.Output)
	}
	wantText(t, w.last().Results()[0], "integer")
}

func TestRepairOfOutputIsBounded(t *testing.T) {
	w := setUp(t, always(testsuite.Say("seven")))
	wantFailure(t, w.run(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(scoreSchema)}), agent.CodeOutputInvalid, "submit_result")
	w.wantRequests(4)
}

func TestOutputOfAnyShapeCanBeSubmitted(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		var offer struct {
			Tools []struct {
				Function struct{ Parameters jsonschema.Schema }
			}
		}
		_ = json.Unmarshal(r.Body, &offer)
		parameters := offer.Tools[slices.Index(r.Tools, "submit_result")].Function.Parameters
		if _, err := parameters.Resolve(nil); err != nil || parameters.Type != "object" {
			return testsuite.Reply{Status: 400, Text: fmt.Sprintf("parameters of type %q: %v", parameters.Type, err)}
		}
		return testsuite.Use("submit_result", r.Prompt())
	})
	for _, c := range []struct{ schema, arguments, want string }{
		{`{}`, `{"a":1}`, `{"a":1}`},
		{`true`, `{"value":1}`, `1`},
		{`{"enum": ["yes", "no"]}`, `{"value":"no"}`, `"no"`},
		{`{"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}`, `{"value":[1,2]}`, `[1,2]`},
	} {
		if result := w.succeed(agent.Request{Prompt: c.arguments, OutputSchema: json.RawMessage(c.schema)}); string(result.Output) != c.want {
			t.Errorf("%s: got %s, want %s", c.schema, result.Output, c.want)
		}
	}
}

func TestRunWithoutToolsGivesItsOutputAsText(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say(`{"score":"seven"}`), testsuite.Say("```json\n{\"score\":7}\n```")))
	result := w.succeed(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(scoreSchema), Tools: agent.ToolSet{Profile: agent.ProfileReasoning}})
	if string(result.Output) != `{"score":7}` || len(w.last().Tools) > 0 {
		t.Errorf("got %s, with the tools %v", result.Output, w.last().Tools)
	}
	wantText(t, w.last().System, `"score"`)
}

func TestResultOverItsLimitIsCutAndKeptWhole(t *testing.T) {
	long := strings.Repeat("é<", 200_000)
	w := setUp(t, testsuite.Script(testsuite.Say(long)))
	run := w.Start(agent.Request{Prompt: "go"})
	result := w.wait(run)
	if encoded, _ := plainjson.Marshal(result); len(encoded) > 256<<10 || !result.Truncated || result.Text == "" || !strings.HasPrefix(long, result.Text) {
		t.Errorf("the result has %d bytes; truncated: %v", len(encoded), result.Truncated)
	}
	if whole := w.artifact(run, result.Artifact); whole != long {
		t.Errorf("the artifact has %d bytes of %d", len(whole), len(long))
	}
}

func TestTargetsAreDescribedAndAMissingOneFailsTheRun(t *testing.T) {
	w := setUp(t, testsuite.Script(write("a.md", "A"), testsuite.Say("done")))
	request := w.inWorkspace("go")
	request.Targets = []string{"a.md"}
	want := []agent.File{{Path: "a.md", Size: 1, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("A")))}}
	if diff := cmp.Diff(want, w.succeed(request).Files); diff != "" {
		t.Error(diff)
	}
	request.Targets = []string{"a.md", "b.md"}
	wantFailure(t, w.run(request), agent.CodeTargetMissing, "b.md")
}

func TestReasoningRunWritesOnlyItsEmptyTargets(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("the report")))
	w.put("empty.md", "")
	w.put("full.md", "mine")
	request := w.inWorkspace("go")
	request.Tools.Profile = agent.ProfileReasoning
	untouched := w.files()
	if result := w.succeed(request); result.SideEffects != agent.EffectsNone || !cmp.Equal(w.files(), untouched) {
		t.Errorf("with no targets: got %+v, and the files %v", result, w.files())
	}

	request.Targets = []string{"empty.md", "full.md", "docs/new.md"}
	request.Workspace.Writable = []string{"empty.md", "full.md"}
	wantFailure(t, w.run(request), agent.CodeInvalidRequest, "docs/new.md")
	if !cmp.Equal(w.files(), untouched) {
		t.Errorf("a target was written before all were authorized: %v", w.files())
	}

	request.Workspace.Writable = nil
	w.succeed(request)
	if diff := cmp.Diff(map[string]string{"empty.md": "the report", "full.md": "mine", "docs/new.md": "the report"}, w.files()); diff != "" {
		t.Error(diff)
	}
	wantText(t, w.last().System, "Your answer is saved")
}
