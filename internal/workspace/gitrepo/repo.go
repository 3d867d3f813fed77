// Package gitrepo clones, diffs, commits and pushes for a run.
//
// Git runs only against a bare repository that the worker owns, with no configuration but
// its own. A workspace's .git is written once and never read, so nothing that a model puts
// there can run as the worker or see the credential.
package gitrepo

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/reckon/reckon/internal/system/outbound"
	"github.com/reckon/reckon/internal/text"
)

// Repo is the worker's copy of one remote repository. Goroutines and processes may share it.
type Repo struct {
	dir    string
	cfg    Config
	url    string
	secret string
}

// Open returns the copy of the repository at url, which is made on first use in a folder of
// its own under dir. The secret is "token", "user:token" or empty.
func Open(dir string, cfg Config, url, secret string) *Repo {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &Repo{filepath.Join(dir, text.Digest(url)[:32]+".git"), cfg, url, strings.TrimSpace(secret)}
}

// ready checks the URL and creates the bare repository if it is missing.
func (r *Repo) ready(ctx context.Context) error {
	if err := checkURL(r.cfg, r.url); err != nil {
		return err
	}
	if exists(r.dir) {
		return nil
	}
	return publish(r.dir, func(staging string) error {
		_, err := r.git(ctx, call{dir: staging}, "init", "--bare", "--template=")
		return err
	})
}

// publish fills a directory beside dest and renames it to dest, unless a rival does so first.
func publish(dest string, fill func(staging string) error) error {
	if err := os.MkdirAll(filepath.Dir(dest), 0o700); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dest), stagingPrefix)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	if err := fill(staging); err != nil {
		return err
	}
	// Unlike os.Rename, this replaces an empty directory.
	if err := syscall.Rename(staging, dest); err != nil && !errors.Is(err, os.ErrExist) {
		return fmt.Errorf("create %s: %w", dest, err)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

const stagingPrefix = ".reckon-staging-"

var (
	settings = []string{
		"core.hooksPath=/dev/null", "core.fsmonitor=false", "core.filesRefLockTimeout=5000",
		"core.fsync=committed", "gc.auto=0", "maintenance.auto=false",
		"http.followRedirects=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=120",
	}
	// inherited is all that git sees of the worker's environment.
	inherited = append([]string{"PATH", "TMPDIR"}, outbound.Variables()...)
)

// call is how one git command differs from the plainest.
type call struct {
	dir    string // where it runs; empty means the bare repository, which it then uses
	env    []string
	stdin  io.Reader
	stdout io.Writer // nil means that the output is returned
}

// git runs one command and returns its output, less a final newline, even if it failed.
func (r *Repo) git(ctx context.Context, c call, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git")
	for _, setting := range settings {
		cmd.Args = append(cmd.Args, "-c", setting)
	}
	cmd.Args = append(cmd.Args, args...)
	cmd.Env = append([]string{
		"LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=https:http:file",
	}, c.env...)
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Dir = c.dir
	if c.dir == "" {
		cmd.Dir = r.dir
		cmd.Env = append(cmd.Env, "GIT_DIR="+r.dir)
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdin = c.stdin
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if c.stdout != nil {
		cmd.Stdout = c.stdout
	}
	// The transport is a child of git, and must not go on pushing after a cancellation.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second

	err := cmd.Run()
	if err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		err = fmt.Errorf("git %s: %w: %s", args[0], err, r.quote(stderr.String()))
	}
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// authorized is a call that talks to the remote.
func (r *Repo) authorized() call {
	if r.secret == "" || strings.HasPrefix(r.url, "file:") {
		return call{}
	}
	_, basic := r.credential()
	return call{env: []string{
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic " + basic,
	}}
}

func (r *Repo) credential() (token, basic string) {
	user, token, ok := strings.Cut(r.secret, ":")
	if !ok {
		user = "x-access-token"
		token = r.secret
	}
	return token, base64.StdEncoding.EncodeToString([]byte(user + ":" + token))
}

// quote makes what git or the remote said fit for an error.
func (r *Repo) quote(said string) string {
	if token, basic := r.credential(); token != "" {
		said = strings.NewReplacer(basic, "[redacted]", token, "[redacted]").Replace(said)
	}
	if strings.Contains(said, "could not read Username") {
		return "authentication failed: the credential is missing or was refused"
	}
	return text.Line(said, 1000)
}
