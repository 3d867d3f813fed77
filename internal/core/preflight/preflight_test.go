package preflight_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// preflight serves that activity once more, under the key of a run or under a new one.
func (w *world) preflight(r *coretest.Run, in wire.PreflightInput) (wire.PreflightOutput, error) {
	return coretest.Do(r, w.Engine.Planner.Preflight, in)
}

func (w *world) wantNoRun(key string) {
	w.t.Helper()
	w.Read(func(tx *store.Tx) {
		if record, admitted := tx.FindRun(key); admitted {
			w.t.Errorf("the store has the run %+v", record)
		}
	})
}

func TestRefusedRequestLeavesNothingInItsSession(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	for cause, spoil := range map[string]func(*agent.Request){
		`no model profile "gpt-none"`: func(r *agent.Request) { r.Model = "gpt-none" },
		`no agent "nobody"`:           func(r *agent.Request) { r.Agent = "nobody" },
		"output_schema":               func(r *agent.Request) { r.OutputSchema = json.RawMessage(`{"type": 3}`) },
		`no host "elsewhere"`:         func(r *agent.Request) { r.Workspace.Host = "elsewhere" },
		"not under a workspace root":  func(r *agent.Request) { r.Workspace.Root = t.TempDir() },
		"workspace.git":               func(r *agent.Request) { r.Workspace = &agent.Workspace{Git: &agent.Git{URL: "file://" + t.TempDir()}} },
		`no skill "pdf"`:              func(r *agent.Request) { r.Skills = []string{"pdf"} },
		`tools.only names "fly"`:      func(r *agent.Request) { r.Tools.Only = []string{"fly"} },
		"tools: ":                     func(r *agent.Request) { r.Tools.Deny = []string{"run_command(rm"} },
		"which its parent lacks":      func(r *agent.Request) { r.Roles = []agent.Role{{Name: "pilot", Tools: []string{"fly"}}} },
		`target "a.md"`: func(r *agent.Request) {
			r.Targets = []string{"a.md"}
			r.Tools.Deny = []string{"write_file(*.md)"}
		},
	} {
		request := w.InWorkspace("refused")
		request.Scope.Session = "s"
		spoil(&request)
		run := w.Start(request)
		coretest.WantFailure(t, run.End(agent.Failed), agent.CodeInvalidRequest, cause)
		w.wantNoRun(run.Key)
	}
	w.Succeed(coretest.InSession("accepted"))
	coretest.WantRoles(t, w.LastRequest(), "user")
	w.WantRequests(1)
}

func TestRepeatedPreflightKeepsThePlanThoughTheWorkerHasChanged(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")), func(s *coretest.Settings) {
		s.Config.Agents = map[string]agent.Request{"clerk": {Instructions: "Be brief."}}
	})
	request := agent.Request{Prompt: "go", Agent: "clerk"}
	run := w.Start(request)
	w.Options.Config.Agents = nil
	w.Options.Tools = []agent.Tool{coretest.DoNothing("newcomer", agent.ClassRead)}
	w.Restart()
	again, err := w.preflight(run, wire.PreflightInput{Key: run.Key, Request: plainjson.Must(request)})
	expect.NoError(t, err)
	if diff := cmp.Diff(run.Opened, again, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	run.End(agent.Succeeded)
	coretest.WantRoles(t, w.LastRequest(), "user")
	expect.Contains(t, w.LastRequest().System, "Be brief.")
	coretest.WantNoText(t, strings.Join(w.LastRequest().Tools, " "), "newcomer")
}

func TestWorkflowLearnsTheRunsTermsWithItsPresetApplied(t *testing.T) {
	preset := agent.Request{OnUnknown: agent.Stop, Budget: agent.Budget{Timeout: new(agent.Duration(5 * time.Minute))}}
	w := setUp(t, nil, func(s *coretest.Settings) { s.Config.Agents = map[string]agent.Request{"strict": preset} })
	request := w.InWorkspace("Fix the build.\n" + strings.Repeat("More detail. ", 100))
	request.Agent = "strict"
	request.Scope.Tenant = "acme"
	opened := w.Start(request).Opened
	if opened.OnUnknown != agent.Stop || opened.Timeout != 5*time.Minute || opened.Scope.Tenant != "acme" || opened.Host == "" {
		t.Errorf("got %+v", opened)
	}
	if !strings.HasPrefix(opened.Summary, "Fix the build.") || len(opened.Summary) > 210 || strings.Contains(opened.Summary, "\n") {
		t.Errorf("the summary is %q", opened.Summary)
	}
	if opened.RequestDigest != wire.RequestDigest(request) {
		t.Error("the digest is not that of the request as it was sent")
	}
}

func TestRefusalSaysWhoseRunItWas(t *testing.T) {
	w := setUp(t, nil)
	request := agent.Request{Prompt: "go", Model: "none", Scope: agent.Scope{Tenant: "acme"}, Metadata: map[string]string{"ticket": "81"}}
	run := w.Start(request)
	out, err := w.preflight(run, wire.PreflightInput{Key: run.Key, Request: plainjson.Must(request), TakesRefusal: true})
	expect.NoError(t, err)
	if out.Refusal == nil || out.Refusal.Code != agent.CodeInvalidRequest || out.Scope.Tenant != "acme" || out.Metadata["ticket"] != "81" {
		t.Errorf("got %+v", out)
	}
}

func TestCanceledPreflightAdmitsNothingAndFindsWhatWasAdmitted(t *testing.T) {
	w := setUp(t, nil)
	request := plainjson.Must(coretest.InSession("go"))
	admitted := w.Start(coretest.InSession("go"))
	out, err := w.preflight(admitted, wire.PreflightInput{Key: admitted.Key, Request: request, Canceled: true})
	if err != nil || out.Ref.Key != admitted.Key {
		t.Errorf("for a run that holds its session: %+v, %v", out, err)
	}
	admitted.Stop(agent.Errorf(agent.CodeCanceled, "the run was canceled"))

	refused := w.Start(agent.Request{})
	out, err = w.preflight(refused, wire.PreflightInput{Key: refused.Key, Request: request, Canceled: true})
	if err != nil || out.Ref.Key != "" {
		t.Errorf("for one that does not: %+v, %v", out, err)
	}
	w.wantNoRun(refused.Key)
}

func TestRunWithACronScheduleIsRefusedAtEveryFiring(t *testing.T) {
	w := setUp(t, nil)
	request := agent.Request{Prompt: "go"}
	run := w.Start(request)
	_, err := w.preflight(run, wire.PreflightInput{Key: run.Key, Request: plainjson.Must(request), Cron: true})
	if refusal, refused := errors.AsType[*agent.Error](err); !refused || !strings.Contains(refusal.Reason, "Temporal Schedule") {
		t.Errorf("got %v", err)
	}
}

func TestChildThatTheStoreLacksIsLeftToAnotherWorker(t *testing.T) {
	w := setUp(t, nil)
	run := w.Start(agent.Request{})
	if _, err := w.preflight(run, wire.PreflightInput{Key: run.Key, Delegated: true}); !errors.Is(err, task.ErrHandBack) {
		t.Errorf("got %v", err)
	}
}

func TestNullOutputSchemaMeansNone(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("prose")))
	w.Succeed(agent.Request{Prompt: "go", OutputSchema: json.RawMessage("null")})
	coretest.WantNoText(t, strings.Join(w.LastRequest().Tools, " "), "submit_result")
}
