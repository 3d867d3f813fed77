package job

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/internal/workspace/confine"
)

// confinedPlace skips the test unless the host says that it gives the guarantees.
func confinedPlace(t *testing.T, needed ...confine.Guarantee) Place {
	t.Helper()
	for _, g := range append(needed, confine.Files) {
		if reason := Lacks(Config{}, g); reason != "" {
			t.Skip(reason)
		}
	}
	return newPlace(t)
}

func need(t *testing.T, place Place, program string) {
	place.Config.Confine = new(false)
	place.Writable = nil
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
	denied(t, place, "ls "+place.Dir+"/job", "commands.read")
	denied(t, place, "cat "+other+"/file", "commands.read")
	denied(t, place, "ln -sf "+other+"/file link && cat link", "")
	denied(t, place, "echo x >"+other+"/new", "commands.write")
	denied(t, place, fmt.Sprintf("head -c0 /proc/%d/environ", os.Getpid()), "")
	denied(t, place, "head -c0 /proc/$PPID/environ", "")
	denied(t, place, "echo x >../beside", "commands.write")
	passes(t, place, `touch a ~/b "$TMPDIR/c" && mkdir d && mv a d/a && echo >/dev/null && echo >/dev/stderr && cat <(echo)`)
	passes(t, place, `for fd in 3 4 5 6 7 8; do [ ! -e /proc/$$/fd/$fd ] || exit 1; done`)
	passes(t, place, `grep -E '^CapPrm:\s0+[0b]$' /proc/self/status`)

	place.Config.Read = []string{filepath.Dir(place.DataDir)}
	passes(t, place, "cat "+other+"/file")
	denied(t, place, "cat "+place.DataDir+"/store", "")
	denied(t, place, "echo x >"+other+"/file", "")
	place.Config.Write = []string{other}
	passes(t, place, "echo x >"+other+"/file")
}

