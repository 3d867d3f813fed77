package doctor_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/host"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
)

const (
	keyEnv   = "DOCTOR_TEST_KEY"
	unsetEnv = "DOCTOR_TEST_UNSET_KEY"
	secret   = "a-key-that-nobody-may-see"
)

func TestMain(m *testing.M) {
	if err := errors.Join(os.Setenv(keyEnv, secret), os.Unsetenv(unsetEnv)); err != nil {
		panic(err)
	}
	coretest.Main(m)
}

// examination holds the diagnoses by check.
type examination map[string]agent.Diagnosis

func examine(t *testing.T, w *coretest.Worker) examination {
	found := examination{}
	for _, d := range w.Engine.Admin.Doctor.Examine(t.Context()) {
		found[d.Check] = d
	}
	return found
}

func (e examination) has(t *testing.T, check string, health agent.Health, detail string) {
	t.Helper()
	if d := e[check]; d.Health != health || !strings.Contains(d.Detail, detail) {
		t.Errorf("%s: got %+v, want %s with %q", check, d, health, detail)
	}
}

// endpoint gives one answer to every request.
func endpoint(t *testing.T, status int, body string) llm.Profile {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body) // the doctor reports an answer that it does not get
	}))
	t.Cleanup(server.Close)
	return llm.Profile{Model: "wanted", BaseURL: server.URL + "/v1", APIKeyEnv: keyEnv, ContextWindow: 50_000}
}

func TestExaminationOfASoundWorkerFindsNoFaultAndBuysNothing(t *testing.T) {
	t.Parallel()
	w := coretest.NewWorker(t, nil, engine.Options{})
	found := examine(t, w)
	found.has(t, "store", agent.HealthOK, w.Engine.Store.ID)
	found.has(t, "search attributes", agent.HealthOK, "registered")
	expect.Contains(t, found["disk space"].Detail, w.Options.Config.DataDir)
	expect.Equal(t, "checks", slices.Sorted(maps.Keys(found)), []string{"confinement", "disk space", "model default", "search attributes", "store"})
	expect.Equal(t, "model calls", len(w.Model.Requests()), 0)
}

func TestEachModelIsJudgedByWhatItsEndpointLists(t *testing.T) {
	t.Parallel()
	w := coretest.NewWorker(t, nil, engine.Options{Config: config.Config{Models: map[string]llm.Profile{
		"listed":   endpoint(t, http.StatusOK, `{"data": [{"id": "other"}, {"id": "wanted"}]}`),
		"misspelt": endpoint(t, http.StatusOK, `{"data": [{"id": "other"}]}`),
		"refused":  endpoint(t, http.StatusUnauthorized, `{"error": {"message": "`+secret+` is wrong\n`+strings.Repeat("x", 5000)+`"}}`),
		"keyless":  {APIKeyEnv: unsetEnv},
	}}})
	found := examine(t, w)
	found.has(t, "model listed", agent.HealthOK, "50000 tokens")
	found.has(t, "model misspelt", agent.HealthWarning, "does not list wanted among: other")
	found.has(t, "model refused", agent.HealthFailing, "does not list its models")
	found.has(t, "model keyless", agent.HealthFailing, unsetEnv)
	if detail := found["model refused"].Detail; strings.Contains(detail, secret) || strings.Contains(detail, "\n") || len(detail) > 1100 {
		t.Errorf("the detail is not a short line without the key: %q", detail)
	}
}

func TestMissingKeyIsNoFaultWhereEachRunIsGivenItsOwn(t *testing.T) {
	t.Parallel()
	w := coretest.NewWorker(t, nil, engine.Options{
		Config:      config.Config{Models: map[string]llm.Profile{"default": {APIKeyEnv: unsetEnv}}},
		Credentials: func(context.Context, agent.Credential) (string, error) { return "a tenant's key", nil },
	})
	examine(t, w).has(t, "model default", agent.HealthOK, "not tried")
}

type unindexed struct{ task.Cluster }

func (unindexed) IndexWarning(context.Context) string { return "the attributes are missing" }

func TestWhatWeakensAWorkerIsAWarning(t *testing.T) {
	t.Parallel()
	w := coretest.NewWorker(t, nil, engine.Options{Config: config.Config{
		Commands:    job.Config{Confine: new(false)},
		Permissions: policy.Rules{Deny: []string{"run_comand"}},
	}})
	w.Options.Cluster = unindexed{w.Cluster}
	w.Options.Config.Models = nil
	w.Restart()
	found := examine(t, w)
	found.has(t, "confinement", agent.HealthWarning, "commands.confine is off")
	found.has(t, "configuration", agent.HealthWarning, "run_comand")
	found.has(t, "search attributes", agent.HealthWarning, "the attributes are missing")
	found.has(t, "model default", agent.HealthWarning, "RECKON_MODEL")
}

func TestRetiredHostAndAStoresVanishedDiskAreFaults(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	w := coretest.NewWorker(t, nil, engine.Options{Config: config.Config{Store: filepath.Join(dir, "store.db")}})
	w.Check(host.Retire(t.Context(), w.Engine.Store, agent.HostLoss{Host: w.Engine.Host.ID, Evidence: "a mistake"}))
	examine(t, w).has(t, "store", agent.HealthFailing, "retired")

	w.Check(os.RemoveAll(dir))
	examine(t, w).has(t, "store's disk space", agent.HealthFailing, "no such file")
}

func TestServerThatIsDownIsReported(t *testing.T) {
	t.Parallel()
	for required, health := range map[bool]agent.Health{false: agent.HealthWarning, true: agent.HealthFailing} {
		servers := map[string]mcp.Server{"gone": {Command: "no-such-server", Required: required}}
		w := coretest.NewWorker(t, nil, engine.Options{Config: config.Config{MCPServers: servers}})
		examine(t, w).has(t, "MCP servers", health, "gone")
	}
}

func TestServerThatNeedsATenantsSecretIsNoFault(t *testing.T) {
	t.Parallel()
	w := coretest.NewWorker(t, nil, engine.Options{
		Config:      config.Config{MCPServers: map[string]mcp.Server{"own": {Command: "no-such-server", Required: true}}},
		Credentials: func(context.Context, agent.Credential) (string, error) { return "", errors.New("which tenant?") },
	})
	examine(t, w).has(t, "MCP servers", agent.HealthOK, "not tried")
}
