//go:build linux

package site_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/testsuite"
)

// forge is a git server with one repository.
type forge struct {
	*gitserver.Server
	t     *testing.T
	url   string
	cloud *testsuite.E2B
}

func newForge(t *testing.T, options gitserver.Options) *forge {
	options.Dir = t.TempDir()
	server, err := gitserver.Start(options)
	calltest.Check(t, err)
	t.Cleanup(server.Close)
	url, err := server.Create("app", map[string]string{"README": "start\n"})
	calltest.Check(t, err)
	return &forge{Server: server, t: t, url: url}
}

func (g *forge) allow(settings *config.Config) {
	settings.Git.Allow = []string{g.URL}
	settings.Commands.Confine = new(false)
}

// worker starts one that may use the repository, and a fake E2B.
func (g *forge) worker(respond func(testsuite.ModelRequest) testsuite.Reply) *coretest.Worker {
	g.cloud = testsuite.NewE2B(g.t)
	var options engine.Options
	options.Config.E2B = e2b.Config{APIURL: g.cloud.URL, SandboxURL: g.cloud.URL, APIKeyEnv: keyEnv}
	g.allow(&options.Config)
	return coretest.NewWorker(g.t, respond, options)
}

func diff(t *testing.T, w *coretest.Worker, r *coretest.Run) string {
	t.Helper()
	patch, err := w.Engine.Admin.ReadDiff(t.Context(), w.Operator(), wire.ReadInput{Run: r.Name()})
	calltest.Check(t, err)
	return string(patch.Data)
}

func (g *forge) request(sandbox, prompt string) agent.Request {
	request := agent.Request{Prompt: prompt, Scope: session}
	request.Workspace = &agent.Workspace{Sandbox: sandbox, Git: &agent.Git{URL: g.url, Push: "fix"}}
	return request
}

func (g *forge) want(want string, args ...string) {
	g.t.Helper()
	if got, err := g.Git("app", args...); got != want || err != nil {
		g.t.Errorf("git %s gave %q (%v), want %q", strings.Join(args, " "), got, err, want)
	}
}

func TestEachRunOfASessionAddsACommitToItsBranch(t *testing.T) {
	t.Parallel()
	for _, sandbox := range []string{"local", "e2b"} {
		t.Run(sandbox, func(t *testing.T) {
			t.Parallel()
			g := newForge(t, gitserver.Options{})
			w := g.worker(calltest.Obey)
			r := w.Start(g.request(sandbox, "$ echo one >>README"))
			first := r.End(agent.Succeeded).Git
			g.want(first.Base+"\n"+first.Head, "rev-parse", "main", first.Branch)
			calltest.Contains(t, "the text", diff(t, w, r), " start\n+one\n")

			second := w.Start(g.request(sandbox, "$ echo two >>README")).End(agent.Succeeded).Git
			w.Start(g.request(sandbox, "$ true")).End(agent.Succeeded)
			g.want(second.Head+"\n"+first.Head, "rev-list", "main..fix")
			g.want("start\none\ntwo", "show", "fix:README")
		})
	}
}

func TestNewSandboxStartsFromWhatTheSessionPushed(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{})
	w := g.worker(calltest.Obey)
	w.Options.Config.Sandboxes.Idle = 1
	w.Restart()
	w.Start(g.request("e2b", "$ echo one >>README")).End(agent.Succeeded)
	if live := g.cloud.Live(); len(live) > 0 {
		t.Fatalf("the first sandbox is left: %+v", live)
	}
	w.Start(g.request("e2b", "$ echo two >>README")).End(agent.Succeeded)
	g.want("2", "rev-list", "--count", "main..fix")
	g.want("start\none\ntwo", "show", "fix:README")
}

func TestSandboxThatIsStillEmptyCanTakeAClone(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{})
	w := g.worker(calltest.Obey)
	w.Start(agent.Request{Prompt: "nothing", Scope: session, Workspace: &agent.Workspace{Sandbox: "e2b"}}).End(agent.Succeeded)
	w.Start(g.request("e2b", "$ echo one >>README")).End(agent.Succeeded)
	g.want("start\none", "show", "fix:README")
}

