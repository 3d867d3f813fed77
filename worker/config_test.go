package worker_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/worker"
)

// aliases returns the types, such as "llm.Profile", to which the package gives a name of its own.
func aliases(t *testing.T) map[string]bool {
	file, err := parser.ParseFile(token.NewFileSet(), "config.go", nil, 0)
	expect.NoError(t, err)
	named := map[string]bool{}
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.TypeSpec)
		if !ok || !spec.Assign.IsValid() || !spec.Name.IsExported() {
			continue
		}
		if target, ok := spec.Type.(*ast.SelectorExpr); ok {
			named[target.X.(*ast.Ident).Name+"."+target.Sel.Name] = true
		}
	}
	return named
}

func TestUserCanNameTheTypeOfEverySetting(t *testing.T) {
	t.Parallel()
	named := aliases(t)
	var visit func(setting string, part reflect.Type)
	visit = func(setting string, part reflect.Type) {
		name := path.Base(part.PkgPath()) + "." + part.Name()
		if strings.Contains(part.PkgPath(), "/internal/") && !named[name] {
			t.Errorf("%s has the internal type %s, which needs an alias in config.go", setting, name)
		}
		switch part.Kind() {
		case reflect.Struct:
			for field := range part.Fields() {
				if field.IsExported() {
					visit(setting+"."+field.Name, field.Type)
				}
			}
		case reflect.Map:
			visit(setting, part.Key())
			visit(setting, part.Elem())
		case reflect.Slice, reflect.Pointer:
			visit(setting, part.Elem())
		}
	}
	visit("Config", reflect.TypeFor[worker.Config]())
}

// A conversion between the two structs compiles even if their tags differ.
func TestEngineKnowsEachSettingByTheSameKey(t *testing.T) {
	t.Parallel()
	for field := range reflect.TypeFor[worker.Config]().Fields() {
		twin, _ := reflect.TypeFor[config.Config]().FieldByName(field.Name)
		if twin.Tag != field.Tag {
			t.Errorf("%s is %s here, and %s in the engine", field.Name, field.Tag, twin.Tag)
		}
	}
}

func TestFileFillsEveryPartOfTheConfiguration(t *testing.T) {
	t.Parallel()
	file := writeFile(t, `
store: postgres://db.invalid/reckon
data_dir: data
task_queue: support
workspace_roots: [/srv]
models:
  default: {model: large, price: {input: 3, output: 15}, bedrock: {region: eu-west-1}, retry_for: 0s}
agents:
  reviewer: {tools: {only: []}}
roles: [{name: tester, maxTurns: 5}]
skills: [skills]
commands: {confine: false}
permissions: {deny: [web_search]}
closed_ports: [8080]
approval_timeout: 24h
hooks:
  Stop: [{hooks: [{command: make lint, timeout: 1.5}]}]
mcpServers:
  bank: {command: bank-mcp, timeout: 30, classes: {balance: read}}
remote_agents:
  legal: {url: "https://legal.invalid"}
web_search: {type: brave}
max_tools: 32
git: {allow: []}
e2b: {lease: 5m}
sandboxes: {idle: 1m}
tenants:
  "*": {monthly_cost_usd: 0}
max_runs_per_tenant: 4
drain_timeout: 90s
webhook: {url: "https://hooks.invalid", secret_env: HOOK_SECRET}
telemetry: {listen: ":9090"}
encryption: {keys: [{id: k1, env: KEY_1}]}
`)
	want := worker.Config{
		File:           file,
		Store:          "postgres://db.invalid/reckon",
		DataDir:        "data",
		TaskQueue:      "support",
		WorkspaceRoots: []string{"/srv"},
		Models: map[string]worker.Model{"default": {
			Model:    "large",
			Price:    &worker.Price{Input: 3, Output: 15},
			Bedrock:  &worker.Bedrock{Region: "eu-west-1"},
			RetryFor: new(agent.Duration(0)),
		}},
		Agents:          map[string]agent.Request{"reviewer": {Tools: agent.ToolSet{Only: []string{}}}},
		Roles:           []agent.Role{{Name: "tester", MaxTurns: new(5)}},
		Skills:          []string{"skills"},
		Commands:        worker.Commands{Confine: new(false)},
		Permissions:     worker.Permissions{Deny: []string{"web_search"}},
		ClosedPorts:     []int{8080},
		ApprovalTimeout: agent.Duration(24 * time.Hour),
		Hooks:           worker.Hooks{"Stop": {{Hooks: []worker.HookCommand{{Command: "make lint", Timeout: 1.5}}}}},
		MCPServers: map[string]worker.MCPServer{"bank": {
			Command: "bank-mcp",
			Timeout: agent.Duration(30 * time.Second),
			Classes: map[string]agent.Class{"balance": agent.ClassRead},
		}},
		RemoteAgents:     map[string]worker.RemoteAgent{"legal": {URL: "https://legal.invalid"}},
		WebSearch:        worker.WebSearch{Type: "brave"},
		MaxTools:         32,
		Git:              worker.Git{Allow: []string{}},
		E2B:              worker.E2B{Lease: agent.Duration(5 * time.Minute)},
		Sandboxes:        worker.Sandboxes{Idle: agent.Duration(time.Minute)},
		Tenants:          map[string]worker.Tenant{"*": {MonthlyCostUSD: new(0.0)}},
		MaxRunsPerTenant: 4,
		DrainTimeout:     agent.Duration(90 * time.Second),
		Webhook:          worker.Webhook{URL: "https://hooks.invalid", SecretEnv: "HOOK_SECRET"},
		Telemetry:        worker.Telemetry{Listen: ":9090"},
		Encryption:       worker.Encryption{Keys: []worker.EncryptionKey{{ID: "k1", Env: "KEY_1"}}},
	}
	got, err := worker.LoadConfig(file)
	expect.NoError(t, err)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(worker.Model{})); diff != "" {
		t.Error(diff)
	}
}

