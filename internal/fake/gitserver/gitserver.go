// Package gitserver serves git repositories on loopback, with git's own smart-HTTP backend
// behind basic authentication.
package gitserver

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Options configure a [Server].
type Options struct {
	// Dir holds the bare repositories.
	Dir string
	// Token is the password that every request must carry. Empty lets anyone in.
	Token string
	// User is the name that must come with Token. Empty accepts any.
	User string
	// BeforePush, if set, runs once a push has arrived and before it is processed. It may block,
	// and the push is processed even if its client has gone by then.
	BeforePush func()
	// AfterPush, if set, runs once a push has been processed and before the client is told.
	// It may block. If it returns false the connection is dropped without an answer.
	AfterPush func() (answer bool)
}

// Server is a running git server.
type Server struct {
	// URL is the prefix of every repository's URL, without a final slash.
	URL string

	opts    Options
	http    *http.Server
	backend *cgi.Handler
	pushes  atomic.Int64
}

var cleanEnv = []string{
	"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
	"GIT_AUTHOR_NAME=gitserver", "GIT_AUTHOR_EMAIL=gitserver@localhost",
	"GIT_COMMITTER_NAME=gitserver", "GIT_COMMITTER_EMAIL=gitserver@localhost",
}

// Start listens on a free loopback port.
func Start(opts Options) (*Server, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, err
	}
	if opts.Dir, err = filepath.Abs(opts.Dir); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + listener.Addr().String(), opts: opts}
	s.backend = &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: append([]string{"GIT_PROJECT_ROOT=" + opts.Dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=gitserver"}, cleanEnv...),
	}
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

// Close stops the server and leaves the repositories on disk.
func (s *Server) Close() { _ = s.http.Close() }

// Pushes counts the requests that tried to update a ref.
func (s *Server) Pushes() int { return int(s.pushes.Load()) }

// Create makes a repository with one commit of files on the branch main, and returns its URL.
func (s *Server) Create(name string, files map[string]string) (url string, err error) {
	if err := os.MkdirAll(s.Path(name), 0o700); err != nil {
		return "", err
	}
	var script strings.Builder
	script.WriteString("commit refs/heads/main\ncommitter gitserver <gitserver@localhost> 1700000000 +0000\ndata 6\nStart\n")
	for _, path := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&script, "M 100644 inline %s\ndata %d\n%s\n", path, len(files[path]), files[path])
	}
	if _, err := s.Git(name, "init", "--bare", "--template=", "--initial-branch=main"); err != nil {
		return "", err
	}
	_, err = s.run(name, script.String(), "fast-import", "--quiet")
	return s.URL + "/" + name + ".git", err
}

// Path returns the directory of a bare repository.
func (s *Server) Path(name string) string { return filepath.Join(s.opts.Dir, name+".git") }

// Git runs a git command in a repository and returns its trimmed output.
func (s *Server) Git(name string, args ...string) (string, error) { return s.run(name, "", args...) }

func (s *Server) run(name, stdin string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = s.Path(name), strings.NewReader(stdin)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, cleanEnv...)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	user, token, _ := r.BasicAuth()
	if s.opts.Token != "" && (token != s.opts.Token || s.opts.User != "" && user != s.opts.User) {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "bad credentials", http.StatusUnauthorized)
		return
	}
	// Git sends large requests in chunks, which CGI cannot pass on.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	// Before a large push git tests its credentials with a lone flush packet.
	if !strings.HasSuffix(r.URL.Path, "/git-receive-pack") || string(body) == "0000" {
		s.backend.ServeHTTP(w, r)
		return
	}
	s.pushes.Add(1)
	if s.opts.BeforePush != nil {
		s.opts.BeforePush()
	}
	held := &heldResponse{ResponseWriter: w}
	s.backend.ServeHTTP(held, r)
	if s.opts.AfterPush != nil && !s.opts.AfterPush() {
		// Sending the header first keeps the client's HTTP library from repeating the request.
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = held.body.WriteTo(w)
}

type heldResponse struct {
	http.ResponseWriter
	body bytes.Buffer
}

func (h *heldResponse) Write(p []byte) (int, error) { return h.body.Write(p) }