func TestNothingIsPushedWithoutLeave(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{})
	w := g.worker(calltest.Obey)

	elsewhere := g.request("local", "nothing")
	elsewhere.Workspace.Git.URL = newForge(t, gitserver.Options{}).url
	calltest.Contains(t, "the text", calltest.Fails(t, w.Start(elsewhere), agent.CodeInvalidRequest).Error.Reason, "git.allow")

	failing := g.request("local", "$ echo one >>README")
	failing.Checks = []agent.Check{{Name: "never", Command: "false"}}
	calltest.Fails(t, w.Start(failing), agent.CodeChecksFailed)

	theirs, err := g.Git("app", "commit-tree", "-p", "main", "-m", "theirs", "main^{tree}")
	calltest.Check(t, err)
	g.want("", "branch", "fix", theirs)
	calltest.Fails(t, w.Start(g.request("local", "$ true")), agent.CodePushFailed)
	g.want(theirs, "rev-parse", "fix")
	if g.Pushes() > 0 {
		t.Errorf("%d pushes were sent", g.Pushes())
	}
}

func TestPushWhoseReplyIsLostNeedsNoPerson(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{AfterPush: func() bool { return false }})
	result := g.worker(calltest.Obey).Start(g.request("local", "$ echo one >>README")).End(agent.Succeeded)
	g.want(result.Git.Head, "rev-list", "main..fix")
}

func TestPushObeysRulesAndPlanMode(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{})
	w := g.worker(calltest.Obey)
	ruled := func(tools agent.ToolSet) agent.Request {
		request := g.request("local", "nothing")
		request.Tools = tools
		return request
	}

	denied := calltest.Fails(t, w.Start(ruled(agent.ToolSet{Deny: []string{"git_push(f*)"}})), agent.CodeInvalidRequest)
	calltest.Contains(t, "the text", denied.Error.Reason, "git_push(f*)")

	w.Start(ruled(agent.ToolSet{Plan: true})).End(agent.Succeeded)

	refused := w.Start(ruled(agent.ToolSet{Ask: []string{"*"}}))
	calltest.Accepted(t, coretest.Decide(refused, wire.SignalApprove, agent.Approval{ID: refused.Await(agent.PendingApproval).ID}))
	if result := calltest.Fails(t, refused, agent.CodePushFailed); result.SideEffects != agent.EffectsNone {
		t.Errorf("side effects are %s", result.SideEffects)
	}

	request := g.request("local", "$ echo one >>README")
	request.Tools = agent.ToolSet{Ask: []string{"git_push"}, Deny: []string{"git_push(main)"}}
	approved := w.Start(request)
	asked := approved.Await(agent.PendingApproval)
	calltest.Contains(t, "the text", asked.Arguments, g.url, `"fix"`)
	calltest.Contains(t, "the text", diff(t, w, approved), "+one")
	if g.Pushes() > 0 {
		t.Fatalf("%d pushes were sent without leave", g.Pushes())
	}
	calltest.Accepted(t, coretest.Decide(approved, wire.SignalApprove, agent.Approval{ID: asked.ID, Approved: true}))
	g.want(approved.End(agent.Succeeded).Git.Head, "rev-parse", "fix")
}

const token = "token-of-the-forge"

func TestCredentialRevokedDuringARunStopsItsPush(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{Token: token})
	var revoked atomic.Bool
	options := engine.Options{Credentials: func(_ context.Context, c agent.Credential) (string, error) {
		if revoked.Load() && c.Kind == agent.CredentialGit {
			return "", errors.New("the app was uninstalled")
		}
		return token, nil
	}}
	g.allow(&options.Config)
	w := coretest.NewWorker(t, func(r testsuite.ModelRequest) testsuite.Reply {
		revoked.Store(true)
		return calltest.Obey(r)
	}, options)
	calltest.Contains(t, "the text", calltest.Fails(t, w.Start(g.request("local", "$ echo one >>README")), agent.CodePushFailed).Error.Reason, "the app was uninstalled")
	g.want("", "branch", "--list", "fix")
}

