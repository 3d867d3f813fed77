package policy_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/reckon/reckon/policy"
)

func judgePath(rules policy.Rules, granted []string, path string) policy.Judgement {
	arguments, _ := json.Marshal(map[string]string{"path": path})
	authority := policy.Authority{Tools: []string{"write_file"}, Rules: rules, Granted: granted}
	return policy.Authorize(authority, policy.Call{Tool: "write_file", Arguments: arguments})
}

func TestRuleWithManyAlternativesIsJudged(t *testing.T) {
	rules := policy.Rules{Deny: []string{"write_file(" + strings.Repeat("{*,*,*,*}", 40) + "zz)"}}
	for path, want := range map[string]policy.Permit{"a/abcdefgh": policy.Allow, "a/abcdefghzz/b": policy.Deny} {
		if got := judgePath(rules, nil, path); got.Permit != want {
			t.Errorf("%s: got %+v", path, got)
		}
	}
}

func TestCommandThatMultipliesItsShellsIsDenied(t *testing.T) {
	script := "find . " + strings.Repeat(`-exec sh \; `, 9000) + "<<EOF\n#" + strings.Repeat("x", 140_000) + "\nEOF"
	if got := judgeCommand(policy.Authority{}, script); got.Permit != policy.Deny || !strings.Contains(got.Reason, "write it to a file") {
		t.Errorf("got %+v", got)
	}
}

func FuzzShell(f *testing.F) {
	for _, seed := range []string{`env A=1 sh -c 'eval "git $x"' | cat <<< a > b`, "find . -exec sh \\; <<E\nls $((1+`a`))\nE", `f(){ f|f& }`, strings.Repeat("$(", 3000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, command string) {
		denying := policy.Authority{Rules: policy.Rules{Deny: []string{"run_command(forbidden*)"}}, Granted: []string{"*"}}
		if got := judgeCommand(denying, "forbidden a\n"+command); got.Permit != policy.Deny {
			t.Fatalf("%q hides the line before it: %+v", command, got)
		}
		asking := policy.Authority{Rules: policy.Rules{Ask: []string{"run_command"}}}
		asked := judgeCommand(asking, command)
		asking.Granted = []string{asked.Pattern}
		if asked.Permit == policy.Allow || asked.Pattern != "" && judgeCommand(asking, command).Permit != policy.Allow {
			t.Fatalf("%q gives %+v, and granting that does not settle it", command, asked)
		}
	})
}

func FuzzRules(f *testing.F) {
	f.Add("docs/**/*.{md,txt}", "docs/a/b.md")
	f.Add("[a", "{a,b}/[c]*")
	f.Fuzz(func(t *testing.T, pattern, path string) {
		rule := []string{"write_file(" + pattern + ")"}
		denied := judgePath(policy.Rules{Deny: rule}, nil, path).Permit == policy.Deny
		asked := judgePath(policy.Rules{Ask: rule}, nil, path)
		if denied != (asked.Permit != policy.Allow) {
			t.Fatalf("%q on %q: denied is %t, and as an ask it gives %+v", pattern, path, denied, asked)
		}
		if asked.Pattern != "" && judgePath(policy.Rules{Ask: rule}, []string{asked.Pattern}, path).Permit != policy.Allow {
			t.Fatalf("%q on %q: granting %q does not settle it", pattern, path, asked.Pattern)
		}
	})
}
