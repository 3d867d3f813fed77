package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/devserver/instance"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/worker"
)

func TestWorkerServesTheSharedQueueAndItsHostsUntilItStops(t *testing.T) {
	t.Parallel()
	temporal := newTemporal(t)
	w := newWorker(t, temporal, inTempDir(t))
	expect.NoError(t, w.Start())
	polls := []string{"workflow reckon", "activity reckon", "activity reckon@" + w.Host()}
	for _, poll := range polls {
		eventually(t, "it polls for "+poll, func() bool { return temporal.isPolled(poll) })
	}
	if temporal.isPolled("workflow reckon@" + w.Host()) {
		t.Error("it polls for workflows on its host's queue")
	}

	w.Stop()
	eventually(t, "it polls no more", func() bool { return !slices.ContainsFunc(polls, temporal.isPolled) })
}

func TestRunServesUntilItsContextEnds(t *testing.T) {
	t.Parallel()
	temporal := newTemporal(t)
	options := inTempDir(t)
	options.Config.TaskQueue = "support"
	w := newWorker(t, temporal, options)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()

	eventually(t, "it polls", func() bool { return temporal.isPolled("workflow support") })
	cancel()
	expect.NoError(t, <-ended)
	eventually(t, "it polls no more", func() bool { return !temporal.isPolled("workflow support") })
}

func TestStopMayBeCalledByManyAtOnce(t *testing.T) {
	t.Parallel()
	core, logged := observer.New(zap.InfoLevel)
	options := inTempDir(t)
	options.Logger = zap.New(core)
	w := newWorker(t, newTemporal(t), options)
	expect.NoError(t, w.Start())

	var callers sync.WaitGroup
	for range 4 {
		callers.Go(w.Stop)
	}
	callers.Wait()
	if drains := logged.FilterMessage("draining").Len(); drains != 1 {
		t.Errorf("the worker drained %d times", drains)
	}
}

func TestHostIsTheDataDirectoryAndNotTheProcess(t *testing.T) {
	t.Parallel()
	temporal := newTemporal(t)
	options := inTempDir(t)
	first := newWorker(t, temporal, options)
	beside := newWorker(t, temporal, options)
	first.Stop()
	beside.Stop()
	later := newWorker(t, temporal, options)
	if beside.Host() != first.Host() || later.Host() != first.Host() {
		t.Errorf("one directory has the hosts %s, %s and %s", first.Host(), beside.Host(), later.Host())
	}
	if other := newWorker(t, temporal, inTempDir(t)); other.Host() == first.Host() {
		t.Errorf("two directories are both the host %s", other.Host())
	}
}

// freeAddress returns one on loopback that nothing listens on.
func freeAddress(t *testing.T) string {
	listener := listen(t)
	instance.Reserve(listener)
	expect.NoError(t, listener.Close())
	return listener.Addr().String()
}

func wantFree(t *testing.T, address string) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatalf("the worker has kept its port: %v", err)
	}
	expect.NoError(t, listener.Close())
}

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	once := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := once.Get(url)
	expect.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	expect.NoError(t, err)
	return response.StatusCode, string(content)
}

// The tests that free a port and take it again are not parallel, so that no other takes it between.
func TestWorkerIsAliveButNotReadyWhileTemporalIsNotServing(t *testing.T) {
	temporal := newTemporal(t)
	options := inTempDir(t)
	address := freeAddress(t)
	options.Config.Telemetry.Listen = address
	w := newWorker(t, temporal, options)
	expect.NoError(t, w.Start())
	if status, body := get(t, "http://"+address+"/readyz"); status != http.StatusOK {
		t.Errorf("/readyz gave %d: %s", status, body)
	}

	temporal.down.Store(true)
	if status, body := get(t, "http://"+address+"/readyz"); status != http.StatusServiceUnavailable {
		t.Errorf("without Temporal /readyz gave %d: %s", status, body)
	}
	if status, body := get(t, "http://"+address+"/healthz"); status != http.StatusOK {
		t.Errorf("without Temporal /healthz gave %d: %s", status, body)
	}

	w.Stop()
	wantFree(t, address)
}

func TestStartThatTemporalRefusesGivesThePortBack(t *testing.T) {
	temporal := newTemporal(t)
	temporal.lacksNamespace = true
	options := inTempDir(t)
	options.Config.Telemetry.Listen = freeAddress(t)
	err := newWorker(t, temporal, options).Start()
	if err == nil || !strings.Contains(err.Error(), "default") {
		t.Errorf("got %v, want an error that names the namespace", err)
	}
	wantFree(t, options.Config.Telemetry.Listen)
}

func TestRunFailsAtOnceIfItsPortIsTaken(t *testing.T) {
	t.Parallel()
	options := inTempDir(t)
	options.Config.Telemetry.Listen = listen(t).Addr().String()
	err := newWorker(t, newTemporal(t), options).Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "telemetry.listen") {
		t.Errorf("got %v, want an error that names the key", err)
	}
}

func toolNamed(name string) agent.Tool {
	return agent.NewTool(name, "Does nothing.", func(context.Context, agent.Call, struct{}) (string, error) { return "", nil })
}