func TestOneBadTargetLetsNoOtherBeWritten(t *testing.T) {
	t.Parallel()
	for _, sandbox := range []string{"local", "e2b"} {
		for _, bad := range []string{"link/secret.md", "alias/denied.md"} {
			t.Run(sandbox+"/"+bad, func(t *testing.T) {
				t.Parallel()
				g := newForge(t, gitserver.Options{})
				outside := t.TempDir()
				w := g.worker(calltest.Obey)
				request := g.request(sandbox, "nothing")
				request.Workspace.Setup = []string{"mkdir private; ln -s private alias; ln -s " + outside + " link"}
				request.Tools = agent.ToolSet{Profile: agent.ProfileReasoning, Deny: []string{"write_file(private/**)"}}
				request.Targets = []string{"safe.md", bad}
				r := w.Start(request)
				calltest.Fails(t, r, agent.CodeTargetMissing)
				if chunk, err := w.Engine.Admin.ReadFile(t.Context(), w.Operator(), wire.ReadInput{Run: r.Name(), Name: "safe.md"}); err == nil {
					t.Errorf("safe.md holds %q", chunk.Data)
				}
				if escaped, _ := os.ReadDir(outside); len(escaped) > 0 {
					t.Errorf("%v was written outside", escaped)
				}
			})
		}
	}
}

func TestTargetThatAPersonRefusesLetsNoOtherBeWritten(t *testing.T) {
	t.Parallel()
	w := coretest.NewWorker(t, calltest.Obey, engine.Options{})
	r := w.Start(agent.Request{
		Prompt: "nothing", Workspace: &agent.Workspace{Root: w.Workspace}, Targets: []string{"safe.md", "asked.md", "last.md"},
		Tools: agent.ToolSet{Profile: agent.ProfileReasoning, Ask: []string{"write_file(asked.md)"}},
	})
	calltest.Accepted(t, coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: r.Await(agent.PendingApproval).ID}))
	result := calltest.Fails(t, r, agent.CodeTargetMissing)
	if written, _ := os.ReadDir(w.Workspace); len(written) > 0 || result.SideEffects != agent.EffectsNone {
		t.Errorf("the workspace holds %v, and side effects are %s", written, result.SideEffects)
	}
}

func TestTargetThatACloneRulesOutFailsTheRunBeforeTheModelIsAsked(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{})
	w := g.worker(calltest.ThenReport(testsuite.Use("write_file", calltest.Args{"path": "safe.md", "content": "x"})))
	request := g.request("local", "nothing")
	request.Targets = []string{"safe.md", "README/below.md"}
	calltest.Contains(t, "the text", calltest.Fails(t, w.Start(request), agent.CodeInvalidRequest).Error.Reason, "README/below.md")
	if asked := len(w.Model.Requests()); asked > 0 {
		t.Errorf("the model was asked %d times", asked)
	}
}

func TestCollectionKeepsThePushThatTheSessionsNextOneBuildsOn(t *testing.T) {
	t.Parallel()
	g := newForge(t, gitserver.Options{})
	w := g.worker(calltest.Obey)
	first := w.Start(g.request("local", "$ echo one >>README")).End(agent.Succeeded).Git
	// The last run of a session stays in any case, so it must not be the one that pushed.
	unpushed := g.request("local", "$ true")
	unpushed.Workspace.Git.Push = ""
	w.Run(unpushed, agent.Succeeded)
	_, err := w.Engine.Admin.CollectRecords(t.Context(), w.Operator(), wire.CollectInput{Before: time.Now()})
	calltest.Check(t, err)

	second := w.Start(g.request("local", "$ echo two >>README")).End(agent.Succeeded).Git
	g.want(second.Head+"\n"+first.Head, "rev-list", "main..fix")
}
