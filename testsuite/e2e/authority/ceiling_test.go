package authority_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestWhatTheWorkerTrustsMayNotLieWhereRunsWrite(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	repository := filepath.Join(root, "shop.git")
	if output, err := exec.Command("git", "init", "--bare", repository).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	config := worker.Config{File: filepath.Join(root, "reckon.yaml"), WorkspaceRoots: []string{root}}
	config.Git.Allow = []string{"file://" + root}
	h := rig.InProcess(t, testsuite.Script(), worker.Options{Config: config})
	for cause, workspace := range map[string]agent.Workspace{
		"reckon.yaml":          {Root: root},
		"where runs can write": {Git: &agent.Git{URL: "file://" + repository}},
	} {
		result := rig.Result(t, h.Start(agent.Request{Prompt: "Go.", Workspace: &workspace}), agent.Failed)
		if result.Error.Code != agent.CodeInvalidRequest || !strings.Contains(result.Error.Reason, cause) {
			t.Errorf("got %v, want a refusal that names %q", result.Error, cause)
		}
	}
}

func TestWorkersAskRuleHoldsUpATarget(t *testing.T) {
	t.Parallel()
	var config worker.Config
	config.Permissions.Ask = []string{"write_file(deploy/**)"}
	h := rig.InProcess(t, testsuite.Script(testsuite.Say("replicas: 0")), worker.Options{Config: config})
	run := h.Start(agent.Request{
		Prompt: "Go.", Workspace: &agent.Workspace{Root: h.Workspace}, Targets: []string{"deploy/new.yaml"},
		Tools: agent.ToolSet{Profile: agent.ProfileReasoning},
	})
	pending := rig.State(t, run, agent.StateNeedsApproval).Pending[0]
	target := filepath.Join(h.Workspace, "deploy", "new.yaml")
	if early := rig.ReadFile(t, target); early != "" {
		t.Fatalf("the target held %q before the approval", early)
	}
	if err := run.Approve(t.Context(), agent.Approval{ID: pending.ID, Approved: true}); err != nil {
		t.Fatal(err)
	}
	if rig.Result(t, run, agent.Succeeded); rig.ReadFile(t, target) != "replicas: 0" {
		t.Errorf("the target holds %q", rig.ReadFile(t, target))
	}
}
