package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
)

// controls would clear a terminal, go back to the start of a line and reverse what follows.
const controls = "a\x1b[2J\r\u009b\u202eb"

func TestNothingThatARunSaysCanDriveATerminal(t *testing.T) {
	pending := agent.Pending{Kind: agent.PendingEffect, Tool: controls, Arguments: `{"a":"\u001b[2J"}`, Reason: controls, LastOutput: controls}
	ended := endedWith(agent.Result{Outcome: agent.Succeeded, Text: controls, Changed: []string{controls}, Unresolved: []agent.Pending{pending}})
	s := newServer(t, ended, agent.Status{RunID: "live", Scope: agent.Scope{Session: controls}, Warnings: []string{controls}})
	serve(s, wire.ListHosts, wire.Page[agent.Host]{Items: []agent.Host{{Name: controls}}})
	serve(s, wire.ReadEvents, wire.Events{Last: true, Result: ended.Result, Events: []agent.Event{
		{Type: agent.EventToolOutput, Data: agent.EventData{Text: controls}},
		{Type: agent.EventPending, Data: agent.EventData{Pending: &pending}},
	}})
	for _, line := range []string{"wait fix", "status fix", "status live", "list", "host list", "watch fix"} {
		for _, format := range []string{"--json=false", "--json"} {
			got := s.reckon(0, append(strings.Fields(line), format)...)
			expect.Contains(t, got.stdout, "[2J")
			if strings.ContainsAny(got.stdout+got.stderr, "\x1b\r\u009b\u202e") {
				t.Errorf("%s %s prints %q", line, format, got)
			}
		}
	}
}

func TestJSONKeepsTheControlsThatItEscapes(t *testing.T) {
	s := newServer(t, endedWith(agent.Result{Outcome: agent.Succeeded, Text: controls}))
	var got agent.Result
	if err := json.Unmarshal([]byte(s.reckon(0, "wait", "fix", "--json").stdout), &got); err != nil {
		t.Fatal(err)
	}
	equal(t, "text", got.Text, controls)
}

func TestForeignLinesNeverStartAtTheMargin(t *testing.T) {
	const foreign = "x\nrun fix succeeded"
	status := agent.Status{RunID: "fix", Warnings: []string{foreign}, Outage: &agent.Outage{Reason: foreign}, Refusals: []agent.Refusal{{Reason: foreign}}}
	for _, kind := range []agent.PendingKind{agent.PendingApproval, agent.PendingQuestion, agent.PendingEffect} {
		status.Pending = append(status.Pending, agent.Pending{Kind: kind, Reason: foreign, Arguments: foreign, LastOutput: foreign})
	}
	got := newServer(t, status).reckon(0, "status", "fix").stdout
	expect.Contains(t, got, "  run fix succeeded")
	if strings.Contains(got, "\nrun fix succeeded") {
		t.Errorf("a line passes for reckon's own:\n%s", got)
	}
}

func TestOnlyTheAnswerGoesToStandardOutput(t *testing.T) {
	s := newServer(t, endedWith(agent.Result{
		Outcome:   agent.Succeeded,
		Text:      "Fixed.\n\n",
		Usage:     agent.Usage{ModelCalls: 1, ToolCalls: 2, UnpricedCalls: 1, Tokens: agent.Tokens{PromptTokens: 30, CompletionTokens: 4, CostUSD: 0.00002}},
		Changed:   []string{"a.go", "b.go"},
		Checks:    []agent.CheckReceipt{{Name: "test", Passed: true}, {Name: "lint"}},
		Git:       &agent.GitResult{Head: "abc", Branch: "fix"},
		Truncated: true,
	}))
	got := s.reckon(0, "wait", "fix")
	equal(t, "output", got.stdout, "Fixed.\n")
	equal(t, "summary", got.stderr, `run fix succeeded (1 model call, 2 tool calls, 34 tokens, $0.000020+)
  changed: a.go, b.go
  check test: passed
  check lint: failed
  pushed abc to fix
  the result was cut to size; for all of it: reckon transcript fix
`)

	s.runs[0].Result.Output = []byte(`{"fixed": true}`)
	equal(t, "structured output", s.reckon(0, "wait", "fix").stdout, "{\"fixed\":true}\n")
}

func TestSuggestedCommandSurvivesAShell(t *testing.T) {
	const id = `it's "$HOME"; a *`
	words, err := shell.Fields((&app{dataDir: "/my data"}).suggest("resume", id), func(string) string { return "expanded" })
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "words", words, []string{"reckon", "resume", id, "--data-dir", "/my data"})
}

