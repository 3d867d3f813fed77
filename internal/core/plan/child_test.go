package plan_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/fake/expect"
)

func roleNames(p *plan.Plan) string {
	var names []string
	for _, role := range p.Roles {
		names = append(names, role.Name)
	}
	return strings.Join(names, " ")
}

// leading returns the plan of a run with all tools and the given roles.
func leading(t *testing.T, roles ...agent.Role) *plan.Plan {
	t.Helper()
	request := withOnly()
	request.Roles = roles
	p := equipped(t, request)
	expect.NoError(t, p.ChooseRoles(t.Context(), &config.Config{}))
	return p
}

func TestImpossibleRoleIsRefusedInARequestAndLeftOutOfAWorkers(t *testing.T) {
	t.Parallel()
	for cause, role := range map[string]agent.Role{
		"which its parent lacks":   {Tools: []string{"web_fetch"}},
		"is concurrent_safe":       {Tools: []string{"write_file"}, ConcurrentSafe: true},
		"not positive":             {Timeout: new(agent.Duration(0))},
		`model profile "large"`:    {Model: "large"},
		"not a usable JSON Schema": {OutputSchema: json.RawMessage(`{"type": 3}`)},
	} {
		role.Name = "odd"
		request := withOnly()
		request.Roles = []agent.Role{role}
		wantRefusal(t, equipped(t, request).ChooseRoles(t.Context(), &config.Config{}), agent.CodeInvalidRequest, cause)

		p := equipped(t, withOnly())
		expect.NoError(t, p.ChooseRoles(t.Context(), &config.Config{Roles: []agent.Role{role, {Name: "sound"}}}))
		if got := roleNames(p); got != "sound explore" {
			t.Errorf("%s: the run has the roles %q", cause, got)
		}
	}
}

func TestRequestMayReplaceTheBuiltInRoleButNotTheWorkers(t *testing.T) {
	t.Parallel()
	p := leading(t, agent.Role{Name: "explore", Instructions: "Wander."})
	if len(p.Roles) != 1 || plan.Explores(p.Roles[0]) || !plan.Explores(leading(t).Roles[0]) {
		t.Errorf("the roles are %+v", p.Roles)
	}
	request := withOnly()
	request.Roles = []agent.Role{{Name: "auditor"}}
	wantRefusal(t, equipped(t, request).ChooseRoles(t.Context(), &config.Config{Roles: request.Roles}), agent.CodeInvalidRequest, `"auditor"`)
}

func TestRolesOfRequestAndWorkerShareOneLimit(t *testing.T) {
	t.Parallel()
	var roles []agent.Role
	for n := range 33 {
		roles = append(roles, agent.Role{Name: fmt.Sprint("role", n)})
	}
	request := withOnly()
	request.Roles = roles[:16]
	expect.NoError(t, equipped(t, request).ChooseRoles(t.Context(), &config.Config{Roles: roles[16:32]}))
	wantRefusal(t, equipped(t, request).ChooseRoles(t.Context(), &config.Config{Roles: roles[16:]}), agent.CodeInvalidRequest, "more than 32")
}

func TestRoleInARemoteSandboxMayWrite(t *testing.T) {
	t.Parallel()
	choose := func(role agent.Role) error {
		p := equipped(t, withOnly())
		p.Sandbox = "session"
		p.Request.Roles = []agent.Role{role}
		return p.ChooseRoles(t.Context(), &config.Config{})
	}
	expect.NoError(t, choose(agent.Role{Name: "reader", Tools: []string{"read_file", "refund"}}))
	expect.NoError(t, choose(agent.Role{Name: "writer"}))
}

func TestTeamToolsAreOfferedOnlyWhereTheyHaveAUse(t *testing.T) {
	t.Parallel()
	wantTools(t, leading(t, agent.Role{Name: "writer"}), "child_merge delegate read_file refund run_command submit_result write_file")
	wantTools(t, leading(t), "delegate read_file refund run_command submit_result write_file")

	alone := equipped(t, agent.Request{})
	expect.NoError(t, alone.ChooseRoles(t.Context(), &config.Config{}))
	wantTools(t, alone, "refund submit_result")
}

func TestGreatGrandchildCannotDelegate(t *testing.T) {
	t.Parallel()
	role := agent.Role{Name: "helper"}
	p := leading(t, role)
	for generation, delegates := range []bool{true, true, false} {
		child, err := p.ForChild("key", role, plan.Delegation{Task: "help"})
		expect.NoError(t, err)
		if child.Offers(plan.Delegate) != delegates || (len(child.Roles) > 0) != delegates {
			t.Errorf("generation %d has the tools %q and the roles %q", generation+1, child.ToolNames(), roleNames(child))
		}
		p = child
	}
}