func TestMistakeInAFileIsRefusedWithTheFileAndThePlace(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"task_que: support":                        "task_que",
		"models: {default: {engine: large}}":       "models.default",
		"mcpServers: {bank: {comand: bank-mcp}}":   "mcpServers.bank",
		"closed_ports: [8080, http]":               "closed_ports[1]",
		"drain_timeout: soon":                      "drain_timeout",
		"store: a.db\nstore: b.db":                 "store",
		"store: ${RECKON_TEST_UNSET_STORE}":        "RECKON_TEST_UNSET_STORE",
		"File: /elsewhere.yaml":                    "File",
		"roles: [{name: a}, {name: b, colour: c}]": "roles[1]",
	} {
		file := writeFile(t, content)
		_, err := worker.LoadConfig(file)
		if err == nil {
			t.Errorf("%q is taken", content)
			continue
		}
		if _, cause, named := strings.Cut(err.Error(), file); !named || !strings.Contains(cause, want) {
			t.Errorf("%q: got %v, want the file and %q", content, err, want)
		}
	}
}

func TestNamedFileComesBeforeTheEnvironments(t *testing.T) {
	t.Setenv("RECKON_CONFIG", writeFile(t, "task_queue: environment"))
	for file, want := range map[string]string{"": "environment", writeFile(t, "task_queue: named"): "named"} {
		got, err := worker.LoadConfig(file)
		if err != nil || got.TaskQueue != want {
			t.Errorf("got the queue %q and %v, want %q", got.TaskQueue, err, want)
		}
	}
}

// A worker that went on without its file would have none of the file's deny rules.
func TestNoFileIsFineButAMissingOneIsNot(t *testing.T) {
	got, err := worker.LoadConfig("")
	if err != nil || !reflect.DeepEqual(got, worker.Config{}) {
		t.Errorf("with no file: %+v and %v", got, err)
	}
	t.Setenv("RECKON_CONFIG", filepath.Join(t.TempDir(), "gone.yaml"))
	if _, err := worker.LoadConfig(""); err == nil || !strings.Contains(err.Error(), "gone.yaml") {
		t.Errorf("with a missing file: %v", err)
	}
}

func TestVariableCannotAddKeysToAFile(t *testing.T) {
	const value = "support\npermissions: {allow: ['*']}"
	t.Setenv("RECKON_TEST_QUEUE", value)
	got, err := worker.LoadConfig(writeFile(t, "task_queue: ${RECKON_TEST_QUEUE}"))
	expect.NoError(t, err)
	if got.TaskQueue != value || got.Permissions.Allow != nil {
		t.Errorf("the queue is %q, and %q is allowed", got.TaskQueue, got.Permissions.Allow)
	}
}

// realTempDir is free of links, which macOS has in the path of its temporary directory.
func realTempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	expect.NoError(t, err)
	return dir
}

