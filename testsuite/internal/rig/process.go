package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that a test started.
type Process struct {
	command *exec.Cmd
	exited  chan struct{}

	mutex          sync.Mutex
	stdout, stderr bytes.Buffer
}

type lockedWriter struct {
	mutex  *sync.Mutex
	buffer *bytes.Buffer
}

func (w lockedWriter) Write(p []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.buffer.Write(p)
}

func spawn(command *exec.Cmd) (*Process, error) {
	p := &Process{command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = lockedWriter{&p.mutex, &p.stdout}, lockedWriter{&p.mutex, &p.stderr}
	command.WaitDelay = time.Second
	dieWithParent(command)
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()
	return p, nil
}

// Spawn starts a program, with env added to the test's environment. It is killed when the test
// ends, and what it logged is shown if the test failed.
func Spawn(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	command := exec.Command(program, args...)
	command.Env = append(os.Environ(), env...)
	p, err := spawn(command)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			log := p.Stderr()
			t.Logf("%s %q (process %d) logged:\n%s", program, args, p.PID(), log[max(len(log)-4000, 0):])
		}
	})
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends a signal, such as SIGTERM, or SIGCONT to wake it from a crash point.
func (p *Process) Signal(signal syscall.Signal) { _ = p.command.Process.Signal(signal) }

// Kill is kill -9, and returns once the process is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Wait returns the exit status.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		t.Fatalf("process %d did not exit", p.PID())
	}
	return p.command.ProcessState.ExitCode()
}

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.read(&p.stdout) }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.read(&p.stderr) }

func (p *Process) read(buffer *bytes.Buffer) string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return buffer.String()
}

// Await waits for a pattern in the process's output, and returns its submatches.
func (p *Process) Await(t testing.TB, pattern string) []string {
	t.Helper()
	return must(t, func() ([]string, error) { return p.await(pattern) })
}

func (p *Process) await(pattern string) ([]string, error) {
	wanted := regexp.MustCompile(pattern)
	timeout := time.After(Patience)
	var gone error
	for {
		if match := wanted.FindStringSubmatch(p.Stdout() + p.Stderr()); match != nil {
			return match, nil
		} else if gone != nil {
			return nil, fmt.Errorf("%w before printing %q:\n%s%s", gone, pattern, p.Stdout(), p.Stderr())
		}
		select {
		case <-p.exited:
			gone = errors.New("the process exited")
		case <-timeout:
			gone = errors.New("time ran out")
		case <-time.After(pollEvery):
		}
	}
}