func TestConfinedToolchainOnPathBringsNoNeighbours(t *testing.T) {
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

func TestConfinedCommandKeepsToTheWriteSet(t *testing.T) {
	place := confinedPlace(t)
	for _, name := range []string{"listed", "other", "twin"} {
		write(t, filepath.Join(place.Root, name), "old")
	}
	must(0, os.Symlink("other", place.Root+"/alias"))
	must(0, os.Link(place.Root+"/twin", place.Root+"/hard"))
	place.Writable = []string{"listed", "docs/", "alias", "hard", "missing"}
	place.Config.Write = []string{filepath.Dir(place.Root)}
	status := run(t, place, `for f in listed other alias hard missing docs/new; do echo new >$f; done
		ln -s ../other docs/soft; echo new >docs/soft; ln other docs/hard; mv other docs/moved; rm -f listed docs/moved`)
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

func dial(port int) string { return fmt.Sprintf("exec 3<>/dev/tcp/127.0.0.1/%d", port) }

func openPort(t *testing.T) int { return listen(t, "tcp", "127.0.0.1:0").(*net.TCPAddr).Port }

func TestConfinedCommandHasTheNetworkOnlyWhenItIsGiven(t *testing.T) {
	place := confinedPlace(t, confine.Network)
	place.Config.SetupNetwork = true
	t.Setenv("HTTPS_PROXY", "http://127.0.0.1:1")
	reach := dial(openPort(t)) + ` && [ "$HTTPS_PROXY" ]`
	denied(t, place, reach, "commands.network")
	passes(t, place, `[ -z "$HTTPS_PROXY" ]`)
	if status := runSpec(t, place, Spec{Command: reach, Setup: true}); status.ExitStatus != 0 {
		t.Errorf("setup: %+v", status)
	}
	place.Config.Network = true
	passes(t, place, reach)
}

// attempts runs Python statements, and returns "ok" or "refused" for each.
func attempts(t *testing.T, place Place, statements ...string) string {
	t.Helper()
	need(t, place, "python3")
	program := "import os\nfrom socket import *\n"
	for _, statement := range statements {
		program += "try: " + statement + "; print('ok')\nexcept OSError: print('refused')\n"
	}
	return strings.Join(strings.Fields(runSpec(t, place, Spec{Command: program, Python: true}).Output), " ")
}

func TestConfinedCommandFindsClosedPortsShutOrTheHostSaysSo(t *testing.T) {
	place := confinedPlace(t)
	place.Config.Network = true
	closed := openPort(t)
	place.ClosedPorts = []int{closed}
	if Lacks(place.Config, confine.Ports) != "" {
		exposure := Exposure(place.Config)
		place.Config.AcceptOpenPorts = true
		if !strings.Contains(exposure, "Temporal's port") || Exposure(place.Config) != "" {
			t.Errorf("the exposure is %q, and once it is accepted %q", exposure, Exposure(place.Config))
		}
		return
	}
	denied(t, place, dial(closed), "commands.confine")
	to := fmt.Sprintf(`("127.0.0.1", %d)`, closed)
	const mptcp = "262"
	if got := attempts(t, place, "socket(AF_INET, SOCK_STREAM, "+mptcp+").connect("+to+")", "socket().sendto(b'x', MSG_FASTOPEN, "+to+")"); got != "refused refused" {
		t.Error(got)
	}
}

func TestConfinedCommandReachesOnlyItsOwnUnixSockets(t *testing.T) {
	place := confinedPlace(t)
	dir := must(os.MkdirTemp("", "")) // The test's own has too long a name.
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	listen(t, "unix", dir+"/s")
	listen(t, "unix", "@"+dir)
	for _, network := range []bool{false, true} {
		place.Config.Network = network
		want := "refused refused ok"
		if Lacks(place.Config, confine.Sockets) != "" {
			want = "refused refused refused"
		}
		got := attempts(t, place, fmt.Sprintf("socket(AF_UNIX).connect(%q)", dir+"/s"), fmt.Sprintf(`socket(AF_UNIX).connect("\0%s")`, dir),
			"s = socket(AF_UNIX); s.bind('own'); s.listen(); socket(AF_UNIX).connect('own'); os.remove('own')")
		if got != want {
			t.Errorf("with network %t: %s, want %s", network, got, want)
		}
	}
}

func TestConfinedCommandCannotEmptyAFileThatItMayOnlyRead(t *testing.T) {
	place := confinedPlace(t)
	file := t.TempDir() + "/file"
	write(t, file, "whole")
	place.Config.Read = []string{file}
	name := fmt.Sprintf("%q", file)
	got := attempts(t, place, "os.truncate("+name+", 0)", "os.open("+name+", os.O_RDONLY | os.O_TRUNC)", "os.open("+name+", os.O_ACCMODE | os.O_TRUNC)",
		"open("+name+")", "open('own', 'w').truncate(1)")
	if content := must(os.ReadFile(file)); got != "refused refused refused ok ok" || string(content) != "whole" {
		t.Errorf("%s, and the file holds %q", got, content)
	}
}

func TestConfinedCommandCannotChangeTheModeOfOtherFiles(t *testing.T) {
	place := confinedPlace(t, confine.Metadata)
	file := t.TempDir() + "/file"
	write(t, file, "")
	place.Config.Read = []string{file}
	denied(t, place, "chmod 644 "+file, "commands.write")
	denied(t, place, "touch -d 2001-01-01 "+file, "commands.write")
}

func TestConfinedCommandCannotSignalOthers(t *testing.T) {
	place := confinedPlace(t, confine.Processes)
	denied(t, place, fmt.Sprintf("kill -0 %d", os.Getpid()), "")
	if status := run(t, place, "kill $PPID; sleep 0.2; kill -9 $PPID; kill $$"); status.State != Exited || status.ExitStatus != 143 || status.Stopped {
		t.Errorf("%+v", status)
	}
}

func TestConfinedCommandHasScratchSpaceOfItsOwn(t *testing.T) {
	place := confinedPlace(t, confine.Scratch)
	name := rand.Text()
	passes(t, place, "touch /tmp/"+name+" /dev/shm/"+name+" && env -u TMPDIR mktemp")
	passes(t, place, "test -e /tmp/"+name+" && test -e /var/tmp/"+name)
	if exists("/tmp/"+name) || exists("/dev/shm/"+name) {
		t.Error("the host has the command's files")
	}
	got := attempts(t, place, "import pty; os.open(os.ttyname(pty.openpty()[1]), os.O_RDWR)",
		"import multiprocessing as m; assert m.Pool(2).map(abs, [-1]) == [1]")
	if got != "ok ok" {
		t.Error(got)
	}
}

func TestConfinedCommandsOfARunShareALoopback(t *testing.T) {
	place := confinedPlace(t, confine.Loopback)
	need(t, place, "python3")
	need(t, place, "nsenter")
	const server = `import socket, time; s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1]); time.sleep(300)`
	serve := func(id string) (port int) {
		runner := start(t, place, id, Spec{Command: server, Python: true})
		t.Cleanup(func() { must(runner.Stop(context.Background(), id)) })
		return must(strconv.Atoi(firstLine(t, runner, id)))
	}
	first := serve("first")
	second := serve("second")
	passes(t, place, dial(first)+" && "+dial(second))
	must(NewLocal(place).Stop(t.Context(), "first"))
	passes(t, place, dial(second))
	for name, other := range map[string]Place{"another session": newPlace(t), "plan mode": place.ReadingOnly()} {
		if run(t, other, dial(second)).ExitStatus == 0 {
			t.Errorf("%s reached the server", name)
		}
	}
}

func TestConfinedCommandIsKilledPastItsLimits(t *testing.T) {
	place := confinedPlace(t, confine.Limits)
	place.Config.MaxMemoryMB = 100
	place.Config.MaxProcesses = 40
	passes(t, place, "for i in 1 2 3; do sleep 0.25 & done; wait")
	for command, hint := range map[string]string{
		"for i in $(seq 60); do setsid sleep 300 & done; sleep 300":                                      "commands.max_processes",
		"for i in 1 2 3; do { head -c 50M /dev/zero; sleep 300; } | tail -c 60M >/dev/null & done; wait": "commands.max_memory_mb",
	} {
		if status := run(t, place, command); status.ExitStatus != 137 || status.TimedOut || !strings.Contains(strings.Join(status.Hints, " "), hint) {
			t.Errorf("%s: %+v", command, status)
		}
	}
}

func TestConfinedRootWorksInAnotherUsersCheckout(t *testing.T) {
	place := confinedPlace(t)
	if os.Geteuid() != 0 {
		t.Skip("only root can")
	}
	need(t, place, "git")
	unconfined(t, place.Root, "git init -q && touch a && chown -R 1000:1000 .")
	passes(t, place, `chmod +x a && tar cf "$TMPDIR/t" a && mkdir o && tar xf "$TMPDIR/t" -C o && git add . && git commit -qm one`)
	denied(t, place, "head -c1 /etc/shadow", "")
}

// unconfined runs a script as the user would.
func unconfined(t *testing.T, dir, script string) {
	t.Helper()
	command := exec.Command("bash", "-ec", script)
	command.Dir = dir
	command.Env = append(os.Environ(), "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.test", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.test")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}
