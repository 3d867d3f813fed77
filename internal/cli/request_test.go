package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/worker"
)

// started returns the request that `reckon run` sends.
func (s *server) started(args ...string) agent.Request {
	s.t.Helper()
	s.sent = nil
	s.reckon(0, append([]string{"run", "--detach"}, args...)...)
	if len(s.sent) != 1 {
		s.t.Fatalf("the server got %v", s.sent)
	}
	return s.sent[0].(agent.Request)
}

func TestPromptAloneWorksHereInASessionOfItsOwn(t *testing.T) {
	s := newServer(t)
	dir := t.TempDir()
	t.Chdir(dir)
	equal(t, "request", s.started("Fix it.", "--id", "fix"), agent.Request{
		Prompt:    "Fix it.",
		Workspace: &agent.Workspace{Root: dir},
		Scope:     agent.Scope{Session: "fix"},
		Stream:    true,
	})
}

func TestRequestFileIsSentAsItIs(t *testing.T) {
	s := newServer(t)
	file := writeFile(t, "request.yaml", "prompt: Think.\nmodel: small\n")
	equal(t, "request", s.started("-f", file), agent.Request{Prompt: "Think.", Model: "small"})
}

func TestCommandLineWinsOverTheFile(t *testing.T) {
	s := newServer(t)
	dir := t.TempDir()
	file := writeFile(t, "request.yaml", "prompt: Old.\nmodel: small\nscope: {tenant: old}\nworkspace: {root: /old, setup: [make]}\n")
	equal(t, "request", s.started("New.", "-f", file, "--model", "large", "--workspace", dir, "--session", "web/chat"), agent.Request{
		Prompt:    "New.",
		Model:     "large",
		Scope:     agent.Scope{Project: "web", Session: "chat"},
		Workspace: &agent.Workspace{Root: dir, Setup: []string{"make"}},
	})
}

func TestBadRequestFilesAreRefusedBeforeAnythingIsSent(t *testing.T) {
	s := newServer(t)
	for content, hint := range map[string]string{
		"promt: Go.":                     "promt",
		"model: small":                   "prompt",
		"prompt: Go.\non_unknown: retry": "on_unknown",
		"prompt: [":                      "request.yaml",
	} {
		expect.Contains(t, s.reckon(exitUsage, "run", "--detach", "-f", writeFile(t, "request.yaml", content)).stderr, hint)
	}
	equal(t, "sent", s.sent, nil)
}

func TestPromptIsReadFromStandardInput(t *testing.T) {
	s := newServer(t)
	input, err := os.Open(writeFile(t, "prompt", "line one\nline two"))
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	original := os.Stdin
	defer func() { os.Stdin = original }()
	os.Stdin = input
	equal(t, "prompt", s.started("-").Prompt, "line one\nline two")
}

func TestContinueJoinsTheLastSessionOfTheSameDirectory(t *testing.T) {
	s := newServer(t)
	dir := t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(dir, link); err != nil {
		t.Fatal(err)
	}
	s.started("One.", "--workspace", dir, "--session", "earlier")
	s.started("Two.", "--workspace", dir, "--session", "acme/web/chat")
	s.started("Three.", "--workspace", t.TempDir(), "--session", "elsewhere")
	equal(t, "scope", s.started("Four.", "--workspace", link, "--continue").Scope, agent.Scope{Tenant: "acme", Project: "web", Session: "chat"})
}

func TestDetachedRunPrintsOnlyItsIDAndWarnsOfNoWorker(t *testing.T) {
	s := newServer(t)
	s.unserved = true
	got := s.reckon(0, "run", "Go.", "--detach", "--id", "fix", "--config", writeFile(t, "config.yaml", "task_queue: mine"))
	equal(t, "output", got.stdout, "fix\n")
	expect.Contains(t, got.stderr, "no worker serves task queue mine")
	equal(t, "queues", s.queues, []string{"mine"})
}

func TestAttachmentThatIsTooLargeSaysWhereItCanGo(t *testing.T) {
	large := writeFile(t, "large.pdf", "%PDF-1.4\n"+strings.Repeat("x", 1<<20))
	expect.Contains(t, newServer(t).reckon(exitUsage, "run", "Read it.", "--detach", "--attach", large).stderr, "put it in the workspace")
}

func TestSessionThatIsPrintedCanBeTypedBack(t *testing.T) {
	for _, scope := range []agent.Scope{{Session: "s"}, {Project: "p", Session: "s"}, {Tenant: "t", Session: "s"}} {
		got, err := parseSession(sessionName(scope))
		if err != nil || got != scope {
			t.Errorf("%+v comes back as %+v, with the error %v", scope, got, err)
		}
	}
}

func TestWorkerFlagsWinOverTheConfiguration(t *testing.T) {
	t.Setenv(modelVariable, "from-the-environment")
	configured := worker.Config{WorkspaceRoots: []string{"/srv"}, TaskQueue: "configured"}
	flagged := (&workerFlags{roots: []string{"/flag"}, queue: "flag", model: "flag"}).apply(configured)
	equal(t, "roots", flagged.WorkspaceRoots, []string{"/flag"})
	equal(t, "queue", flagged.TaskQueue, "flag")
	equal(t, "model", os.Getenv(modelVariable), "flag")

	equal(t, "with no roots named", new(workerFlags).apply(worker.Config{}).WorkspaceRoots, []string{"."})
	equal(t, "with an empty list", new(workerFlags).apply(worker.Config{WorkspaceRoots: []string{}}).WorkspaceRoots, []string{})
}
