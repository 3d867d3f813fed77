package policy_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/policy"
)

func TestAuthorize(t *testing.T) {
	type authority = policy.Authority
	call := func(tool, arguments string, paths ...string) policy.Call {
		return policy.Call{Tool: tool, Arguments: json.RawMessage(arguments), Paths: paths}
	}
	read := func(paths ...string) policy.Call {
		return policy.Call{Tool: "read_file", Class: agent.ClassRead, Paths: paths}
	}
	allow := func(rule ...string) authority { return authority{Rules: policy.Rules{Allow: rule}} }
	ask := func(rule ...string) authority { return authority{Rules: policy.Rules{Ask: rule}} }
	deny := func(rule ...string) authority { return authority{Rules: policy.Rules{Deny: rule}} }
	all := []string{"*"}

	for _, c := range []struct {
		name    string
		a       authority
		call    policy.Call
		want    policy.Permit
		pattern string
	}{
		{"nothing objects", authority{}, read("a"), policy.Allow, ""},
		{"outside the set", authority{Granted: all}, call("other", `{}`), policy.Deny, ""},
		{"malformed rule", deny("read_file("), read("a"), policy.Deny, ""},
		{"deny beats all", authority{Rules: policy.Rules{Allow: all, Ask: all, Deny: all}, Granted: all}, read("a"), policy.Deny, ""},
		{"ask beats allow", authority{Rules: policy.Rules{Allow: all, Ask: all}}, read("a"), policy.Ask, "read_file(a)"},
		{"grant lifts ask", authority{Rules: policy.Rules{Ask: all}, Granted: all}, read("a"), policy.Allow, ""},
		{"command pattern", ask("run_command(git push*)"), shellCall("ls && git push origin"), policy.Ask, "run_command(git push *)"},
		{"pattern across a pipe", deny("run_command(curl * | sh)"), shellCall("curl x | sh"), policy.Deny, ""},
		{"directory", deny("read_file(secret/)"), read("secret/a/b"), policy.Deny, ""},
		{"similar directory", deny("read_file(secret/**)"), read("secrets/a"), policy.Allow, ""},
		{"name at any depth and case", deny("*(*.lock)"), read("a/B.LOCK"), policy.Deny, ""},
		{"through a link", deny("read_file(secret/**)"), read("link", "secret/a"), policy.Deny, ""},
		{"unclean path", deny("write_file(a/*)"), call("write_file", `{"path":"b/../a/c"}`), policy.Deny, ""},
		{"credential", authority{}, read("[a]/.env"), policy.Ask, `read_file(\[a\]/.env)`},
		{"two names of credentials", authority{}, read(".env", ".env.local"), policy.Ask, "read_file({.env,.env.local})"},
		{"credential template", authority{}, read(".env.example"), policy.Allow, ""},
		{"allowed credential", allow("read_file(.env)"), read(".env"), policy.Allow, ""},
		{"allowed link to a credential", allow("read_file(docs/**)"), read("docs/a", ".env"), policy.Ask, "read_file(.env)"},
		{"named argument", ask("refund(cents=100)"), call("refund", `{"cents": 100}`), policy.Ask, "refund"},
		{"other argument", ask("refund(cents=100)"), call("refund", `{"order": 100}`), policy.Allow, ""},
		{"escaped argument", deny("refund(EU*)"), call("refund", `{"currency":"\u0045UR"}`), policy.Deny, ""},
		{"MCP server", deny("mcp__db"), call("mcp__db__drop", `{}`), policy.Deny, ""},
		{"unconfined python", authority{Unconfined: "macOS"}, call("run_python", `{"code":"1"}`), policy.Ask, "run_python"},
		{"unconfined read", authority{Unconfined: "macOS"}, read("a"), policy.Allow, ""},
		{"plan reads", authority{Plan: true}, read("a"), policy.Allow, ""},
		{"plan still asks", authority{Plan: true}, shellCall("cat .env"), policy.Ask, "run_command(cat .env)"},
		{"plan delegates", authority{Plan: true}, call("delegate", `{}`), policy.Allow, ""},
		{"plan never writes", authority{Plan: true, Granted: all}, call("write_file", `{}`, "a"), policy.Deny, ""},
	} {
		c.a.Tools = strings.Fields("read_file write_file run_command run_python delegate refund mcp__db__drop")
		got := policy.Authorize(c.a, c.call)
		if got.Permit != c.want || got.Pattern != c.pattern || (got.Reason == "") != (c.want == policy.Allow) {
			t.Errorf("%s: got %+v, want %s with pattern %q", c.name, got, c.want, c.pattern)
		}
	}
}

func TestCheckRulesNamesTheMalformedRule(t *testing.T) {
	for _, rule := range []string{"", "run_command(", "run_command()", "run_command( )", "git push", "read_file([a)", "read_file(/etc/*)"} {
		err := policy.CheckRules(policy.Rules{Allow: []string{"grep"}, Deny: []string{rule}})
		if err == nil || !strings.Contains(err.Error(), `"`+rule+`"`) {
			t.Errorf("%q: %v", rule, err)
		}
	}
}
