package coretest

import (
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/testsuite"
)

// Settings are what [SetUp] makes a worker and its model with.
type Settings struct {
	engine.Options
	Model []testsuite.ModelOption
}

// Option changes them.
type Option func(*Settings)

// WithTools offers tools.
func WithTools(offered ...agent.Tool) Option {
	return func(s *Settings) { s.Tools = append(s.Tools, offered...) }
}

// WithHooks adds hooks.
func WithHooks(hooks ...agent.Hook) Option {
	return func(s *Settings) { s.Hooks = append(s.Hooks, hooks...) }
}

// WithProfile adds a model profile, or replaces the default one.
func WithProfile(name string, model llm.Profile) Option {
	return func(s *Settings) { s.Config.Models[name] = model }
}

// SetUp makes a test parallel, and returns its worker. The scripted model serves every profile without a URL.
func SetUp(t *testing.T, respond Responder, options ...Option) *Worker {
	t.Helper()
	t.Parallel()
	var s Settings
	s.Config.Models = map[string]llm.Profile{}
	for _, option := range options {
		option(&s)
	}
	// NewWorker serves only a profile without an API, so each gets its own afterwards.
	chosen := map[string]string{}
	for name, m := range s.Config.Models {
		if m.API != "" {
			chosen[name] = m.API
			m.API = ""
			s.Config.Models[name] = m
		}
	}
	w := NewWorker(t, respond, s.Options, s.Model...)
	for name, api := range chosen {
		w.Reconfigure(name, func(m *llm.Profile) { m.API = api })
	}
	return w
}

// Reconfigure restarts the worker with a change to one of its profiles.
func (w *Worker) Reconfigure(name string, change func(*llm.Profile)) {
	w.t.Helper()
	m := w.Options.Config.Models[name]
	change(&m)
	w.Options.Config.Models[name] = m
	w.Restart()
}

// ServeGit starts a git server that the worker may use, and returns the URL of its repository
// "repo", whose README says "hello".
func (w *Worker) ServeGit(options gitserver.Options) (*gitserver.Server, string) {
	w.t.Helper()
	options.Dir = w.t.TempDir()
	server, err := gitserver.Start(options)
	w.Check(err)
	w.t.Cleanup(server.Close)
	url, err := server.Create("repo", map[string]string{"README": "hello\n"})
	w.Check(err)
	w.Options.Config.Git.Allow = []string{server.URL}
	w.Restart()
	return server, url
}
