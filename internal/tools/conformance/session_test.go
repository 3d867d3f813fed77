package conformance

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/files"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/job"
)

// testTools tests the file tools and the job runner. open returns an empty workspace with no limits,
// and a runner whose commands run in it. Commands set the scene and look at the outcome, so
// that no file tool vouches for itself.
func testTools(t *testing.T, open func(t *testing.T) (workspace.Files, job.Runner)) {
	for _, cases := range []map[string]func(*session){readCases, ignoreCases, mediaCases, adviceCases, writeCases, byteCases, probeCases, commandCases} {
		for name, test := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := &session{T: t, seen: map[string]string{}, offered: []string{"read_file", "list_dir"}}
				s.files, s.jobs = open(t)
				test(s)
			})
		}
	}
}

// secret is the one that the worker knows.
const secret = "sk-0123456789"

// session plays the worker's part around the tools.
type session struct {
	*testing.T
	files workspace.Files
	jobs  job.Runner
	seen  map[string]string
	// offered names the run's tools.
	offered []string
	// hidden, if set, begins the paths that rules hide.
	hidden string
	// targets are those that fill_target writes beside its own.
	targets []string
}

func (s *session) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *session) start(spec job.Spec) (id string) {
	s.Helper()
	id = rand.Text()
	spec.Ticket = rand.Text()
	s.must(s.jobs.Reserve(s.Context(), id, spec))
	s.must(s.jobs.Start(s.Context(), id, spec))
	return id
}

func (s *session) wait(id string) job.Status {
	s.Helper()
	status, err := s.jobs.Wait(s.Context(), id)
	s.must(err)
	return status
}

// sh runs a script that must succeed, and returns its output.
func (s *session) sh(script string) string {
	s.Helper()
	status := s.wait(s.start(job.Spec{Command: "set -e; " + script, Timeout: time.Minute}))
	if status.State != job.Exited || status.ExitStatus != 0 {
		s.Fatalf("%s: %+v", script, status)
	}
	return status.Output
}

// prints checks a script's output.
func (s *session) prints(script, want string) {
	s.Helper()
	if got := s.sh(script); got != want {
		s.Errorf("%s printed %q, want %q", script, got, want)
	}
}

// prepared is a call that is ready to act.
type prepared struct {
	tool tools.Tool
	call tools.Call
	tools.Action
}

func (s *session) prepare(name, arguments string) (p prepared, err error) {
	s.Helper()
	for _, tool := range append(files.Tools(redact.New(secret)), files.Fill(s.targets...)) {
		if tool.Name == name {
			p.tool = tool
		}
	}
	validator, err := schema.Compile(p.tool.Schema)
	s.must(err)
	s.must(validator.Check([]byte(arguments)))
	p.call = tools.Call{
		Call: agent.Call{Key: rand.Text()}, Attempt: 1, Arguments: json.RawMessage(arguments), Files: s.files,
		Seen:    func(_ context.Context, path string) (string, error) { return s.seen[path], nil },
		Offers:  func(tool string) bool { return slices.Contains(s.offered, tool) },
		MayName: func(path string) bool { return s.hidden == "" || !strings.HasPrefix(path, s.hidden) },
		SaveMedia: func(_ context.Context, file chat.Media, content []byte) (chat.Media, error) {
			file.Artifact = text.Digest(content)
			return file, nil
		},
	}
	p.Action, err = p.tool.Prepare(s.Context(), p.call)
	return p, err
}

func (s *session) try(name, arguments string) (tools.Result, error) {
	s.Helper()
	p, err := s.prepare(name, arguments)
	if err != nil {
		return tools.Result{}, err
	}
	result, err := p.Do(s.Context())
	maps.Copy(s.seen, result.Seen)
	return result, err
}

// call makes a call that must succeed.
func (s *session) call(name, arguments string) tools.Result {
	s.Helper()
	result, err := s.try(name, arguments)
	s.must(err)
	return result
}

// shows checks a call's text.
func (s *session) shows(name, arguments, want string) {
	s.Helper()
	if got := s.call(name, arguments).Text; got != want {
		s.Errorf("%s %s = %q, want %q", name, arguments, got, want)
	}
}

// refuses checks that a call fails, and that its error contains reason.
func (s *session) refuses(name, arguments, reason string) {
	s.Helper()
	result, err := s.try(name, arguments)
	if err == nil || !strings.Contains(err.Error(), reason) {
		s.Errorf("%s %s = %q, %v; want an error with %q", name, arguments, result.Text, err, reason)
	}
}

func (s *session) exists(path string) bool {
	s.Helper()
	_, err := s.files.Stat(s.Context(), path)
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	s.must(err)
	return true
}
