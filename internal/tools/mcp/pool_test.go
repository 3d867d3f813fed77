package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/parse/document"
)

var legalName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func TestAwkwardNamesAreLegalAndRouted(t *testing.T) {
	pool := newPool(t, newLedger(t).stdio())
	for _, original := range []string{"a.b", "a_b", longName} {
		name := nameOf("s", original)
		if got := mustUse(t, pool, acme, name, nil).Text; got != original || !legalName.MatchString(name) {
			t.Errorf("%s reached %s, want %s", name, got, original)
		}
	}
}

func TestDifferentToolsGetDifferentNames(t *testing.T) {
	part := rapid.StringMatching(`(x{60})?[a_.é]{0,3}`)
	rapid.Check(t, func(t *rapid.T) {
		s1 := part.Draw(t, "s1")
		t1 := part.Draw(t, "t1")
		s2 := part.Draw(t, "s2")
		t2 := part.Draw(t, "t2")
		name := nameOf(s1, t1)
		if !legalName.MatchString(name) || strings.HasPrefix(name, prefixOf(s2)) != (s1 == s2) || (name == nameOf(s2, t2)) != (s1 == s2 && t1 == t2) {
			t.Fatalf("%s and %s", name, nameOf(s2, t2))
		}
	})
}

func TestHintsCountOnlyWhenTrusted(t *testing.T) {
	for trusted, want := range map[bool][]agent.Class{
		false: {"effect", "effect", "effect", "read"},
		true:  {"read", "idempotent", "effect", "read"},
	} {
		server := newLedger(t).stdio()
		server.Trusted = trusted
		server.Classes = map[string]agent.Class{"a.b": agent.ClassRead}
		pool := newPool(t, server)
		for i, name := range []string{"pid", "env", "a_b", "a.b"} {
			if tool, _, err := pool.Tool(t.Context(), acme, nameOf("s", name)); tool.Class != want[i] {
				t.Errorf("trusted=%v: %s is %q (%v), want %s", trusted, name, tool.Class, err, want[i])
			}
		}
	}
}

func TestBrokenServerIsABoundedFailure(t *testing.T) {
	listing := func(list sdk.MethodHandler) Server {
		server := fixture("")
		server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
			return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
				if method == "tools/list" {
					return list(ctx, method, req)
				}
				return next(ctx, method, req)
			}
		})
		return serve(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	}
	var page atomic.Int64
	endless := listing(func(context.Context, string, sdk.Request) (sdk.Result, error) {
		return &sdk.ListToolsResult{NextCursor: strconv.FormatInt(page.Add(1), 10)}, nil
	})
	hung := listing(func(context.Context, string, sdk.Request) (sdk.Result, error) {
		<-t.Context().Done()
		return nil, t.Context().Err()
	})
	hung.StartupTimeout = agent.Duration(300 * time.Millisecond)
	for _, tc := range []struct {
		server Server
		want   string
	}{
		{endless, "did not end after 200 pages"},
		{hung, "startup_timeout"},
		{Server{Command: "sleep", Args: []string{"60"}, StartupTimeout: hung.StartupTimeout}, "startup_timeout"},
		{Server{Command: "sh", Args: []string{"-c", "echo TOKEN is missing >&2"}}, "TOKEN is missing"},
		{Server{Command: "sh", Args: []string{"-c", "exit 3"}}, "it exited with status 3"},
		{Server{Command: "no-such-server"}, "not found"},
	} {
		if _, err := listAll(t, newPool(t, tc.server)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestListingSurvivesAServersRestart(t *testing.T) {
	var current atomic.Value
	pool := newPool(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().(http.Handler).ServeHTTP(w, r) })))
	for range 2 {
		current.Store(newLedger(t).handler())
		if all, err := listAll(t, pool); len(all) != 15 {
			t.Fatalf("%d tools, %v", len(all), err)
		}
	}
}

func TestProcessIsSharedOnlyWithinATenant(t *testing.T) {
	pool := newPool(t, newLedger(t).stdio())
	pid := func(scope agent.Scope) string { return mustUse(t, pool, scope, "mcp__s__pid", nil).Text }
	first := pid(acme)
	if same, other := pid(agent.Scope{Tenant: "a", Session: "2"}), pid(agent.Scope{Tenant: "b"}); same != first || other == first {
		t.Errorf("processes %s, %s and %s", first, same, other)
	}
	pool.Close()
	if id, _ := strconv.Atoi(first); syscall.Kill(id, 0) == nil {
		t.Error("the server outlived the pool")
	}
}

