package console

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func bound(h *testsuite.Harness, tenant string) *client.Client {
	return client.New(h.Temporal, client.WithTaskQueue(h.Options.Config.TaskQueue), client.WithTenant(tenant))
}

func sessionNames(t *testing.T, c *client.Client) (names []string) {
	t.Helper()
	for _, session := range all(t, c.Sessions(t.Context())) {
		names = append(names, session.Scope.Session)
	}
	slices.Sort(names)
	return names
}

func managed(session, prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: session}, Workspace: &agent.Workspace{}}
}

func dataFiles(h *testsuite.Harness, pattern string) int {
	paths, _ := filepath.Glob(filepath.Join(h.Options.Config.DataDir, pattern))
	return len(paths)
}

func TestForkGoesItsOwnWayAndOutlivesItsSource(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"the past": {write("a", "1"), testsuite.Use("delegate", args{"role": "aide", "task": "help"})}})
	ctx, source, fork := t.Context(), agent.Scope{Session: "source"}, agent.Scope{Session: "fork"}
	request := managed("source", "the past")
	request.Roles = []agent.Role{{Name: "aide"}}
	run := succeed(t, h, request)
	child := h.Client.Get(childID(t, run))
	check(t, h.Client.ForkSession(ctx, source, fork))
	succeed(t, h, managed("source", "only in the source"))
	refused(t, h.Client.ForkSession(ctx, source, fork), agent.CodeConflict)
	refused(t, h.Client.ForkSession(ctx, agent.Scope{Session: "missing"}, agent.Scope{Session: "x"}), agent.CodeNotFound)
	equal(t, "sessions", sessionNames(t, h.Client), []string{"fork", "source"})

	spent := all(t, h.Client.Usage(ctx, agent.UsageFilter{}))
	equal(t, "directories", []int{dataFiles(h, "workspaces/*/a"), dataFiles(h, "copies/*")}, []int{1, 1})
	check(t, h.Client.DeleteSession(ctx, source))
	equal(t, "directories", []int{dataFiles(h, "workspaces/*"), dataFiles(h, "copies/*")}, []int{0, 0})
	equal(t, "usage", all(t, h.Client.Usage(ctx, agent.UsageFilter{})), spent)
	equal(t, "sessions", sessionNames(t, h.Client), []string{"fork"})
	refused(t, failure(run.Transcript(ctx)), agent.CodeNotFound)
	refused(t, failure(child.Transcript(ctx)), agent.CodeNotFound)
	refused(t, h.Client.DeleteSession(ctx, source), agent.CodeNotFound)

	succeed(t, h, managed("fork", "in the fork"))
	contains(t, lastHeard(h.Model), "the past")
	lacks(t, lastHeard(h.Model), "only in the source")
	succeed(t, h, managed("source", "afresh"))
	equal(t, "a new session of the old name", lastHeard(h.Model), "afresh")
}

func TestUsageIsSummedByTenantAndPeriod(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {testsuite.Use("delegate", args{"role": "aide", "task": "help"})}})
	start := time.Now()
	a := h.Run(agent.Request{Prompt: "go", Scope: agent.Scope{Tenant: "a"}, Roles: []agent.Role{{Name: "aide"}}})
	between := time.Now()
	b := h.Run(agent.Request{Prompt: "hello", Scope: agent.Scope{Tenant: "b"}})
	both := []agent.TenantUsage{{Tenant: "a", Usage: a.Usage}, {Tenant: "b", Usage: b.Usage}}
	usage := func(filter agent.UsageFilter) []agent.TenantUsage { return all(t, h.Client.Usage(t.Context(), filter)) }
	equal(t, "totals", usage(agent.UsageFilter{}), both)
	equal(t, "one tenant's", usage(agent.UsageFilter{Tenant: "b"}), both[1:])
	equal(t, "a bound client's", all(t, bound(h, "a").Usage(t.Context(), agent.UsageFilter{})), both[:1])
	equal(t, "the earlier", usage(agent.UsageFilter{To: between}), both[:1])
	equal(t, "the later", usage(agent.UsageFilter{From: between}), both[1:])
	contains(t, start.UTC().Format(time.DateOnly)+" "+between.UTC().Format(time.DateOnly), usage(agent.UsageFilter{By: "day"})[0].Period+" ")
	refused(t, failure(h.Client.Usage(t.Context(), agent.UsageFilter{By: "week"})), agent.CodeInvalidRequest)
}

