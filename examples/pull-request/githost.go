package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// gitHost stands in for yours. It serves one repository on loopback, to those who have the token.
type gitHost struct {
	*httptest.Server
	repository string
}

func startGitHost(dir, token string, files map[string]string) (*gitHost, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, err
	}
	host := &gitHost{repository: filepath.Join(dir, "greeter.git")}
	if err := host.create(files); err != nil {
		return nil, err
	}
	backend := &cgi.Handler{
		Path:   git,
		Args:   []string{"http-backend"},
		Env:    []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=agent"},
		Stderr: io.Discard,
	}
	host.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != token {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "bad credentials", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	return host, nil
}

func (h *gitHost) repositoryURL() string { return h.URL + "/" + filepath.Base(h.repository) }

// create makes the repository, with one commit on main.
func (h *gitHost) create(files map[string]string) error {
	if err := os.MkdirAll(h.repository, 0o700); err != nil {
		return err
	}
	if _, err := h.git("", "init", "--bare", "--template=", "--initial-branch=main"); err != nil {
		return err
	}
	commit := "commit refs/heads/main\ncommitter Ann <ann@example.com> 1700000000 +0000\ndata 6\nStart\n"
	for path, content := range files {
		commit += fmt.Sprintf("M 100644 inline %s\ndata %d\n%s\n", path, len(content), content)
	}
	_, err := h.git(commit, "fast-import", "--quiet")
	return err
}

func (h *gitHost) git(input string, arguments ...string) (string, error) {
	command := exec.Command("git", arguments...)
	command.Dir = h.repository
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", arguments[0], err, output)
	}
	return strings.TrimSpace(string(output)), nil
}
