package site_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
)

func at(root string) agent.Request {
	return agent.Request{Prompt: "work", Workspace: &agent.Workspace{Root: root}}
}

// open starts a run, and opens its workspace.
func open(t *testing.T, w *coretest.Worker, request agent.Request) site.Site {
	t.Helper()
	visited, err := w.Engine.Runs.Visit(t.Context(), w.Start(request).Key)
	calltest.Check(t, err)
	opened, err := visited.OpenSite(t.Context())
	calltest.Check(t, err)
	t.Cleanup(func() { calltest.Check(t, opened.Close()) })
	return opened
}

func TestRootMustBeADirectoryThatTheOperatorOffers(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{})
	w.Put("file", "")
	calltest.Check(t, os.Symlink(t.TempDir(), w.Workspace+"/out"))
	calltest.Check(t, os.Mkdir(w.Workspace+"-twin", 0o755))
	for root, want := range map[string]string{
		w.Workspace + "/file":     "is not a directory",
		w.Workspace + "/missing":  "no such file",
		w.Workspace + "/out":      "not under a workspace root",
		w.Workspace + "-twin":     "not under a workspace root",
		filepath.Dir(w.Workspace): "not under a workspace root",
	} {
		calltest.Contains(t, "the refusal of "+root, calltest.Fails(t, w.Start(at(root)), agent.CodeInvalidRequest).Error.Reason, want)
	}
}

func TestTenantWorksOnlyUnderItsOwnRoots(t *testing.T) {
	t.Parallel()
	top, err := filepath.EvalSymlinks(t.TempDir())
	calltest.Check(t, errors.Join(err, os.Mkdir(top+"/acme", 0o755), os.Mkdir(top+"/beta", 0o755), os.Symlink("../beta", top+"/acme/link")))
	tenants := map[string]policy.Tenant{"acme": {WorkspaceRoots: []string{top + "/acme"}}, "*": {WorkspaceRoots: []string{}}}
	w := calltest.Scripted(t, engine.Options{Config: config.Config{WorkspaceRoots: []string{top}, Tenants: tenants}})
	start := func(tenant, root string) *coretest.Run {
		request := at(top + root)
		request.Scope.Tenant = tenant
		return w.Start(request)
	}
	for _, refused := range [][2]string{{"acme", "/beta"}, {"acme", "/acme/link"}, {"acme", ""}, {"beta", "/beta"}} {
		calltest.Contains(t, refused[1], calltest.Fails(t, start(refused[0], refused[1]), agent.CodeInvalidRequest).Error.Reason, "workspace_roots of tenant")
	}
	if start("acme", "/acme").Opened.Ref.Key == "" {
		t.Error("the tenant's own directory is refused")
	}
}

func TestRootThatIsNamedThroughALinkIsPinnedWhereItLeads(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{}, testsuite.Use("write_file", calltest.Write("a")))
	w.Put("real/keep", "")
	w.Put("other/keep", "")
	link := w.Workspace + "/current"
	calltest.Check(t, os.Symlink("real", link))
	r := w.Start(at(link))
	calltest.Check(t, os.Remove(link))
	calltest.Check(t, os.Symlink("other", link))
	r.End(agent.Succeeded)
	calltest.Holds(t, w, "real/a", "written\n")
	calltest.Holds(t, w, "other/a", "")
}

func TestRunEndsIfItsWorkspaceIsTakenAway(t *testing.T) {
	t.Parallel()
	for want, replacement := range map[string]string{"replaced by a link": "theirs", "cannot be opened": ""} {
		w := calltest.Scripted(t, engine.Options{}, testsuite.Use("write_file", calltest.Write("a")))
		w.Put("mine/keep", "")
		w.Put("theirs/keep", "")
		root := w.Workspace + "/mine"
		r := w.Start(at(root))
		calltest.Check(t, os.RemoveAll(root))
		if replacement != "" {
			calltest.Check(t, os.Symlink(replacement, root))
		}
		calltest.Contains(t, "the error", calltest.Fails(t, r, agent.CodeSetupFailed).Error.Reason, want)
		calltest.Holds(t, w, "theirs/a", "")
		calltest.Holds(t, w, "mine/a", "")
	}
}

func TestRootMayNotHoldWhatTheConfigurationFileLinksTo(t *testing.T) {
	t.Parallel()
	link := filepath.Join(t.TempDir(), "reckon.yaml")
	w := calltest.Scripted(t, engine.Options{Config: config.Config{File: link}})
	w.Put("settings/real.yaml", "")
	w.Put("code/keep", "")
	calltest.Check(t, os.Symlink(w.Workspace+"/settings/real.yaml", link))
	refused := calltest.Fails(t, w.Start(at(w.Workspace+"/settings")), agent.CodeInvalidRequest)
	calltest.Contains(t, "the refusal", refused.Error.Reason, "the worker's own")
	w.Run(at(w.Workspace+"/code"), agent.Succeeded)
}

