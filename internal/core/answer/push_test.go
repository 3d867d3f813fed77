package answer_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/testsuite"
)

// edit adds a file, and answers.
var edit = testsuite.Script(write("NEWS", "changed\n"), testsuite.Say("done"))

func pushing(url string) agent.Request {
	return agent.Request{Prompt: "Add the news", Workspace: &agent.Workspace{Git: &agent.Git{URL: url, Push: "work"}}}
}

func (w *world) git(server *gitserver.Server, arguments ...string) string {
	w.t.Helper()
	out, err := server.Git("repo", arguments...)
	w.Check(err)
	return out
}

func TestPushedCommitHoldsTheChangesAndNamesItsRun(t *testing.T) {
	w := setUp(t, edit)
	server, url := w.ServeGit(gitserver.Options{})
	result := w.Succeed(pushing(url))
	want := &agent.GitResult{Base: w.git(server, "rev-parse", "main"), Head: w.git(server, "rev-parse", "work"), Branch: "work"}
	if diff := cmp.Diff(want, result.Git); diff != "" {
		t.Error(diff)
	}
	expect.Contains(t, w.git(server, "show", "work"), "Add the news", "Reckon-Run: "+result.RunID, "+changed")
	if parent := w.git(server, "rev-parse", "work^"); parent != want.Base {
		t.Errorf("the commit's parent is %s", parent)
	}
}

func TestPushWhoseAnswerIsLostIsFoundOnTheBranch(t *testing.T) {
	w := setUp(t, edit)
	server, url := w.ServeGit(gitserver.Options{AfterPush: func() bool { return false }})
	result := w.Succeed(pushing(url))
	if head := w.git(server, "rev-parse", "work"); result.Git.Head != head || server.Pushes() != 1 {
		t.Errorf("after %d pushes the branch is at %s, and the result has %+v", server.Pushes(), head, result.Git)
	}
}

func TestPushDoesNotOverwriteSomeoneElsesCommit(t *testing.T) {
	w := setUp(t, edit)
	server, url := w.ServeGit(gitserver.Options{})
	theirs := w.git(server, "-c", "user.name=Ann", "-c", "user.email=ann@example.com", "commit-tree", "-p", "main", "-m", "Theirs", "main^{tree}")
	w.git(server, "update-ref", "refs/heads/work", theirs)
	result := w.Run(pushing(url), agent.Failed)
	if head := w.git(server, "rev-parse", "work"); head != theirs || result.Error.Code != agent.CodePushFailed || result.Git.Head != "" {
		t.Errorf("the branch is at %s after %v", head, result.Error)
	}
}

func TestNothingIsPushedWhileACheckFails(t *testing.T) {
	w := setUp(t, edit)
	server, url := w.ServeGit(gitserver.Options{})
	request := pushing(url)
	request.Budget.MaxTurns = new(2)
	request.Checks = []agent.Check{{Name: "tests", Command: "false"}}
	if result := w.Run(request, agent.Failed); server.Pushes() != 0 || result.Git.Branch != "" {
		t.Errorf("%d pushes, and the result has %+v", server.Pushes(), result.Git)
	}
}

func TestPushThatAPersonRefusesIsNotMade(t *testing.T) {
	w := setUp(t, edit)
	server, url := w.ServeGit(gitserver.Options{})
	request := pushing(url)
	request.Tools.Ask = []string{"git_push"}
	run := w.Start(request)
	expect.Contains(t, w.DecideApproval(run, false).Arguments, "work")
	if result := run.End(agent.Failed); server.Pushes() != 0 || result.Error.Code != agent.CodePushFailed {
		t.Errorf("%d pushes, and the run ended with %v", server.Pushes(), result.Error)
	}
}

func TestSessionsNextRunPushesOnTopOfTheLast(t *testing.T) {
	w := setUp(t, coretest.InOrder(write("one", "1"), testsuite.Say("done"), write("two", "2"), testsuite.Say("done")))
	server, url := w.ServeGit(gitserver.Options{})
	request := pushing(url)
	request.Scope.Session = "s"
	first := w.Succeed(request)
	w.Succeed(request)
	if parent := w.git(server, "rev-parse", "work^"); parent != first.Git.Head {
		t.Errorf("the second commit follows %s, and the first is %s", parent, first.Git.Head)
	}
	if listed := w.git(server, "ls-tree", "--name-only", "work"); listed != "README\none\ntwo" {
		t.Errorf("the branch has %q", listed)
	}
}

func TestRunWhosePlanWasNeverApprovedPushesNothing(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("I would change the README.")))
	server, url := w.ServeGit(gitserver.Options{})
	request := pushing(url)
	request.Tools.Plan = true
	if result := w.Succeed(request); server.Pushes() != 0 || result.Git.Branch != "" {
		t.Errorf("%d pushes, and the result has %+v", server.Pushes(), result.Git)
	}
}