func TestFileIsPipedByteForByte(t *testing.T) {
	s := newServer(t)
	serve(s, wire.ReadFile, wire.Chunk{Data: []byte("\xff\x1b\r\n")})
	serve(s, wire.ReadArtifact, wire.Chunk{Data: []byte("<ok>")})
	equal(t, "to a pipe", s.reckon(0, "get", "fix", "a.bin").stdout, "\xff\x1b\r\n")
	equal(t, "bytes as JSON", s.reckon(0, "get", "fix", "a.bin", "--json").stdout, "{\"base64\":\"/xsNCg==\"}\n")
	equal(t, "text as JSON", s.reckon(0, "get", "fix", "log", "--artifact", "--json").stdout, "{\"text\":\"<ok>\"}\n")
}

func TestListHasARowForEachRunUpToItsLimit(t *testing.T) {
	s := newServer(t)
	equal(t, "no runs as JSON", s.reckon(0, "list", "--json").stdout, "[]\n")
	s.runs = []agent.Status{
		{RunID: "a", State: agent.StateRunning, Turn: 2, Scope: agent.Scope{Session: "two\tcells\nand lines"}},
		endedWith(agent.Result{Outcome: agent.Failed}),
		{RunID: "c"},
	}
	var rows []string
	for line := range strings.Lines(s.reckon(0, "list", "--limit", "2").stdout) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	equal(t, "rows", rows, []string{"ID STATE TURN STARTED SESSION COST", "a running 2 two cells and lines", "fix failed 0"})
}

func TestRewindSaysWhatItDidNotUndo(t *testing.T) {
	s := newServer(t)
	serve(s, wire.Rewind, agent.Rewound{
		Files:         []string{"a.go"},
		FileCount:     1,
		Standing:      []agent.StandingEffect{{RunID: "fix", Turn: 3, Tool: "charge", Arguments: "{}"}},
		StandingCount: 1,
	})
	expect.Contains(t, s.reckon(0, "rewind", "fix", "--turn", "2").stdout, "restored 1 file\n", "not undone", "turn 3 of fix: charge {}")
	equal(t, "asked", s.sent[0].(wire.Inquiry[wire.RewindInput]).Input.Rewind, agent.Rewind{Turn: 2})
}

func TestUpkeepFailsIfAPartOfItDoes(t *testing.T) {
	s := newServer(t)
	serve(s, wire.SweepSandboxes, []agent.Orphan{{ID: "a", Killed: true}, {ID: "b", Error: "timeout"}})
	expect.Contains(t, s.reckon(exitFailed, "sandbox", "sweep").stdout, "not killed: timeout")

	serve(s, wire.Census, []wire.Identity{{Host: "a"}})
	serve(s, wire.Examine, []agent.Diagnosis{{Check: "disk", Health: agent.HealthWarning}})
	s.reckon(0, "doctor")
	serve(s, wire.Examine, []agent.Diagnosis{{Check: "disk", Health: agent.HealthFailing}})
	expect.Contains(t, s.reckon(exitFailed, "doctor").stdout, "disk on a")
}

func TestAbandoningASandboxSendsTheEvidence(t *testing.T) {
	s := newServer(t)
	serve(s, wire.AbandonSandbox, wire.None{})
	expect.Contains(t, s.reckon(0, "sandbox", "close", "a", "--abandon", "--evidence", "shut down").stdout, "closed sandbox a")
	equal(t, "asked", s.sent[0].(wire.Inquiry[wire.AbandonInput]).Input, wire.AbandonInput{Sandbox: "a", Evidence: "shut down"})
}

func TestDryRunsAreSentAndReportedAsSuch(t *testing.T) {
	s := newServer(t)
	serve(s, wire.SweepSandboxes, []agent.Orphan{{ID: "a"}})
	expect.Contains(t, s.reckon(0, "sandbox", "sweep", "--dry-run").stdout, "would be killed")
	serve(s, wire.CollectRecords, agent.Collected{Runs: 2, Sessions: 1, Bytes: 3 << 19})
	expect.Contains(t, s.reckon(0, "gc", "--dry-run").stdout, "would delete 2 runs, 1 session and 1.5 MiB")

	equal(t, "the sweep is dry", s.sent[0].(wire.Inquiry[wire.SweepInput]).Input.DryRun, true)
	collection := s.sent[1].(wire.Inquiry[wire.CollectInput]).Input
	equal(t, "the collection is dry", collection.DryRun, true)
	equal(t, "the age that is spared", time.Since(collection.Before).Round(time.Hour), 30*24*time.Hour)
}
