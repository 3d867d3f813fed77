package plan_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/policy"
)

func TestRequestAddsToTheWorkersRulesAndAHermeticOneDropsItsAllowances(t *testing.T) {
	t.Parallel()
	worker := policy.Rules{Allow: []string{"grep"}, Ask: []string{"refund"}, Deny: []string{"deploy"}}
	p := drafted(agent.Request{Tools: agent.ToolSet{Ask: []string{"glob"}, Deny: []string{"merge"}}})
	want := policy.Rules{Allow: []string{"grep"}, Ask: []string{"refund", "glob"}, Deny: []string{"deploy", "merge"}}
	if diff := cmp.Diff(want, p.Rules(worker)); diff != "" {
		t.Error(diff)
	}
	p.Request.Hermetic = true
	want.Allow = nil
	if diff := cmp.Diff(want, p.Rules(worker)); diff != "" {
		t.Error(diff)
	}
}

func TestErrorMayNameOnlyAFileThatNoRuleGuards(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		rules policy.Rules
		want  bool
	}{
		{policy.Rules{}, true},
		{policy.Rules{Deny: []string{"write_file(keys/**)"}}, true},
		{policy.Rules{Deny: []string{"read_file(docs/**)"}}, true},
		{policy.Rules{Deny: []string{"read_file(keys/**)"}}, false},
		{policy.Rules{Ask: []string{"read_file(keys/list.txt)"}}, false},
		{policy.Rules{Deny: []string{"list_dir(keys)"}}, false},
	} {
		if got := plan.MayName(c.rules, "keys/list.txt"); got != c.want {
			t.Errorf("under %+v the file may be named: %v", c.rules, got)
		}
	}
	if plan.MayName(policy.Rules{}, "keys/prod.pem") {
		t.Error("a file that may hold credentials may be named")
	}
}

func TestRunIsRefusedOnlyIfItsDeliveryIsDeniedOutright(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		rules   policy.Rules
		refusal string
		warning string
	}{
		{rules: policy.Rules{Ask: []string{"write_file", "git_push"}}},
		{rules: policy.Rules{Deny: []string{"write_file(src/**)", "git_push(branch=main)"}}},
		{rules: policy.Rules{Deny: []string{"write_file(docs/**)"}}, refusal: `target "docs/a.md"`},
		{rules: policy.Rules{Deny: []string{"git_push(branch=work)"}}, refusal: "workspace.git.push"},
		{rules: policy.Rules{Deny: []string{"run_command(git push*)"}}, warning: "rules call that git_push"},
		{rules: policy.Rules{Deny: []string{"run_command(git push*)"}, Ask: []string{"git_push"}}},
	} {
		p := drafted(agent.Request{Targets: []string{"notes.md", "docs/a.md"}, Workspace: &agent.Workspace{Git: &agent.Git{Push: "work"}}})
		err := p.CheckDelivery(c.rules)
		if c.refusal != "" {
			wantRefusal(t, err, agent.CodeInvalidRequest, c.refusal)
			continue
		}
		warned := strings.Join(p.Warnings, "\n")
		if err != nil || (warned == "") != (c.warning == "") || !strings.Contains(warned, c.warning) {
			t.Errorf("under %+v: %v, with the warnings %q", c.rules, err, warned)
		}
	}
}
