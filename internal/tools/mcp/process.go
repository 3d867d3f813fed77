package mcp

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/internal/system/outbound"
	"github.com/reckon/reckon/internal/text"
)

// inherited is all that a server gets of the worker's environment.
var inherited = []string{"HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"}

// exitGrace is how long a server has to exit once its input is closed.
const exitGrace = 2 * time.Second

// process is a running stdio server.
type process struct {
	transport *sdk.IOTransport
	// printed is the end of its standard error, and of what it logs to standard output.
	printed tail
	stdout  stdoutFilter
	// exited is closed once the server and its process group are gone.
	exited chan struct{}
	// status is its exit status, once it has ended other than by a signal.
	status atomic.Int64
}

// startProcess runs a server until it exits or ctx ends.
func startProcess(ctx context.Context, server Server, secret string) (*process, error) {
	group, killGroup, err := startGroup()
	if err != nil {
		return nil, err
	}
	p := &process{exited: make(chan struct{})}
	p.stdout.logged = &p.printed
	cmd := exec.CommandContext(ctx, server.Command, server.Args...)
	cmd.Dir = server.Dir
	cmd.Env = environment(server, secret)
	cmd.Stderr = &p.printed
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	cmd.WaitDelay = exitGrace
	p.transport, err = startPiped(cmd, &p.stdout)
	if err != nil {
		killGroup()
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // the session reports the end
		p.status.Store(int64(cmd.ProcessState.ExitCode()))
		killGroup()
		close(p.exited)
	}()
	return p, nil
}

func startPiped(cmd *exec.Cmd, filter *stdoutFilter) (*sdk.IOTransport, error) {
	// Not StdoutPipe, which Wait closes even if a last reply is unread.
	stdout, serverEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer serverEnd.Close()
	cmd.Stdout = serverEnd
	stdin, err := cmd.StdinPipe()
	if err == nil {
		cmd.Cancel = stdin.Close
		err = cmd.Start()
	}
	if err != nil {
		_ = stdout.Close()
		return nil, err
	}
	return &sdk.IOTransport{Reader: filterLines(stdout, filter.take), Writer: stdin}, nil
}

// startGroup makes a process group that cannot outlive the worker. Its leader kills it when a
// pipe closes, which the kernel does however the worker dies. Unlike a parent-death signal,
// this reaches the children of a launcher such as npx, and works on macOS.
func startGroup() (id int, kill func(), err error) {
	leader := exec.Command("/bin/sh", "-c", "read -r line; kill -s KILL 0")
	leader.Env = []string{}
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err != nil {
		return 0, nil, err
	}
	if err := leader.Start(); err != nil {
		return 0, nil, fmt.Errorf("starting its watchdog: %w", err)
	}
	return leader.Process.Pid, func() {
		_ = lifeline.Close()
		_ = leader.Wait()
	}, nil
}

func environment(server Server, secret string) []string {
	env := []string{} // nil would inherit everything
	for _, name := range slices.Concat(inherited, outbound.Variables()) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range server.Env {
		env = append(env, name+"="+value)
	}
	if secret != "" {
		env = append(env, server.SecretEnv+"="+secret)
	}
	return env
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept string
}

func (t *tail) Write(p []byte) (int, error) {
	t.add(string(p))
	return len(p), nil
}

func (t *tail) add(s string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = text.Tail(t.kept+s, 2<<10)
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(text.Printable(t.kept))
}