func TestSecretReachesOnlyItsScopeAndIsNotShown(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-of-the-worker")
	calls := newLedger(t)
	local := calls.stdio()
	remote := calls.handler()
	local.SecretEnv = "TOKEN"
	var bearer atomic.Value
	var revoked atomic.Bool
	pool, err := NewPool(map[string]Server{"s": local, "web": serve(t, onCall(remote, func(w http.ResponseWriter, r *http.Request) {
		bearer.Store(r.Header.Get("Authorization"))
		remote.ServeHTTP(w, r)
	}))}, func(_ context.Context, scope agent.Scope, server string) (string, error) {
		if revoked.Load() {
			return "", errors.New("revoked")
		}
		return "key-" + server + scope.Session, nil
	}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	for _, scope := range []agent.Scope{acme, {Tenant: "a", Session: "2"}} {
		if env := mustUse(t, pool, scope, "mcp__s__env", nil).Text; !strings.Contains(env, "TOKEN=[redacted]") || strings.Contains(env, "sk-of") {
			t.Errorf("environment:\n%s", env)
		}
		mustUse(t, pool, scope, "mcp__web__a_b", nil)
		if bearer.Load() != "Bearer key-web"+scope.Session {
			t.Errorf("sent %q", bearer.Load())
		}
	}
	revoked.Store(true)
	if _, err := use(t.Context(), pool, acme, "mcp__web__a_b", `{}`, nil); err == nil || calls.count("a_b") != 2 {
		t.Errorf("after a refusal: %v, %d calls", err, calls.count("a_b"))
	}
}

func TestServersChildrenDieWithAKilledWorker(t *testing.T) {
	calls := string(newLedger(t))
	if err := syscall.Mkfifo(calls+".fifo", 0o600); err != nil {
		t.Fatal(err)
	}
	worker := exec.Command(os.Args[0])
	worker.Env = append(os.Environ(), "FIXTURE=worker", "LEDGER="+calls)
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	fifo, err := os.Open(calls + ".fifo") // returns once the child runs
	_ = worker.Process.Kill()
	_ = worker.Wait()
	if err != nil {
		t.Fatal(err)
	}
	defer fifo.Close()
	_ = fifo.SetDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.ReadAll(fifo); err != nil {
		t.Errorf("the child lives on: %v", err)
	}
}

func TestEntryOfAnotherClientIsReadButATypoIsNot(t *testing.T) {
	var got map[string]Server
	err := document.Config([]byte(`{"a": {"command": "x", "timeout": 60, "autoApprove": ["y"], "transportType": "stdio", "disabled": true}}`), &got)
	want := map[string]Server{"a": {Type: "stdio", Command: "x", Timeout: agent.Duration(time.Minute), Disabled: true}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if err := document.Config([]byte(`a: {comand: x}`), &got); err == nil || err.Error() != "a.comand: unknown key" {
		t.Errorf("got %v", err)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for entry, want := range map[string]string{
		`{}`:                                    "either command or url",
		`{"url":"ftp://x"}`:                     "http://",
		`{"command":"x","type":"sse"}`:          `type "sse"`,
		`{"command":"x","classes":{"t":"fun"}}`: "classes.t",
	} {
		var server Server
		if err := json.Unmarshal([]byte(entry), &server); err != nil {
			t.Fatal(err)
		}
		if _, err := NewPool(map[string]Server{"s": server}, nil, zap.NewNop()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}

func TestSecretsHoldTokensButNotShortSettings(t *testing.T) {
	got := Secrets(map[string]Server{
		"a": {Env: map[string]string{"DEBUG": "1", "KEY": "ghp_12345678"}},
		"b": {Headers: map[string]string{"Authorization": "Bearer abcdefgh"}},
	})
	if want := []string{"Bearer abcdefgh", "abcdefgh", "ghp_12345678"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSearchPutsTheBestToolFirst(t *testing.T) {
	among := []chat.Definition{
		{Name: "mcp__hub__list_issues", Description: "List the issues that people create."},
		{Name: "mcp__hub__createIssue", Description: "Open a ticket."},
		{Name: "mcp__db__query", Description: "Run SQL."},
	}
	for query, want := range map[string][]string{
		"create issues":        {"mcp__hub__createIssue", "mcp__hub__list_issues"},
		"sql":                  {"mcp__db__query"},
		"mcp__db__query issue": {"mcp__db__query", "mcp__hub__list_issues"},
		"weather":              nil,
		"":                     nil,
	} {
		var got []string
		for _, d := range Search(query, among, 2) {
			got = append(got, d.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", query, got, want)
		}
	}
}
