// Package cli_test uses the released binary as a person or a script does.
package cli_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m, nil) }

type script = func(testsuite.ModelRequest) testsuite.Reply

// user is a person at a shell: a directory, an environment and a model.
type user struct {
	t                    *testing.T
	binary, dir, dataDir string
	model                *testsuite.Model
	env                  []string
}

// home is a data directory, and so a background server, that tests share as terminals do.
var home struct {
	sync.Mutex
	dataDir string
	users   int
}

// newUser makes the test parallel, in the shared data directory.
func newUser(t *testing.T, respond script) *user {
	t.Helper()
	binary := rig.Binary(t)
	home.Lock()
	if home.users++; home.users == 1 {
		home.dataDir, _ = os.MkdirTemp("", "reckon-home-")
	}
	dataDir := home.dataDir
	home.Unlock()
	t.Cleanup(func() {
		home.Lock()
		defer home.Unlock()
		if home.users--; home.users == 0 {
			stopServer(t, binary, dataDir)
			_ = os.RemoveAll(dataDir)
		}
	})
	t.Parallel()
	return userAt(t, binary, dataDir, respond)
}

// newLoner makes the test parallel, in a data directory of its own.
func newLoner(t *testing.T, respond script) *user {
	t.Helper()
	t.Parallel()
	binary, dataDir := rig.Binary(t), t.TempDir()
	t.Cleanup(func() { stopServer(t, binary, dataDir) })
	return userAt(t, binary, dataDir, respond)
}

func userAt(t *testing.T, binary, dataDir string, respond script) *user {
	model := testsuite.NewModel(t, respond)
	return &user{t: t, binary: binary, dir: t.TempDir(), dataDir: dataDir, model: model, env: []string{
		"RECKON_DATA_DIR=" + dataDir, "OPENAI_BASE_URL=" + model.URL, "RECKON_MODEL=scripted",
		"TEMPORAL_CONFIG_FILE=" + filepath.Join(dataDir, "absent.toml"),
	}}
}

func stopServer(t *testing.T, binary, dataDir string) {
	if output, err := exec.Command(binary, "dev", "--stop", "--data-dir", dataDir).CombinedOutput(); err != nil {
		t.Errorf("stop the server: %v\n%s", err, output)
	}
}

// with returns the user in a terminal that has other variables.
func (u user) with(env ...string) *user {
	u.env = append(u.env[:len(u.env):len(u.env)], env...)
	return &u
}

// shell runs a line of sh in the user's directory, with the command and its arguments as "$@".
func (u *user) shell(line string, args ...string) *rig.Process {
	u.t.Helper()
	return rig.Spawn(u.t, u.env, "/bin/sh", append([]string{"-c", `cd "$0" && ` + line, u.dir, u.binary}, args...)...)
}

func (u *user) start(args ...string) *rig.Process {
	u.t.Helper()
	return u.shell(`exec "$@"`, args...)
}

// do runs a command to its end, which must have the given exit status.
func (u *user) do(status int, args ...string) *rig.Process {
	u.t.Helper()
	return exits(u.t, u.start(args...), status)
}

func exits(t *testing.T, p *rig.Process, want int) *rig.Process {
	t.Helper()
	if got := p.Wait(t); got != want {
		t.Fatalf("exit status %d, want %d\nstdout: %s\nstderr: %s", got, want, p.Stdout(), p.Stderr())
	}
	return p
}

func (u *user) write(name, content string) string {
	u.t.Helper()
	rig.WriteFile(u.t, filepath.Join(u.dir, name), content)
	return name
}

func (u *user) read(name string) string {
	u.t.Helper()
	return rig.ReadFile(u.t, filepath.Join(u.dir, name))
}

// configure gives the user a configuration file, outside the workspace.
func (u *user) configure(content string) *user {
	path := filepath.Join(u.t.TempDir(), "reckon.yaml")
	rig.WriteFile(u.t, path, content)
	return u.with("RECKON_CONFIG=" + path)
}

func (u *user) status(id string) agent.Status {
	u.t.Helper()
	return decode[agent.Status](u.t, u.do(0, "status", id, "--json").Stdout())
}

func decode[T any](t *testing.T, output string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(output), &value); err != nil {
		t.Fatalf("standard output is not one JSON value: %v\n%s", err, output)
	}
	return value
}

func command(line string) testsuite.Reply {
	return testsuite.Use("run_command", map[string]string{"command": line})
}

// thenEcho makes each call in turn, and answers with the result of the last.
func thenEcho(calls ...testsuite.Reply) script {
	return func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() < len(calls) {
			return calls[r.Turn()]
		}
		return testsuite.Say("told: " + strings.Join(r.Results(), "\n"))
	}
}

const askForCommands = `permissions: {ask: ["run_command"]}`
