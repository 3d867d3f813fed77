// Package coretest runs the core in a test's own process: a real engine on SQLite, a scripted model, and
// no Temporal. The test plays the workflow, a step at a time or through [Run.Advance].
package coretest

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/durable/store/storetest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// Main is the TestMain of a package that uses this one. It fails if a goroutine outlives the tests.
func Main(m *testing.M) { goleak.VerifyTestMain(m) }

// Worker is an engine with a model, a workspace and a data directory of its own.
type Worker struct {
	Engine  *engine.Engine
	Model   *testsuite.Model
	Cluster *Cluster
	// Workspace is an empty directory under the worker's roots.
	Workspace string
	// Options are those of the engine. A change takes effect at [Worker.Restart].
	Options engine.Options

	t testing.TB
}

// NewWorker fills in what the options leave out. Each model profile without a URL or an API, and the
// default one, is served by respond.
func NewWorker(t testing.TB, respond func(testsuite.ModelRequest) testsuite.Reply, options engine.Options, modelOptions ...testsuite.ModelOption) *Worker {
	t.Helper()
	w := &Worker{Model: testsuite.NewModel(t, respond, modelOptions...), Cluster: newCluster(), Workspace: realTempDir(t), t: t}
	c := &options.Config
	c.DataDir = cmp.Or(c.DataDir, realTempDir(t))
	if c.Store == "" {
		c.Store = filepath.Join(c.DataDir, "store.db")
		w.Check(os.MkdirAll(c.DataDir, 0o700))
		storetest.Create(t, c.Store)
	}
	c.WorkspaceRoots = append(c.WorkspaceRoots, w.Workspace)
	models := map[string]llm.Profile{llm.DefaultProfile: {}}
	maps.Copy(models, c.Models)
	for name, m := range models {
		if m.BaseURL == "" && m.API == "" {
			m.Model = cmp.Or(m.Model, "scripted")
			m.BaseURL = w.Model.URL
			m.ContextWindow = cmp.Or(m.ContextWindow, 128_000)
		}
		models[name] = m
	}
	c.Models = models
	options.Cluster = w.Cluster
	options.Log = cmp.Or(options.Log, zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)))
	w.Options = options
	w.open()
	t.Cleanup(func() { w.Engine.Close() })
	return w
}

func realTempDir(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func (w *Worker) open() {
	w.t.Helper()
	w.Options.Metrics = telemetry.NewMetrics()
	opened, err := engine.New(w.t.Context(), w.Options)
	w.Check(err)
	w.Engine = opened
}

// Restart replaces the engine with a new one, which remembers only what is on disk.
func (w *Worker) Restart() {
	w.t.Helper()
	w.Engine.Close()
	w.open()
}

// Check ends the test at an error.
func (w *Worker) Check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// Read looks at the store.
func (w *Worker) Read(look func(*store.Tx)) {
	w.t.Helper()
	w.Check(w.Engine.Store.Read(w.t.Context(), func(tx *store.Tx) error {
		look(tx)
		return nil
	}))
}

// Sweep makes one thorough sweep.
func (w *Worker) Sweep() {
	w.t.Helper()
	w.Check(w.Engine.NewSweeper().Sweep(w.t.Context(), true))
}

// Operator is a client that is bound to no tenant, in a console of its own.
func (w *Worker) Operator() admin.Caller {
	return admin.Caller{Task: task.Task{WorkflowID: wire.ConsolePrefix + rand.Text(), Execution: rand.Text(), Attempt: 1}}
}

// InWorkspace returns a request that works in the worker's workspace.
func (w *Worker) InWorkspace(prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Workspace: &agent.Workspace{Root: w.Workspace}}
}

// Put writes a file in the workspace, with its directories.
func (w *Worker) Put(name, content string) {
	w.t.Helper()
	file := filepath.Join(w.Workspace, name)
	w.Check(os.MkdirAll(filepath.Dir(file), 0o755))
	w.Check(os.WriteFile(file, []byte(content), 0o644))
}

// File returns the content of a file in the workspace, or "" if there is none.
func (w *Worker) File(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.Workspace, name))
	if !errors.Is(err, fs.ErrNotExist) {
		w.Check(err)
	}
	return string(content)
}

// LastRequest returns what the model was last asked.
func (w *Worker) LastRequest() testsuite.ModelRequest {
	w.t.Helper()
	requests := w.Model.Requests()
	if len(requests) == 0 {
		w.t.Fatal("the model has not been asked")
	}
	return requests[len(requests)-1]
}