func TestChildKeepsItsParentsLimitsAndNoneOfItsDuties(t *testing.T) {
	t.Parallel()
	parent := leading(t)
	parent.Model = "large"
	parent.Writable.Writable = []string{"docs/"}
	parent.Request = agent.Request{
		Prompt:       "Lead.",
		Instructions: "You lead.",
		Scope:        agent.Scope{Tenant: "acme"},
		Images:       []string{"a picture"},
		Workspace:    &agent.Workspace{Git: &agent.Git{URL: "u", Push: "work"}, Setup: []string{"make"}},
		Tools:        agent.ToolSet{Deny: []string{"read_file(.env)"}, Ask: []string{"refund"}},
		Targets:      []string{"docs/a.md"},
		Checks:       []agent.Check{{Name: "test", Command: "make test"}},
		OutputSchema: json.RawMessage(`{}`),
		OnUnknown:    agent.Stop,
		Budget:       agent.Budget{Deadline: time.Unix(2e9, 0)},
	}
	child, err := parent.ForChild("key", agent.Role{Name: "reader", Instructions: "You read.", ConcurrentSafe: true}, plan.Delegation{Task: "Read."})
	expect.NoError(t, err)
	want := agent.Request{
		Prompt:       "Read.",
		Instructions: "You read.",
		Scope:        parent.Request.Scope,
		Workspace:    &agent.Workspace{},
		Tools:        parent.Request.Tools,
		OnUnknown:    agent.Stop,
		Budget:       parent.Request.Budget,
	}
	if diff := cmp.Diff(want, child.Request); diff != "" {
		t.Error(diff)
	}
	if child.Model != "large" || !slices.Equal(child.Writable.Writable, []string{"docs/"}) {
		t.Errorf("the child has the model %q, and may write %q", child.Model, child.Writable.Writable)
	}
	wantTools(t, child, "read_file")
}

func TestChildGetsTheFilesAndSchemaThatArePassedOn(t *testing.T) {
	t.Parallel()
	parent := drafted(agent.Request{
		Images:       []string{"first", "second"},
		Attachments:  []agent.Attachment{{Name: "third"}, {Name: "fourth"}},
		OutputSchema: json.RawMessage(`{"title":"parent"}`),
	})
	role := agent.Role{Name: "reader", OutputSchema: json.RawMessage(`{"title":"role"}`)}
	child, err := parent.ForChild("key", role, plan.Delegation{Task: "Read.", Images: []int{2, 1}, UseOutputSchema: true})
	expect.NoError(t, err)
	want := agent.Request{Prompt: "Read.", Images: []string{"second"}, Attachments: []agent.Attachment{{Name: "third"}}, OutputSchema: parent.Request.OutputSchema}
	if diff := cmp.Diff(want, child.Request); diff != "" {
		t.Error(diff)
	}
}

func TestDelegationThatCannotBeServedSaysWhatToChange(t *testing.T) {
	t.Parallel()
	parent := drafted(agent.Request{Images: []string{"only"}})
	for advice, asked := range map[string]plan.Delegation{
		"the task is empty":            {Task: " \n"},
		"leave out use_output_schema":  {Task: "Read.", UseOutputSchema: true},
		"image 1 cannot be passed on":  {Task: "Read.", Images: []int{0, 1}},
		"image -1 cannot be passed on": {Task: "Read.", Images: []int{-1}},
	} {
		_, err := parent.ForChild("key", agent.Role{Name: "reader"}, asked)
		expect.Contains(t, fmt.Sprint(err), advice)
	}
}

func TestOnlyCallsToAReadOnlyRoleRunSideBySide(t *testing.T) {
	t.Parallel()
	p := leading(t, agent.Role{Name: "writer"})
	for arguments, want := range map[string]bool{
		`{"role": "explore", "task": "Look."}`: true,
		`{"role": "writer", "task": "Write."}`: false,
		`{"role": "nobody"}`:                   false,
		`{"role": "explore", "task": 7}`:       false,
		`{"role": "explore"`:                   false,
	} {
		if got := p.DelegatesConcurrently(arguments); got != want {
			t.Errorf("%s is concurrent: %v", arguments, got)
		}
	}
}

func TestRolesAreFoundByAllTheToolsThatATaskNeeds(t *testing.T) {
	t.Parallel()
	p := leading(t, agent.Role{Name: "clerk", Tools: []string{"read_file", "refund"}}, agent.Role{Name: "writer"})
	for needed, want := range map[string]string{
		"read_file":         "clerk writer explore",
		"read_file refund":  "clerk writer",
		"refund write_file": "writer",
		"submit_result":     "",
	} {
		if got := strings.Join(p.RolesWith(strings.Fields(needed)), " "); got != want {
			t.Errorf("the roles with %s are %q, want %q", needed, got, want)
		}
	}
}
