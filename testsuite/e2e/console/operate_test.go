package console

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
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

func TestBoundClientReachesNothingOfOtherTenants(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {write("a", "1")}})
	ctx, request := t.Context(), managed("s", "go")
	request.Scope.Tenant = "owner"
	id := succeed(t, h, request).ID()
	expect.Equal(t, "the owner's sessions", sessionNames(t, bound(h, "owner")), []string{"s"})
	expect.NoError(t, second(bound(h, "owner").Get(id).File(ctx, "a")))

	for _, tenant := range []string{"other", ""} {
		c := bound(h, tenant)
		run := c.Get(id)
		expect.Equal(t, "sessions", sessionNames(t, c), nil)
		for _, err := range []error{
			failure(run.Watch(ctx, "")), failure(run.Transcript(ctx)), second(run.File(ctx, "a")), second(run.Diff(ctx)), second(run.Rewind(ctx, agent.Rewind{Turn: 1})),
			c.CloseSandbox(ctx, "any"),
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

func TestResetOfACollectedRunRepeatsNothing(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {shell("echo line >>log")}})
	run := succeed(t, h, in(h, "", "go"))
	expect.NoError(t, second(h.Client.Collect(t.Context(), agent.Collection{})))
	_, err := h.Temporal.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: run.ID()}, WorkflowTaskFinishEventId: 4, RequestId: "reset",
	})
	expect.NoError(t, err)
	expect.Equal(t, "error", rig.Result(t, run, agent.Failed).Error.Code, agent.CodeSessionMoved)
	expect.Equal(t, "the log", rig.ReadFile(t, filepath.Join(h.Workspace, "log")), "line\n")
}

func TestDoctorFindsWorkersOnDifferentStoresAndAMissingKey(t *testing.T) {
	t.Parallel()
	failing := func(c *client.Client) (lines string) {
		found, err := c.Diagnose(t.Context())
		expect.NoError(t, err)
		for _, d := range found {
			if d.Health == agent.HealthFailing {
				lines += fmt.Sprintln(d.Check, d.Detail)
			}
		}
		return lines
	}
	h := harness(t, nil)
	expect.Equal(t, "failing checks", failing(h.Client), "")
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
	expect.Contains(t, found, h.Worker.Host(), "model keyless on "+other.Worker.Host(), unset)
}
