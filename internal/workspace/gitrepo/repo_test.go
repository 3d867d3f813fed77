package gitrepo_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
)

const token = "s3cret-token"

var when = time.Unix(1_800_000_000, 0)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type remote struct {
	*gitserver.Server
	url, base string
}

func newRemote(t *testing.T, afterPush func() bool) remote {
	t.Parallel()
	s := must(gitserver.Start(gitserver.Options{Dir: t.TempDir(), Token: token, AfterPush: afterPush}))
	t.Cleanup(s.Close)
	url := must(s.Create("app", map[string]string{".gitignore": "*.log\n", "a": "1\n", "d/b": "2\n", "f": "3\n", "kept.log": "4\n"}))
	return remote{s, url, must(s.Git("app", "rev-parse", "main"))}
}

func (r remote) worker(t *testing.T, secret string) *gitrepo.Repo {
	return gitrepo.Open(t.TempDir(), gitrepo.Config{Allow: []string{r.URL}}, r.url, secret)
}

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func adding(name string) []byte {
	return []byte("--- /dev/null\n+++ b/" + name + "\n@@ -0,0 +1 @@\n+x\n")
}

func TestCheck(t *testing.T) {
	cfg := gitrepo.Config{Allow: []string{"https://Git.test:443/org/", "https://git.test/solo/app.git"}}
	const ok = "https://git.test/org/app"
	for git, want := range map[agent.Git]string{
		{URL: ok, Ref: "refs/pull/1/head", Push: "fix/é"}: "",
		{URL: "https://git.test/solo/app/"}:               "",
		{URL: "https://git.test/solo/app2"}:               "git.allow",
		{URL: "https://git.test/organ/app"}:               "git.allow",
		{URL: "https://git.test.other.test/org/app"}:      "git.allow",
		{URL: "http://git.test/org/app"}:                  "git.allow",
		{URL: "https://git.test/org/../x"}:                "plain path",
		{URL: "https://git.test/org/%2e%2e/x"}:            "plain path",
		{URL: "https://git.test/org%2Fapp"}:               "plain path",
		{URL: ok + "?t=" + token}:                         "query",
		{URL: "https://" + token + "@git.test/org/app"}:   "credentials",
		{URL: "git@git.test:org/app"}:                     "https://",
		{URL: ""}:                                         "https://",
		{URL: ok, Ref: "--all"}:                           "legal",
		{URL: ok, Ref: "main~1"}:                          "legal",
		{URL: ok, Push: "+main"}:                          "legal",
		{URL: ok, Push: "a:b"}:                            "legal",
		{URL: ok, Push: "refs/tags/v1"}:                   "short name",
	} {
		err := gitrepo.Check(cfg, git)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token)) {
			t.Errorf("Check(%+v) = %v, want %q", git, err, want)
		}
	}
}

func TestFetchResolvesEachKindOfRefConcurrently(t *testing.T) {
	r := newRemote(t, nil)
	must(r.Git("app", "tag", "-am", "one", "v1"))
	repo := r.worker(t, "user:"+token)
	var wg sync.WaitGroup
	for _, ref := range []string{"", "main", "refs/heads/main", "v1", r.base} {
		wg.Go(func() {
			if got, err := repo.Fetch(t.Context(), ref); got != r.base {
				t.Errorf("Fetch(%q) = %s, %v", ref, got, err)
			}
		})
	}
	wg.Wait()
	if _, err := repo.Fetch(t.Context(), "nope"); !errors.Is(err, gitrepo.ErrNoRef) {
		t.Errorf("Fetch of a missing ref: %v", err)
	}
}

func TestEditsReachTheBranchFromAnotherWorker(t *testing.T) {
	r := newRemote(t, nil)
	first := r.worker(t, token)
	second := r.worker(t, token)
	work := t.TempDir()
	check(first.Checkout(t.Context(), r.base, work))
	if got := sh(t, work, "git rev-parse HEAD; git status -s; git remote"); got != r.base {
		t.Fatalf("the clone says %q", got)
	}
	if got := must(first.Commit(t.Context(), gitrepo.Change{Base: r.base, Patch: must(first.Patch(t.Context(), r.base, work)), Message: "m", When: when})); got != r.base {
		t.Errorf("no change made the commit %s", got)
	}
	sh(t, work, `chmod +x a; mv d e; ln -s e d; rm f; mkdir f; printf '\0\1' >f/bin; echo x >new.log; echo 5 >kept.log
		echo x >.reckon-staging-1; git init -q nested; echo x >nested/n
		git config core.fsmonitor 'touch ran'; git -C nested config core.fsmonitor 'touch ran'`)
	check(first.Checkout(t.Context(), r.base, work))
	patch := must(first.Patch(t.Context(), r.base, work))
	commit := must(second.Commit(t.Context(), gitrepo.Change{Base: r.base, Patch: patch, Message: "--fix", When: when}))
	if again := must(first.Commit(t.Context(), gitrepo.Change{Base: r.base, Patch: patch, Message: "--fix", When: when})); again != commit {
		t.Errorf("two workers made %s and %s", commit, again)
	}
	check(second.Push(t.Context(), commit, "fix/it"))
	got := must(r.Git("app", "show", "--no-renames", "--name-status", "--format=%an %s", "fix/it"))
	if want := "reckon --fix M a A d D d/b A e/b D f A f/bin M kept.log A nested/n"; strings.Join(strings.Fields(got), " ") != want {
		t.Errorf("the branch has:\n%s\nwant %s", got, want)
	}
	if ran := sh(t, work, "find . -name ran"); ran != "" {
		t.Errorf("the workspace's configuration ran: %s", ran)
	}
}