// refusalOf returns why New refuses options as invalid.
func refusalOf(t *testing.T, options worker.Options) string {
	t.Helper()
	w, err := worker.New(newTemporal(t).client, options)
	if err == nil {
		w.Stop()
		t.Fatal("the options are taken")
	}
	refusal, ok := errors.AsType[*agent.Error](err)
	if !ok || refusal.Code != agent.CodeInvalidRequest {
		t.Fatalf("got %v, want the code invalid_request", err)
	}
	return refusal.Reason
}

func TestToolThatNoModelCouldCallIsRefused(t *testing.T) {
	t.Parallel()
	withoutRun := toolNamed("idle")
	withoutRun.Run = nil
	withBadSchema := toolNamed("odd")
	withBadSchema.Schema = json.RawMessage(`{"type": 7}`)
	for want, tools := range map[string][]agent.Tool{
		`"send mail" must be 1 to 64`: {toolNamed("send mail")},
		`"read_file" is taken`:        {toolNamed("read_file")},
		`"mcp__bank__pay" is taken`:   {toolNamed("mcp__bank__pay")},
		`"refund" is taken`:           {toolNamed("refund"), toolNamed("refund")},
		"idle has no Run function":    {withoutRun},
		"the schema of tool odd":      {withBadSchema},
	} {
		t.Run(want, func(t *testing.T) {
			options := inTempDir(t)
			options.Tools = tools
			if got := refusalOf(t, options); !strings.Contains(got, want) {
				t.Errorf("the refusal is %q", got)
			}
		})
	}
}

func TestSettingThatCannotWorkIsRefusedByName(t *testing.T) {
	t.Parallel()
	missing := filepath.Join(t.TempDir(), "missing")
	for want, config := range map[string]worker.Config{
		"workspace root":                {WorkspaceRoots: []string{missing}},
		"run_command(git push":          {Permissions: worker.Permissions{Deny: []string{"run_command(git push"}}},
		"tenants.acme.monthly_cost_usd": {Tenants: map[string]worker.Tenant{"acme": {MonthlyCostUSD: new(-1.0)}}},
		`role name "code review"`:       {Roles: []agent.Role{{Name: "code review"}}},
		"BeforeToolUse":                 {Hooks: worker.Hooks{"BeforeToolUse": {{Hooks: []worker.HookCommand{{Command: "true"}}}}}},
		"telepathy":                     {Models: map[string]worker.Model{"default": {Model: "m", API: "telepathy"}}},
		"bank":                          {MCPServers: map[string]worker.MCPServer{"bank": {}}},
		"RECKON_TEST_UNSET_KEY":         {Encryption: worker.Encryption{Keys: []worker.EncryptionKey{{ID: "k1", Env: "RECKON_TEST_UNSET_KEY"}}}},
	} {
		t.Run(want, func(t *testing.T) {
			config.DataDir = t.TempDir()
			if got := refusalOf(t, worker.Options{Config: config}); !strings.Contains(got, want) {
				t.Errorf("the refusal is %q", got)
			}
			if exists(config.DataDir, "store.db") {
				t.Error("the store was opened, and so perhaps migrated")
			}
		})
	}
}

func TestDataDirectoryThatIsAFileIsRefused(t *testing.T) {
	t.Parallel()
	options := worker.Options{Config: worker.Config{DataDir: writeFile(t, "")}}
	if got := refusalOf(t, options); !strings.Contains(got, "data directory") {
		t.Errorf("the refusal is %q", got)
	}
}

func TestRuleForNoToolIsWarnedOfAndOneForAGoToolIsNot(t *testing.T) {
	t.Parallel()
	core, logged := observer.New(zap.WarnLevel)
	options := inTempDir(t)
	options.Logger = zap.New(core)
	options.Tools = []agent.Tool{toolNamed("refund")}
	options.Config.Permissions.Deny = []string{"refund", "wire_money"}
	newWorker(t, newTemporal(t), options)

	warnings := logged.FilterFieldKey("warning").All()
	if len(warnings) != 1 || !strings.Contains(fmt.Sprint(warnings[0].ContextMap()), "wire_money") {
		t.Errorf("the warnings are %v", warnings)
	}
}

func TestEncryptionThatCannotBeCheckedIsNotAssumed(t *testing.T) {
	t.Setenv("RECKON_TEST_KEY", strings.Repeat("A", 43)+"=")
	options := inTempDir(t)
	options.Config.Encryption.Keys = []worker.EncryptionKey{{ID: "k1", Env: "RECKON_TEST_KEY"}}
	w, err := worker.New(newTemporal(t).client, options) // this server starts no workflow
	if err == nil {
		w.Stop()
	}
	if err == nil || !strings.Contains(err.Error(), "applies the configured encryption") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestEveryPortThatDecidesIsClosedToCommandsWithANetwork(t *testing.T) {
	t.Parallel()
	temporal := newTemporal(t)
	for _, commands := range []worker.Commands{{Network: true}, {SetupNetwork: true}} {
		config := worker.Config{
			Commands:    commands,
			Store:       "postgres://reckon@primary.invalid:6432,standby.invalid:6433/reckon",
			Telemetry:   worker.Telemetry{Listen: ":9090"},
			ClosedPorts: []int{8080, 7233},
		}
		got, err := worker.ClosedPorts(temporal.client, config, []int{3000})
		expect.NoError(t, err)
		want := []int{3000, 6432, 6433, 7233, 7243, 8080, 8233, 8234, 9090, temporal.port}
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("with %+v the closed ports are %v, want %v", commands, got, want)
		}
	}
}
