//go:build interop && linux

package job

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/reckon/reckon/internal/workspace/confine"
)

// The test runs itself again as an ordinary user, whose home has toolchains, caches and a repository.
func TestInteropOrdinarySuitesPassConfinedInALinkedWorktree(t *testing.T) {
	if os.Getenv("RECKON_TEST_AS_USER") != "" {
		runSuites(t)
		return
	}
	caches := os.Getenv("RECKON_TEST_HOME")
	if !exists(caches) {
		t.Skip("RECKON_TEST_HOME names no directory; make test-interop fills one")
	}
	home := must(os.MkdirTemp("", "home"))
	t.Cleanup(func() { unconfined(t, "/", "chmod -R u+w "+home+"/.cargo/registry; rm -rf "+home) })
	user := &syscall.Credential{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid()), NoSetGroups: true}
	if user.Uid == 0 {
		user = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	unconfined(t, home, fmt.Sprintf(`cp -R %q/. .; cp -R %q repository; cp %q suite; chown -R %d:%d .
		link() { cp -al "$1" "$2" 2>/dev/null || { rm -rf "$2"; cp -a "$1" "$2"; }; }
		link "$(rustup show home)" .rustup; link "$(dirname "$(command -v rustup)")" .cargo/bin`,
		caches, must(filepath.Abs("testdata/project")), must(os.Executable()), user.Uid, user.Gid))

	path := []string{home + "/.local/bin", home + "/.cargo/bin", "/usr/bin", "/bin"}
	for _, program := range []string{"go", "npm", "mvn"} {
		path = append(path, filepath.Dir(must(exec.LookPath(program))))
	}
	suite := exec.Command(home+"/suite", "-test.v", "-test.run=^"+t.Name()+"$")
	suite.Dir = home
	suite.Env = []string{"RECKON_TEST_AS_USER=1", "HOME=" + home, "PATH=" + strings.Join(path, ":")}
	suite.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	output, err := suite.CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Error(err)
	}
}

func runSuites(t *testing.T) {
	home := os.Getenv("HOME")
	unconfined(t, home+"/repository", `mv go.mod.txt go.mod; mv server_test.go.txt server_test.go
		git init -q; git add .; git commit -qm one; git worktree add -q ../tree
		go test -vet=off .
		cd ../tree; uv venv -q; uv pip install -q --offline --no-index --find-links ~/wheels pytest`)
	place := inCheckout(confinedPlace(t, confine.Scratch), home+"/tree")
	place.Config = ForUser(Config{})

	server := start(t, place, "server", Spec{Command: "npm start --silent"})
	t.Cleanup(func() { must(server.Stop(context.Background(), "server")) })
	firstLine(t, server, "server")
	for _, c := range []struct{ name, command, want string }{
		{"Go", `go test -vet=off -x . >"$TMPDIR/log" 2>&1; tail -1 "$TMPDIR/log"; echo "compiled $(grep -c ' -std ' "$TMPDIR/log") of the standard library"`, "ok .*\ncompiled 0 "},
		{"pytest", "uv run --no-project pytest -q", "1 passed"},
		{"npm", "npm test", "pass 1"},
		{"Cargo", "cargo test", "1 passed"},
		{"Maven", "mvn --batch-mode test", "Tests run: 1, Failures: 0, Errors: 0"},
		{"git", "git add Cargo.lock && git commit -m two", "1 file changed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if status := run(t, place, c.command); status.ExitStatus != 0 || !regexp.MustCompile(c.want).MatchString(status.Output) {
				t.Errorf("%+v", status)
			}
		})
	}
}
