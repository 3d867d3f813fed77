package setup_test

import (
	"context"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/testsuite"
)

// readme answers with what the workspace's README holds.
func readme(r testsuite.ModelRequest) testsuite.Reply {
	if last := r.Messages[len(r.Messages)-1]; last.Role == "tool" {
		return testsuite.Say(last.Text)
	}
	return testsuite.Use("read_file", args{"path": "README"})
}

func cloning(url string) agent.Request {
	request := coretest.InSession("go")
	request.Workspace = &agent.Workspace{Git: &agent.Git{URL: url}}
	return request
}

func (w *world) git(server *gitserver.Server, arguments ...string) string {
	w.t.Helper()
	out, err := server.Git("repo", arguments...)
	w.Check(err)
	return out
}

// advanceMain adds a commit to the branch main, and returns the one before it.
func (w *world) advanceMain(server *gitserver.Server) string {
	w.t.Helper()
	old := w.git(server, "rev-parse", "main")
	next := w.git(server, "-c", "user.name=Ann", "-c", "user.email=ann@example.com", "commit-tree", "-p", "main", "-m", "Next", "main^{tree}")
	w.git(server, "update-ref", "refs/heads/main", next)
	return old
}

func TestCloneComesBeforeTheSetupCommands(t *testing.T) {
	w := setUp(t, readme)
	_, url := w.ServeGit(gitserver.Options{})
	request := cloning(url)
	request.Workspace.Setup = []string{"grep -q hello README && echo again >> README"}
	expect.Contains(t, w.Succeed(request).Text, "hello", "again")
}

func TestSessionKeepsItsBaseWhenTheBranchMovesOn(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	server, url := w.ServeGit(gitserver.Options{})
	request := cloning(url)
	w.Succeed(request)
	old := w.advanceMain(server)
	if base := w.Succeed(request).Git.Base; base != old {
		t.Errorf("the session moved from %s to %s", old, base)
	}
	request.Scope.Session = "another"
	if base := w.Succeed(request).Git.Base; base != w.git(server, "rev-parse", "main") {
		t.Errorf("a new session began at %s", base)
	}
}

func TestCloneIsOfTheRefThatIsAskedFor(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	server, url := w.ServeGit(gitserver.Options{})
	old := w.advanceMain(server)
	w.git(server, "tag", "v1", old)
	request := cloning(url)
	request.Workspace.Git.Ref = "v9"
	coretest.WantFailure(t, w.Finish(request), agent.CodeSetupFailed, "v9")
	w.WantRequests(0)

	request.Workspace.Git.Ref = "v1"
	if base := w.Succeed(request).Git.Base; base != old {
		t.Errorf("the clone is of %s, want %s", base, old)
	}
}

func TestSessionsWorkspaceIsNotReplacedByAnotherRepository(t *testing.T) {
	w := setUp(t, readme)
	server, url := w.ServeGit(gitserver.Options{})
	other, err := server.Create("other", map[string]string{"README": "goodbye\n"})
	expect.NoError(t, err)
	w.Succeed(cloning(url))
	expect.Contains(t, w.Run(cloning(other), agent.Failed).Error.Reason, "is a clone of "+url)
	expect.Contains(t, w.Succeed(cloning(url)).Text, "hello")
}

func TestFilesOfAnEarlierRunAreNotClonedOver(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 0 {
			return write("README", "mine")
		}
		return readme(r)
	})
	_, url := w.ServeGit(gitserver.Options{})
	plain := coretest.InSession("go")
	plain.Workspace = &agent.Workspace{}
	w.Succeed(plain)
	expect.Contains(t, w.Run(cloning(url), agent.Failed).Error.Reason, "has files already")
	expect.Contains(t, w.Succeed(plain).Text, "mine")
}

func TestTargetThatTheRepositoryRulesOutIsRefusedBeforeTheModelIsAsked(t *testing.T) {
	w := setUp(t, testsuite.Script())
	_, url := w.ServeGit(gitserver.Options{})
	request := cloning(url)
	request.Targets = []string{"README/part"}
	expect.Contains(t, w.Run(request, agent.Failed).Error.Reason, "README/part")
	w.WantRequests(0)
}

func TestEachTenantClonesWithItsOwnCredential(t *testing.T) {
	const token = "token-5d1c7e90ab34f268"
	w := setUp(t, readme, func(s *coretest.Settings) {
		s.Credentials = func(_ context.Context, wanted agent.Credential) (string, error) {
			if wanted.Kind == agent.CredentialGit && wanted.Scope.Tenant == "acme" {
				return token, nil
			}
			return "", nil
		}
	})
	_, url := w.ServeGit(gitserver.Options{Token: token})
	request := cloning(url)
	request.Scope.Tenant = "acme"
	result := w.Succeed(request)
	expect.Contains(t, result.Text, "hello")

	// The worker has the commit by now, and must not hand it to another tenant.
	request.Scope.Tenant = "other"
	request.Workspace.Git.Ref = result.Git.Base
	if failed := w.Run(request, agent.Failed); failed.Error.Code != agent.CodeSetupFailed {
		t.Errorf("got %v", failed.Error)
	}
}