func TestBoundClientReachesNothingOfOtherTenants(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {write("a", "1")}})
	ctx, request := t.Context(), managed("s", "go")
	request.Scope.Tenant = "owner"
	id := succeed(t, h, request).ID()
	equal(t, "the owner's sessions", sessionNames(t, bound(h, "owner")), []string{"s"})
	check(t, second(bound(h, "owner").Get(id).File(ctx, "a")))

	for _, tenant := range []string{"other", ""} {
		c := bound(h, tenant)
		run := c.Get(id)
		equal(t, "sessions", sessionNames(t, c), nil)
		for _, err := range []error{
			failure(run.Watch(ctx, "")), failure(run.Transcript(ctx)), second(run.File(ctx, "a")), second(run.Diff(ctx)), second(run.Rewind(ctx, agent.Rewind{Turn: 1})),
		} {
			refused(t, err, agent.CodeNotFound)
		}
		for _, err := range []error{
			c.DeleteSession(ctx, request.Scope), c.ForkSession(ctx, request.Scope, agent.Scope{Session: "mine"}),
			failure(c.Usage(ctx, agent.UsageFilter{Tenant: "owner"})), failure(c.Hosts(ctx)), second(c.RetireHost(ctx, agent.HostLoss{Host: "h", Evidence: "e"})),
			second(c.SweepSandboxes(ctx, true)), second(c.Collect(ctx, agent.Collection{})), second(c.Diagnose(ctx)),
		} {
			refused(t, err, agent.CodeUnauthorized)
		}
	}
}

func TestCollectSparesWhatIsStillNeeded(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{
		"old": {shell("echo old >old")}, "idle": {shell("echo idle >idle")},
		"live": {shell("echo live >live"), question}, "doubt": {write("doubt", "1"), testsuite.Use("lose", nil)},
	})
	ctx := t.Context()
	old, idle, live := succeed(t, h, managed("", "old")), succeed(t, h, managed("named", "idle")), park(t, h, managed("", "live"))
	doubt, settle := leaveOpen(t, h, managed("", "doubt"))
	succeed(t, h, in(h, "", "old"))
	staging := filepath.Join(h.Workspace, "dir", ".reckon-staging-0-1")
	rig.WriteFile(t, staging, "half a write")
	collect := func(what agent.Collection) agent.Collected {
		t.Helper()
		total, err := h.Client.Collect(ctx, what)
		check(t, err)
		equal(t, "skipped", total.Skipped, nil)
		return total
	}
	if young := collect(agent.Collection{OlderThan: agent.Duration(time.Hour)}); young.Runs+young.Paths > 0 {
		t.Errorf("young runs were collected: %+v", young)
	}
	planned := collect(agent.Collection{DryRun: true})
	check(t, second(old.File(ctx, "old")))
	equal(t, "runs and sessions", []int{planned.Runs, planned.Sessions}, []int{2, 2})
	equal(t, "what went", collect(agent.Collection{}), planned)
	refused(t, failure(old.Transcript(ctx)), agent.CodeNotFound)
	equal(t, "managed workspaces", dataFiles(h, "workspaces/*"), 3)
	equal(t, "the user's files", len(tree(t, h.Workspace)), 1)

	check(t, live.Answer(ctx, agent.Answer{Text: "yes"}))
	rig.Result(t, live, agent.Succeeded)
	settle()
	for _, run := range []*client.Run{idle, live, doubt} {
		patch, err := run.Diff(ctx)
		check(t, err)
		contains(t, string(patch), "new file")
	}
	equal(t, "runs", collect(agent.Collection{Sessions: true}).Runs, 3)
	equal(t, "sessions", sessionNames(t, h.Client), nil)
	for _, pattern := range []string{"workspaces/*", "homes/*", "jobs/*", "checkpoints/*/*"} {
		equal(t, pattern, dataFiles(h, pattern), 0)
	}
}

func TestResetOfACollectedRunRepeatsNothing(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {shell("echo line >>log")}})
	run := succeed(t, h, in(h, "", "go"))
	check(t, second(h.Client.Collect(t.Context(), agent.Collection{})))
	_, err := h.Temporal.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: run.ID()}, WorkflowTaskFinishEventId: 4, RequestId: "reset",
	})
	check(t, err)
	equal(t, "error", rig.Result(t, run, agent.Failed).Error.Code, agent.CodeSessionMoved)
	equal(t, "the log", rig.ReadFile(t, filepath.Join(h.Workspace, "log")), "line\n")
}

func TestDoctorFindsWorkersOnDifferentStoresAndAMissingKey(t *testing.T) {
	t.Parallel()
	failing := func(c *client.Client) (lines string) {
		found, err := c.Diagnose(t.Context())
		check(t, err)
		for _, d := range found {
			if d.Health == agent.HealthFailing {
				lines += fmt.Sprintln(d.Check, d.Detail)
			}
		}
		return lines
	}
	h := harness(t, nil)
	equal(t, "failing checks", failing(h.Client), "")
	const unset = "CONSOLE_TEST_UNSET_KEY"
	_ = os.Unsetenv(unset)
	other := rig.InProcess(t, nil, worker.Options{Config: worker.Config{
		TaskQueue: h.Options.Config.TaskQueue, Models: map[string]worker.Model{"keyless": {APIKeyEnv: unset}},
	}})
	var found string
	rig.Eventually(t, "the second worker is noticed", func() bool {
		found = failing(h.Client)
		return strings.Contains(found, "different stores")
	})
	contains(t, found, h.Worker.Host(), "model keyless on "+other.Worker.Host(), unset)
}
