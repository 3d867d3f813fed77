package job

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/reckon/reckon/internal/confine"
	"github.com/reckon/reckon/internal/reexec"
)

const (
	supervisorHelper = "reckon-supervisor"
	// tick is how often a supervisor publishes new output and looks for a request to stop.
	tick = 100 * time.Millisecond
	// drainPatience bounds the wait for an output pipe that was handed outside the process tree.
	drainPatience = 2 * time.Second
)

var errClaimed = errors.New("the job was started or called off before")

func init() { reexec.Serve(supervisorHelper, supervise) }

// supervise is the life of a supervisor. It holds the job's lock simply by keeping it open.
func supervise(p plan, _ *os.File, ready func()) error {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	if err := adoptOrphans(); err != nil {
		return err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	before := takeInventory(p.Root, inventoryLimit)

	if _, won, err := p.Dir.claim(Running); !won {
		return errors.Join(errClaimed, err)
	} else if err != nil {
		return errors.Join(err, p.Dir.retract())
	}
	command, err := p.start(writer)
	if err != nil {
		return errors.Join(err, p.Dir.retract())
	}
	_ = writer.Close()
	ready()

	var output recorder
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(&output, reader)
	}()
	status := p.watch(command.Pid, &output, terminated)
	killDescendants(command.Pid)
	_ = reader.SetReadDeadline(time.Now().Add(drainPatience))
	<-drained

	captured := output.snapshot()
	if before != nil {
		status.Changed = before.changes(takeInventory(p.Root, inventoryLimit))
	}
	if status.ExitStatus != 0 && p.Policy != nil {
		status.Hints = hints(captured.String(), *p.Policy)
	}
	return publish(p.Dir.path(exitFile), ending{status, captured}, true)
}

// start makes the command the leader of a new session.
func (p plan) start(output *os.File) (*os.Process, error) {
	if p.Policy != nil {
		return confine.Start(*p.Policy, p.Program, output)
	}
	return os.StartProcess(p.Program.Args[0], p.Program.Args, &os.ProcAttr{
		Dir:   p.Root,
		Env:   p.Program.Env,
		Files: []*os.File{os.Stdin, output, output},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
}

// watch returns when the command's first process has ended, by itself or not.
func (p plan) watch(pid int, output *recorder, terminated <-chan os.Signal) Status {
	exited := make(chan syscall.WaitStatus)
	go func() { exited <- reapUntil(pid) }()
	deadline, ticks := time.After(p.Timeout), time.Tick(tick)

	var timedOut, stopped bool
	var published int64
	for {
		select {
		case how := <-exited:
			if !how.Signaled() {
				return Status{State: Exited, ExitStatus: how.ExitStatus()}
			}
			return Status{State: Exited, ExitStatus: 128 + int(how.Signal()), TimedOut: timedOut, Stopped: stopped}
		case <-deadline:
			timedOut = !stopped
		case <-terminated:
			stopped = !timedOut
		case <-ticks:
			// Without its directory, nobody could ever stop the job or learn its end.
			if exists(p.Dir.path(stopFile)) || !exists(p.Dir.path(claimFile)) {
				stopped = !timedOut
			} else if now := output.snapshot(); now.Total > published && publish(p.Dir.path(outputFile), now, false) == nil {
				published = now.Total
			}
		}
		if timedOut || stopped {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
		}
	}
}

// reapUntil collects adopted orphans as they end, until pid does.
func reapUntil(pid int) syscall.WaitStatus {
	for {
		var how syscall.WaitStatus
		if reaped, _ := syscall.Wait4(-1, &how, 0, nil); reaped == pid {
			return how
		}
	}
}
