package answer_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

func TestTargetsAreDescribedAndAMissingOneFailsTheRun(t *testing.T) {
	w := setUp(t, testsuite.Script(write("a.md", "A"), testsuite.Say("done")))
	request := w.InWorkspace("go")
	request.Targets = []string{"a.md"}
	want := []agent.File{{Path: "a.md", Size: 1, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("A")))}}
	if diff := cmp.Diff(want, w.Succeed(request).Files); diff != "" {
		t.Error(diff)
	}
	request.Targets = []string{"a.md", "b.md"}
	coretest.WantFailure(t, w.Finish(request), agent.CodeTargetMissing, "b.md")
}

func TestReasoningRunWritesOnlyItsEmptyTargets(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("the report")))
	w.Put("empty.md", " \r\n")
	w.Put("full.md", "mine")
	request := w.InWorkspace("go")
	request.Tools.Profile = agent.ProfileReasoning
	untouched := w.AllFiles()
	if result := w.Succeed(request); result.SideEffects != agent.EffectsNone || !cmp.Equal(w.AllFiles(), untouched) {
		t.Errorf("with no targets: got %+v, and the files %v", result, w.AllFiles())
	}

	request.Targets = []string{"empty.md", "full.md", "docs/new.md"}
	request.Workspace.Writable = []string{"empty.md", "full.md"}
	coretest.WantFailure(t, w.Finish(request), agent.CodeInvalidRequest, "docs/new.md")
	if !cmp.Equal(w.AllFiles(), untouched) {
		t.Errorf("a target was written before all were authorized: %v", w.AllFiles())
	}

	request.Workspace.Writable = nil
	w.Succeed(request)
	if diff := cmp.Diff(map[string]string{"empty.md": "the report", "full.md": "mine", "docs/new.md": "the report"}, w.AllFiles()); diff != "" {
		t.Error(diff)
	}
	expect.Contains(t, w.LastRequest().System, "Your answer is saved")
}

func TestFilledTargetThatFailsItsCheckFailsTheRunAtOnce(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("prose")))
	request := w.InWorkspace("go")
	request.Tools.Profile = agent.ProfileReasoning
	request.Targets = []string{"poem"}
	request.Checks = []agent.Check{{Name: "rhymes", Command: "grep verse poem"}}
	coretest.WantFailure(t, w.Finish(request), agent.CodeChecksFailed, "rhymes")
}

// filling is a request whose answer is written into its targets.
func (w *world) filling(targets ...string) agent.Request {
	request := w.InWorkspace("go")
	request.Tools.Profile = agent.ProfileReasoning
	request.Targets = targets
	return request
}

func TestTargetThatAPersonRefusesKeepsTheOthersUnwritten(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("the report")))
	request := w.filling("a.md", "guarded.md", "z.md")
	request.Tools.Ask = []string{"write_file(guarded.md)"}
	run := w.Start(request)
	expect.Contains(t, w.DecideApproval(run, false).Arguments, "guarded.md", "the report")
	result := run.End(agent.Failed)
	if written := w.AllFiles(); len(written) > 0 || result.SideEffects != agent.EffectsNone || result.Error.Code != agent.CodeTargetMissing {
		t.Errorf("the workspace has %v after %+v", written, result)
	}
}

func TestTargetsAreWrittenTogetherOnceAPersonAgrees(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("the report")))
	request := w.filling("a.md", "guarded.md")
	request.Tools.Ask = []string{"write_file(guarded.md)"}
	run := w.Start(request)
	run.Await(agent.PendingApproval)
	if written := w.AllFiles(); len(written) > 0 {
		t.Errorf("before the approval the workspace has %v", written)
	}
	w.DecideApproval(run, true)
	run.End(agent.Succeeded)
	if diff := cmp.Diff(map[string]string{"a.md": "the report", "guarded.md": "the report"}, w.AllFiles()); diff != "" {
		t.Error(diff)
	}
}

func TestDirectoryInPlaceOfATargetIsNotTheTarget(t *testing.T) {
	w := setUp(t, testsuite.Script(write("report/part1", "x"), testsuite.Say("done")))
	request := w.InWorkspace("go")
	request.Targets = []string{"report"}
	coretest.WantFailure(t, w.Finish(request), agent.CodeTargetMissing, "report")
}

func TestTargetIsDescribedAsTheChecksLeaveIt(t *testing.T) {
	w := setUp(t, testsuite.Script(write("a.md", "raw"), testsuite.Say("done")))
	request := w.InWorkspace("go")
	request.Targets = []string{"a.md"}
	request.Checks = []agent.Check{{Name: "format", Command: "grep -q formatted a.md || printf formatted > a.md"}}
	want := []agent.File{{Path: "a.md", Size: 9, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("formatted")))}}
	if diff := cmp.Diff(want, w.Succeed(request).Files); diff != "" {
		t.Error(diff)
	}
}
