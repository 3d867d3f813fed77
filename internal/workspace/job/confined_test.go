package job

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/internal/workspace/confine"
)

func confinedPlace(t *testing.T) Place {
	if reason := Unconfined(Config{}); reason != "" {
		t.Skip(reason)
	}
	return newPlace(t)
}

func need(t *testing.T, place Place, program string) {
	place.Config.Confine = new(false)
	if run(t, place, "command -v "+program).ExitStatus != 0 {
		t.Skip(program + " is not installed")
	}
}

func passes(t *testing.T, place Place, command string) {
	t.Helper()
	if status := run(t, place, command); status.ExitStatus != 0 {
		t.Errorf("%s: %+v", command, status)
	}
}

// denied also runs the command unconfined, to show that confinement is what stopped it.
func denied(t *testing.T, place Place, command, hint string) {
	t.Helper()
	if status := run(t, place, command); status.ExitStatus == 0 || !strings.Contains(strings.Join(status.Hints, " "), hint) {
		t.Errorf("%s: %+v", command, status)
	}
	place.Config.Confine = new(false)
	place.Writable = nil
	passes(t, place, command)
}

func listen(t *testing.T, network, address string) net.Addr {
	listener := must(net.Listen(network, address))
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr()
}

func TestConfinedCommandStaysInItsPlace(t *testing.T) {
	place := confinedPlace(t)
	other := t.TempDir()
	write(t, place.DataDir+"/store", "secret")
	write(t, other+"/file", "secret")
	denied(t, place, "cat "+place.DataDir+"/store", "commands.read")
	denied(t, place, "ls "+place.Dir, "commands.read")
	denied(t, place, "cat "+other+"/file", "commands.read")
	denied(t, place, "ln -sf "+other+"/file link && cat link", "commands.read")
	denied(t, place, "echo x >"+other+"/new", "commands.write")
	denied(t, place, fmt.Sprintf("head -c0 /proc/%d/environ", os.Getpid()), "")
	denied(t, place, "head -c0 /proc/$PPID/environ", "")
	denied(t, place, fmt.Sprintf("kill -0 %d", os.Getpid()), "")
	denied(t, place, "kill -0 $PPID", "")
	passes(t, place, `touch a ~/b "$TMPDIR/c" && mkdir d && ln a d/a && echo >/dev/null && echo >/dev/stderr && cat <(echo)`)
	passes(t, place, `for fd in 3 4 5; do [ ! -e /proc/$$/fd/$fd ] || exit 1; done`)
	passes(t, place, `grep -E '^CapPrm:\s0+[02]$' /proc/self/status`)

	place.Config.Read = []string{filepath.Dir(place.DataDir)}
	passes(t, place, "cat "+other+"/file")
	denied(t, place, "cat "+place.DataDir+"/store", "")
	denied(t, place, "echo x >"+other+"/file", "")
	place.Config.Write = []string{other}
	passes(t, place, "echo x >"+other+"/file")
}

func TestToolchainOnPathBringsNoNeighbours(t *testing.T) {
	place := confinedPlace(t)
	prefix := t.TempDir()
	write(t, prefix+"/lib/data", "")
	write(t, prefix+"/credentials", "")
	write(t, prefix+"/bin/tool", "#!/bin/sh\ncat "+prefix+"/lib/data")
	must(0, os.Chmod(prefix+"/bin/tool", 0o700))
	must(0, os.Symlink(prefix, place.Root+"/planted"))
	t.Setenv("PATH", prefix+"/bin:"+place.Root+"/planted:"+os.Getenv("PATH"))
	passes(t, place, "tool")
	denied(t, place, "cat "+prefix+"/credentials", "commands.read")
}

func TestKernelKeepsTheWriteSet(t *testing.T) {
	place := confinedPlace(t)
	for _, name := range []string{"listed", "other", "twin"} {
		write(t, filepath.Join(place.Root, name), "old")
	}
	must(0, os.Symlink("other", place.Root+"/alias"))
	must(0, os.Link(place.Root+"/twin", place.Root+"/hard"))
	place.Writable = []string{"listed", "docs/", "alias", "hard", "missing"}
	place.Config.Write = []string{filepath.Dir(place.Root)}
	status := run(t, place, `for f in listed other alias hard missing docs/new; do echo new >$f; done
		ln -s ../other docs/soft; echo new >docs/soft; ln other docs/hard; mv other docs/moved; rm listed`)
	if diff := cmp.Diff([]string{"docs/new", "listed"}, filesNot("old", place.Root)); diff != "" {
		t.Error(diff, status.Output)
	}
	if !exists(place.Root + "/other") {
		t.Error("a file was moved into the write-set")
	}
	place.Writable = []string{}
	denied(t, place, "echo new >listed", "workspace.writable")
}

// filesNot lists the files under root that have other content.
func filesNot(content, root string) []string {
	var paths []string
	for _, path := range append(must(fs.Glob(os.DirFS(root), "*/*")), must(fs.Glob(os.DirFS(root), "*"))...) {
		if got, err := os.ReadFile(filepath.Join(root, path)); err == nil && string(got) != content {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestNetworkIsOffAndClosedPortsStayShut(t *testing.T) {
	place := confinedPlace(t)
	open := listen(t, "tcp", "127.0.0.1:0").(*net.TCPAddr).Port
	closed := listen(t, "tcp", "127.0.0.1:0").(*net.TCPAddr).Port
	dial := func(port int) string { return fmt.Sprintf("exec 3<>/dev/tcp/127.0.0.1/%d", port) }
	place.ClosedPorts = []int{closed}
	place.Config.SetupNetwork = true
	denied(t, place, dial(open), "commands.network")
	if status := runSpec(t, place, Spec{Command: dial(open), Setup: true}); status.ExitStatus != 0 {
		t.Errorf("setup: %+v", status)
	}
	place.Config.Network = true
	passes(t, place, dial(open))
	denied(t, place, dial(closed), "commands.confine")

	need(t, place, "python3")
	socket := filepath.Join(must(os.MkdirTemp("", "")), "s")
	t.Cleanup(func() { _ = os.RemoveAll(filepath.Dir(socket)) })
	listen(t, "unix", socket)
	program := fmt.Sprintf(`
from socket import *
to = ("127.0.0.1", %d)
for attempt in (lambda: socket(AF_INET, SOCK_STREAM, 262).connect(to),  # MPTCP
                lambda: socket().sendto(b"x", MSG_FASTOPEN, to),
                lambda: socket(AF_UNIX).connect(%q)):
    try: attempt(); print("connected")
    except OSError: print("refused")`, closed, socket)
	if status := runSpec(t, place, Spec{Command: program, Python: true}); status.Output != strings.Repeat("refused\n", 3) {
		t.Errorf("%+v", status)
	}
}

func TestGitAndPythonWorkConfined(t *testing.T) {
	place := confinedPlace(t)
	need(t, place, "git")
	passes(t, place, "git init -q && touch a && git add a && git commit -qm first")
	need(t, place, "python3")
	if confine.BestIsolation() == confine.NoSockets {
		t.Skip("no network namespace is allowed here")
	}
	passes(t, place, `python3 -c '
import socket, tempfile
tempfile.TemporaryFile()
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())'`)
}

func TestConfinementHoldsWithoutRoot(t *testing.T) {
	confinedPlace(t)
	if os.Geteuid() != 0 {
		t.Skip("the other tests show it")
	}
	tests := exec.Command("/proc/self/exe", "-test.run=Confined|Kernel|Network|Toolchain|NothingOutlives")
	tests.Dir = "/"
	tests.Env = []string{"PATH=/usr/bin:/bin"}
	tests.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := tests.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