func TestBundleClonesAtBase(t *testing.T) {
	r := newRemote(t, nil)
	dir := t.TempDir()
	var bundle bytes.Buffer
	check(r.worker(t, token).Bundle(t.Context(), r.base, &bundle))
	check(os.WriteFile(filepath.Join(dir, "bundle"), bundle.Bytes(), 0o600))
	if got := sh(t, dir, "git clone -q bundle w 2>/dev/null; cd w; git rev-parse HEAD; cat a"); got != r.base+"\n1" {
		t.Errorf("the clone says %q", got)
	}
}

func TestPushWithALostAnswerIsFoundByTheProbe(t *testing.T) {
	var answer atomic.Bool
	r := newRemote(t, answer.Load)
	repo := r.worker(t, token)
	commit := must(repo.Commit(t.Context(), gitrepo.Change{Base: r.base, Patch: adding("x"), Message: "m", When: when}))
	if must(repo.Has(t.Context(), commit, "fix")) || must(r.worker(t, token).Has(t.Context(), commit, "main")) {
		t.Error("found before the push")
	}
	if err := repo.Push(t.Context(), commit, "fix"); err == nil || errors.Is(err, agent.ErrRejected) || r.Pushes() != 1 {
		t.Errorf("Push: %v, in %d requests", err, r.Pushes())
	}
	if !must(repo.Has(t.Context(), commit, "fix")) {
		t.Error("not found at the tip")
	}
	answer.Store(true)
	check(repo.Push(t.Context(), must(repo.Commit(t.Context(), gitrepo.Change{Base: commit, Patch: adding("y"), Message: "m", When: when})), "fix"))
	if !must(r.worker(t, token).Has(t.Context(), commit, "fix")) {
		t.Error("not found under a later commit")
	}
}

func TestRefusedPushIsDefinite(t *testing.T) {
	r := newRemote(t, nil)
	repo := r.worker(t, token)
	ours := must(repo.Commit(t.Context(), gitrepo.Change{Base: r.base, Patch: adding("x"), Message: "m", When: when}))
	theirs := must(repo.Commit(t.Context(), gitrepo.Change{Base: r.base, Patch: adding("y"), Message: "m", When: when}))
	check(repo.Push(t.Context(), theirs, "main"))
	refused := func(branch, want string) {
		t.Helper()
		if err := repo.Push(t.Context(), ours, branch); !errors.Is(err, agent.ErrRejected) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("Push: %v, want a refusal with %q", err, want)
		}
	}
	refused("main", "non-fast-forward")
	if must(repo.Has(t.Context(), ours, "main")) {
		t.Error("the probe found a refused commit")
	}
	sh(t, r.Path("app"), `mkdir hooks; printf '#!/bin/sh\necho `+token+` may not; exit 1' >hooks/pre-receive; chmod +x hooks/*`)
	refused("fix", "[redacted] may not")
	r.Close()
	refused("fix", "connect")
	if got := must(r.Git("app", "for-each-ref", "--format=%(objectname)")); got != theirs {
		t.Errorf("the remote's refs are at %q", got)
	}
}

func TestCredentialIsNeededEachTimeAndStoredNowhere(t *testing.T) {
	r := newRemote(t, nil)
	dir := t.TempDir()
	cfg := gitrepo.Config{Allow: []string{r.URL}}
	check(gitrepo.Open(dir, cfg, r.url, "me:"+token).Checkout(t.Context(), r.base, filepath.Join(dir, "work")))
	check(filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		content, _ := os.ReadFile(name)
		if s := string(content); strings.Contains(s, token) || strings.Contains(s, base64.StdEncoding.EncodeToString([]byte("me:"+token))) {
			t.Errorf("%s holds the credential", name)
		}
		return err
	}))
	if _, err := gitrepo.Open(dir, cfg, r.url, "wrong").Fetch(t.Context(), r.base); err == nil || !strings.Contains(err.Error(), "authentication") {
		t.Errorf("Fetch with a wrong token: %v", err)
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	r := newRemote(t, nil)
	moved := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		http.Redirect(w, req, r.URL+req.RequestURI, http.StatusFound)
	}))
	defer moved.Close()
	repo := gitrepo.Open(t.TempDir(), gitrepo.Config{Allow: []string{moved.URL}}, moved.URL+"/app.git", token)
	if _, err := repo.Fetch(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "302") {
		t.Errorf("Fetch: %v", err)
	}
}
