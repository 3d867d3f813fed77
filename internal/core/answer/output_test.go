package answer_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

const scoreSchema = `{"type": "object", "required": ["score"], "properties": {"score": {"type": "integer"}}}`

func TestOutputThatMissesItsSchemaIsRepaired(t *testing.T) {
	w := setUp(t, testsuite.Script(
		testsuite.Say("The score is 7."), testsuite.Use("submit_result", `{"score":"seven"}`), testsuite.Use("submit_result", `{"score":7}`),
	))
	if result := w.Succeed(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(scoreSchema)}); string(result.Output) != `{"score":7}` {
		t.Errorf("got %s", result.Output)
	}
	expect.Contains(t, w.LastRequest().Results()[0], "integer")
}

func TestRepairOfOutputIsBounded(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("seven")))
	coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(scoreSchema)}), agent.CodeOutputInvalid, "submit_result")
	w.WantRequests(4)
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
		if result := w.Succeed(agent.Request{Prompt: c.arguments, OutputSchema: json.RawMessage(c.schema)}); string(result.Output) != c.want {
			t.Errorf("%s: got %s, want %s", c.schema, result.Output, c.want)
		}
	}
}

func TestRunWithoutToolsGivesItsOutputAsText(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say(`{"score":"seven"}`), testsuite.Say("```json\n{\"score\":7}\n```")))
	result := w.Succeed(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(scoreSchema), Tools: agent.ToolSet{Profile: agent.ProfileReasoning}})
	if string(result.Output) != `{"score":7}` || len(w.LastRequest().Tools) > 0 {
		t.Errorf("got %s, with the tools %v", result.Output, w.LastRequest().Tools)
	}
	expect.Contains(t, w.LastRequest().System, `"score"`)
}

func TestSubmittedOutputIsMended(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("submit_result", `{"score":"7"}`)))
	if result := w.Succeed(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(scoreSchema)}); string(result.Output) != `{"score":7}` {
		t.Errorf("got %s", result.Output)
	}
}

func TestOutputSchemaThatLoopsIsServedAndOneTooDeepIsRefused(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("submit_result", `{"node":"leaf"}`)))
	const looping = `{"type": "object", "properties": {"node": {"$ref": "#/$defs/node"}},
		"$defs": {"node": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "string"}]}}}`
	if result := w.Succeed(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(looping)}); string(result.Output) != `{"node":"leaf"}` {
		t.Errorf("got %s", result.Output)
	}
	deep := strings.Repeat(`{"items":`, 200) + `{}` + strings.Repeat(`}`, 200)
	coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(deep)}), agent.CodeInvalidRequest, "128 levels")
}

func scored() agent.Request {
	return agent.Request{Prompt: "go", OutputSchema: json.RawMessage(scoreSchema)}
}

func TestAnswerInTextCountsAsTheOutputIfItIsOnlyJSON(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply { return testsuite.Say(r.Prompt()) })
	for answer, accepted := range map[string]bool{
		`{"score":7}`:                        true,
		"\n  {\"score\":7}\n":                true,
		"```\n{\"score\":7}\n```":            true,
		"```JSON\n{\"score\":7}```\n":        true,
		`Here it is: {"score":7}`:            false,
		`{"score":7} {"score":8}`:            false,
		"```json\n{\"score\":7}\n```\nDone.": false,
		`{"score":7.5}`:                      false,
	} {
		request := scored()
		request.Prompt = answer
		request.Budget.MaxTurns = new(1)
		result := w.Finish(request)
		if got := strings.TrimSpace(string(result.Output)); (result.Outcome == agent.Succeeded) != accepted || (got == `{"score":7}`) != accepted {
			t.Errorf("the answer %q ended %s with the output %q", answer, result.Outcome, got)
		}
	}
}

func TestOutputOfAnAnswerThatWasSentBackIsNotKept(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("submit_result", `{"score":1}`), testsuite.Say("I stand by it."), testsuite.Use("submit_result", `{"score":2}`)),
		coretest.WithHooks(objectOnce("Count again.")))
	if result := w.Succeed(scored()); string(result.Output) != `{"score":2}` {
		t.Errorf("the output is %s", result.Output)
	}
	expect.Contains(t, coretest.LastText(w.LastRequest()), "No valid result")
}

func TestCallsBesideTheSubmittedResultAreMadeBeforeTheRunEnds(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("submit_result", `{"score":1}`).And("write_file", args{"path": "a", "content": "late"})))
	request := w.InWorkspace("go")
	request.OutputSchema = json.RawMessage(scoreSchema)
	if result := w.Succeed(request); w.File("a") != "late" || string(result.Output) != `{"score":1}` {
		t.Errorf("the file has %q, and the output is %s", w.File("a"), result.Output)
	}
}

func TestSecretIsTakenOutOfTheOutput(t *testing.T) {
	const secret = "key-0f3a9c27d1e84b56"
	w := setUp(t, testsuite.Script(testsuite.Use("submit_result", args{"score": 1, "note": "use " + secret})), func(s *coretest.Settings) {
		s.Credentials = func(context.Context, agent.Credential) (string, error) { return secret, nil }
	})
	output := w.Succeed(scored()).Output
	expect.Contains(t, string(output), `"use `)
	coretest.WantNoText(t, string(output), secret)
	if !json.Valid(output) {
		t.Errorf("the output is %s", output)
	}
}

func TestWrappedSchemaThatRefersToItselfStillDescribesTheValue(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("submit_result", `{"value":[[1]]}`), testsuite.Use("submit_result", `{"value":[[],[[]]]}`)))
	result := w.Succeed(agent.Request{Prompt: "go", OutputSchema: json.RawMessage(`{"type": "array", "items": {"$ref": "#"}}`)})
	if string(result.Output) != `[[],[[]]]` {
		t.Errorf("the output is %s", result.Output)
	}
	expect.Contains(t, w.LastRequest().Results()[0], "array")
}