// Commands are kept from these paths, or held to them, in another current directory.
func TestPathsBecomeAbsoluteAndFreeOfLinks(t *testing.T) {
	dir := realTempDir(t)
	t.Chdir(dir)
	expect.NoError(t, os.Mkdir("real", 0o700))
	expect.NoError(t, os.Symlink("real", "link"))
	expect.NoError(t, os.WriteFile("reckon.yaml", []byte("{data_dir: link/data, store: runs.db, workspace_roots: [link]}"), 0o600))
	loaded, err := worker.LoadConfig("reckon.yaml")
	expect.NoError(t, err)
	completed, err := worker.WithDefaults(loaded)
	expect.NoError(t, err)

	got := []string{completed.File, completed.DataDir, completed.Store, completed.WorkspaceRoots[0]}
	want := []string{dir + "/reckon.yaml", dir + "/real/data", dir + "/runs.db", dir + "/real"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if root := loaded.WorkspaceRoots[0]; root != "link" {
		t.Errorf("the caller's own list now has %s", root)
	}
}

func TestStoreIsMadeWhereTheMostSpecificSettingSays(t *testing.T) {
	dir := t.TempDir()
	temporal := newTemporal(t)
	var options worker.Options
	wantStore := func(file string) {
		t.Helper()
		newWorker(t, temporal, options).Stop()
		if !exists(dir, file) {
			t.Errorf("there is no %s", file)
		}
	}

	t.Setenv("HOME", filepath.Join(dir, "home"))
	t.Setenv("XDG_STATE_HOME", "")
	wantStore("home/.local/state/reckon/store.db")

	t.Setenv("XDG_STATE_HOME", filepath.Join(dir, "state"))
	wantStore("state/reckon/store.db")

	t.Setenv("RECKON_DATA_DIR", filepath.Join(dir, "variable"))
	wantStore("variable/store.db")

	options.Config.DataDir = filepath.Join(dir, "setting")
	wantStore("setting/store.db")

	options.Config.DataDir = t.TempDir()
	t.Setenv("RECKON_STORE", filepath.Join(dir, "variable.db"))
	wantStore("variable.db")

	options.Config.DataDir = t.TempDir()
	options.Config.Store = filepath.Join(dir, "setting.db")
	wantStore("setting.db")
}

func TestDatabaseURLIsNotTakenForAPath(t *testing.T) {
	t.Parallel()
	const url = "postgres://reckon@db.invalid/reckon?sslmode=require"
	got, err := worker.WithDefaults(worker.Config{DataDir: t.TempDir(), Store: url})
	if err != nil || got.Store != url {
		t.Errorf("the store is %q: %v", got.Store, err)
	}
}

func TestModelVariablePicksTheDefaultWithoutChangingTheCallersProfiles(t *testing.T) {
	profiles := map[string]worker.Model{"default": {Model: "large"}, "cheap": {Model: "small"}}
	for variable, want := range map[string]string{"": "large", "cheap": "small", "medium": "medium"} {
		t.Setenv("RECKON_MODEL", variable)
		got, err := worker.WithDefaults(worker.Config{DataDir: t.TempDir(), Models: profiles})
		expect.NoError(t, err)
		if model := got.Models["default"].Model; model != want {
			t.Errorf("RECKON_MODEL=%s picks %s, want %s", variable, model, want)
		}
		if model := profiles["default"].Model; model != "large" {
			t.Fatalf("the caller's default is now %s", model)
		}
	}
}

func TestHookKeepsTheVariablesThatItIsRunWith(t *testing.T) {
	t.Setenv("CLAUDE_PROJECT_DIR", "/worker")
	t.Setenv("GUARDS", "/guards")
	loaded, err := worker.LoadConfig(writeFile(t, `
data_dir: ${CLAUDE_PROJECT_DIR}/data
hooks:
  Stop:
    - hooks:
        - command: ${GUARDS}/a ${CLAUDE_PROJECT_DIR} ${RECKON_PROJECT_DIR:-.} ${RECKON_RUN_ID%-*} $${CLAUDE_PROJECT_DIR}
          async: true
          limits: {context_bytes: 100}
`))
	expect.NoError(t, err)
	const want = "/guards/a ${CLAUDE_PROJECT_DIR} ${RECKON_PROJECT_DIR:-.} ${RECKON_RUN_ID%-*} ${CLAUDE_PROJECT_DIR}"
	if got := loaded.Hooks["Stop"][0].Hooks[0].Command; got != want || loaded.DataDir != "/worker/data" {
		t.Errorf("the command is %q, and the data directory %q", got, loaded.DataDir)
	}
}
