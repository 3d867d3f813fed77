package policy_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/reckon/reckon/policy"
)

func permit(rules policy.Rules, tool, arguments string) policy.Permit {
	authority := policy.Authority{Tools: []string{tool}, Rules: rules}
	return policy.Authorize(authority, policy.Call{Tool: tool, Arguments: json.RawMessage(arguments)}).Permit
}

type denialCase struct {
	rule, tool, arguments string
	denied                bool
}

func checkDenials(t *testing.T, cases []denialCase) {
	t.Helper()
	for _, c := range cases {
		got := permit(policy.Rules{Deny: []string{c.rule}}, c.tool, c.arguments)
		if denied := got == policy.Deny; denied != c.denied {
			t.Errorf("under the denial %s, %s %s gets %s", c.rule, c.tool, c.arguments, got)
		}
	}
}

func TestRuleMayUseClaudeCodesNameForATool(t *testing.T) {
	checkDenials(t, []denialCase{
		{"Bash(touch:*)", "run_command", `{"command": "touch a"}`, true},
		{"Bash(touch:*)", "run_command", `{"command": "ls"}`, false},
		{"Read(./secrets/**)", "read_file", `{"path": "secrets/a"}`, true},
		{"Read(./secrets/**)", "list_dir", `{"path": "secrets"}`, true},
		{"Read(./secrets/**)", "write_file", `{"path": "secrets/a"}`, false},
		{"Edit(*.lock)", "write_file", `{"path": "a/b.lock"}`, true},
		{"Edit", "edit_file_hashed", `{"path": "a"}`, true},
		{"Agent(Explore)", "delegate", `{"role": "explore", "task": "look"}`, true},
		{"Task(tester)", "delegate", `{"role": "explore", "task": "tester"}`, false},
		{"WebSearch", "web_search", `{"query": "a"}`, true},
		{"B*", "run_command", `{"command": "ls"}`, false},
	})
}

func TestRuleComparesNumbersByValue(t *testing.T) {
	checkDenials(t, []denialCase{
		{"pay(cents=100)", "pay", `{"cents": 100.0}`, true},
		{"pay(cents=100)", "pay", `{"cents": 1e2}`, true},
		{"pay(cents=100)", "pay", `{"cents": 100.000000000000000001}`, true},
		{"pay(cents=1.0E2)", "pay", `{"cents": 100}`, true},
		{"pay(100)", "pay", `{"cents": 1000e-1}`, true},
		{"pay(cents=*000)", "pay", `{"cents": 5e3}`, true},
		{"pay(cents=0)", "pay", `{"cents": -0}`, true},
		{"pay(cents=100)", "pay", `{"cents": 100.5}`, false},
		{"pay(cents=100)", "pay", `{"cents": 1e999999999}`, false},
		{"pay(order=9007199254740993)", "pay", `{"order": 9007199254740992}`, false},
		{"pay(version=1.1)", "pay", `{"version": "1.10"}`, false},
	})
}

func TestRuleOnAPathBindsEveryToolThatComesForTheFile(t *testing.T) {
	checkDenials(t, []denialCase{
		{"read_file(secrets/)", "grep", `{"pattern": "a", "path": "secrets"}`, true},
		{"read_file(secrets/)", "edit_file", `{"path": "SECRETS/a"}`, true},
		{"read_file(secrets/)", "mcp__fs__read", `{"path": "/srv/app/secrets/a"}`, true},
		{"read_file(path=secrets/*)", "read_file", `{"path": "./b/../Secrets/a"}`, true},
		{"write_file(*.lock)", "multi_edit", `{"path": "a.lock"}`, true},
		{"read_file(secrets)", "mcp__chat__post", `{"text": "secrets"}`, false},
		{"read_file(secrets/)", "list_dir", `{"path": "secrets"}`, false},
		{"read_file", "grep", `{"pattern": "a"}`, false},
		{"read_file(limit=5)", "grep", `{"pattern": "a", "limit": 5}`, false},
	})
}

func TestScreenHidesWhatIsDeniedOrHasNotBeenAskedAbout(t *testing.T) {
	rules := policy.Rules{Deny: []string{"read_file(denied/)", "grep(*.min.js)"}, Ask: []string{"*", "read_file(asked/)"}}
	whole := policy.NewScreen(rules, "grep", []string{"."})
	for file, hidden := range map[string]bool{"a/Denied/b": true, "a.min.js": true, "asked/a": true, "a.js": false} {
		if whole.Hides(file) != hidden {
			t.Errorf("%s is hidden: %v", file, !hidden)
		}
	}
	approved := policy.NewScreen(rules, "grep", []string{"asked"})
	if approved.Hides("asked/a") || !approved.Hides("asked/denied/a") {
		t.Error("an approval must lift the ask, and only that")
	}
}

// A matcher that tried each of the pattern's 4^30 alternatives would never return.
func TestPatternWithManyAlternativesIsMatched(t *testing.T) {
	rules := policy.Rules{Deny: []string{"read_file(" + strings.Repeat("{*,*,*,*}", 30) + "z)"}}
	if err := policy.CheckRules(rules); err != nil {
		t.Fatal(err)
	}
	screen := policy.NewScreen(rules, "grep", nil)
	if !screen.Hides("quiz") || screen.Hides("question") {
		t.Error("the rule must hide what ends in z, and only that")
	}
}

func TestRuleThatCanNeverMatchIsFound(t *testing.T) {
	box := policy.Toolbox{Unlisted: []string{"mcp__far__"}, Schemas: map[string]json.RawMessage{
		"run_command":    json.RawMessage(`{"properties": {"command": {"type": "string"}}}`),
		"read_file":      json.RawMessage(`{"properties": {"path": {"type": "string"}}}`),
		"todo_read":      json.RawMessage(`{"properties": {}}`),
		"mcp__near__get": json.RawMessage(`{"type": "object"}`),
		"refund": json.RawMessage(`{"properties": {"cents": {"type": "integer"}, "rush": {"type": "boolean"},
			"currency": {"enum": ["EUR", "USD"]}}}`),
	}}
	sound := []string{
		"*", "*(secrets/)", "Bash(A=1 make)", "Read(./.env)", "git_push(release/*)", "refund(cents=1e2)", "refund(cents=1*)",
		"refund(EUR)", "refund(rush=true)", "mcp__*", "mcp__far", "mcp__far__any(a=b)", "mcp__near", "mcp__near__get(a=b)",
	}
	if idle := policy.IdleRules(policy.Rules{Deny: sound}, box); len(idle) > 0 {
		t.Errorf("sound rules were found idle: %+v", idle)
	}
	for _, rule := range []string{
		"refunds", "bash", "WebFetch(domain:a.example)", "mcp__fa", "mcp__other__*", "mcp__near__put",
		"refund(amount=5)", "refund(cents>100)", "refund(cents=>100)", "refund(cents = 100)", "refund(rush=yes)",
		"refund(currency=eur)", "refund(GBP)", "todo_read(a)", "run_command(command=rm *)",
		"Read(//etc/passwd)", "Read(~/.ssh/**)", "read_file(../a)", "git_push(refs/heads/main)", "git_push(origin main)",
	} {
		if idle := policy.IdleRules(policy.Rules{Ask: []string{rule}}, box); len(idle) != 1 || idle[0].Rule != rule {
			t.Errorf("%s: got %+v", rule, idle)
		}
	}
}