func TestManagedWorkspaceBelongsToItsSession(t *testing.T) {
	t.Parallel()
	w := coretest.NewWorker(t, calltest.Obey, engine.Options{})
	inSession := func(tenant, prompt string) string {
		request := agent.Request{Prompt: prompt, Scope: agent.Scope{Tenant: tenant, Session: "s"}, Workspace: &agent.Workspace{}}
		return w.Run(request, agent.Succeeded).Text
	}
	inSession("acme", "$ echo kept >note")
	calltest.Contains(t, "the session's next run", inSession("acme", "$ cat note"), "kept")
	calltest.Contains(t, "another tenant's run", inSession("rival", "$ cat note"), "No such file")
}

// moveHost restarts a worker with a new data directory and the same store, and returns its old host.
func moveHost(t *testing.T, w *coretest.Worker) string {
	old := w.Engine.Host.ID
	w.Options.Config.DataDir = t.TempDir()
	w.Restart()
	return old
}

func TestSessionStaysOnItsHostUntilThatIsRetired(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{})
	request := agent.Request{Prompt: "work", Scope: session, Workspace: &agent.Workspace{}}
	w.Run(request, agent.Succeeded)
	old := moveHost(t, w)
	if got := w.Start(request).Opened.Elsewhere; got != old {
		t.Errorf("the run is sent to %q, and its session is on %s", got, old)
	}
	_, err := w.Engine.Admin.RetireHost(t.Context(), w.Operator(), agent.HostLoss{Host: old, Evidence: "burnt"})
	calltest.Check(t, err)
	if opened := w.Start(request).Opened; opened.Elsewhere != "" || opened.Host != w.Engine.Host.ID {
		t.Errorf("after the retirement, preflight gave %+v", opened)
	}
}

func TestRunThatNamesAHostGoesThereOrNowhere(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{})
	old := moveHost(t, w)
	on := func(host string) *coretest.Run {
		return w.Start(agent.Request{Prompt: "work", Workspace: &agent.Workspace{Host: host}})
	}
	if got := on(old).Opened.Elsewhere; got != old {
		t.Errorf("the run is sent to %q", got)
	}
	calltest.Contains(t, "the refusal", calltest.Fails(t, on("nowhere"), agent.CodeInvalidRequest).Error.Reason, "reckon host list")
	_, err := w.Engine.Admin.RetireHost(t.Context(), w.Operator(), agent.HostLoss{Host: old, Evidence: "burnt"})
	calltest.Check(t, err)
	calltest.Fails(t, on(old), agent.CodeHostLost)
}

func TestAnotherHostDoesNotWorkInADirectoryOfTheSameName(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{}, testsuite.Use("write_file", calltest.Write("a")))
	r := w.Start(w.InWorkspace("work"))
	call := calltest.Calls(t, w, r)[0]
	moveHost(t, w)
	if _, err := calltest.Dispatch(w, r, call, 1); !errors.Is(err, task.ErrHandBack) {
		t.Errorf("got %v", err)
	}
	calltest.Holds(t, w, "a", "")
}

func TestDigestFollowsTheFilesThatAreNotIgnored(t *testing.T) {
	t.Parallel()
	w := calltest.Scripted(t, engine.Options{})
	w.Put(".gitignore", "*.log\n")
	w.Put("a", "one")
	opened := open(t, w, w.InWorkspace("work"))
	digest := func() string {
		got, err := opened.Digest(t.Context())
		calltest.Check(t, err)
		return got
	}
	first := digest()
	w.Put("build.log", "noise")
	if digest() != first {
		t.Error("an ignored file changed the digest")
	}
	w.Put("a", "other")
	if digest() == first {
		t.Error("an edit did not change the digest")
	}
	w.Put("a", "one")
	if digest() != first {
		t.Error("the same files have another digest")
	}
}

func TestRepositoryMayNotLieWhereRunsWrite(t *testing.T) {
	t.Parallel()
	top, err := filepath.EvalSymlinks(t.TempDir())
	calltest.Check(t, err)
	for _, dir := range []string{"roots/app.git", "cache/app.git", "data/app.git", "outer.git/work", "safe.git"} {
		calltest.Check(t, os.MkdirAll(filepath.Join(top, dir), 0o755))
	}
	calltest.Check(t, os.Symlink("roots/app.git", top+"/alias.git"))
	settings := &config.Config{
		DataDir:        top + "/data",
		WorkspaceRoots: []string{top + "/roots", top + "/outer.git/work"},
		Commands:       job.Config{Write: []string{top + "/cache"}},
		Git:            gitrepo.Config{Allow: []string{"file://" + top}},
	}
	repositories := site.Repositories{Config: settings}
	calltest.Check(t, repositories.Check(agent.Git{URL: "file://" + top + "/safe.git"}))
	for _, dir := range []string{"roots/app.git", "cache/app.git", "data/app.git", "outer.git", "alias.git"} {
		err := repositories.Check(agent.Git{URL: "file://" + top + "/" + dir})
		calltest.Contains(t, "the refusal of "+dir, fmt.Sprint(err), "where runs can write")
	}
}
